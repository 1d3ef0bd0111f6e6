"""--export: the rates and errors, as the arguments of demregpy's ``dn2dem``."""

import io
import zipfile
from pathlib import Path

import numpy as np

from solarseg_cli.aia.response import shipped_response
from solarseg_cli.atomic import write_bytes
from solarseg_cli.pipeline.outputs import FIGURE_MARK
from solarseg_cli.products.dem import Dem
from solarseg_cli.thermal.inference import LOGT, STEP_DEX, bins_within


def dn2dem_arguments(product: Dem) -> dict[str, np.ndarray]:
    """The keyword arguments of ``demregpy.dn2dem``, with a row for each segment that has a DEM, in order of label."""
    response, fitted = shipped_response(), product.segments["draws"] > 0
    middles = LOGT[bins_within(product.logt_range)]
    return {
        "dn_in": product.per_band("observed")[fitted],
        "edn_in": product.per_band("error")[fitted],
        "tresp": response.matrix(product.bands["band"].tolist(), response.logt).T,
        "tresp_logt": response.logt,
        "temps": 10 ** np.append(middles - STEP_DEX / 2, middles[-1] + STEP_DEX / 2),
        "dem_norm0": np.ones((fitted.sum(), len(middles))),  # means no first guess; 0.6 on numpy 2 fails without it
    }


def write_export(product: Dem, path: Path) -> None:
    names = {"label": product.segments["label"][product.segments["draws"] > 0], "band": product.bands["band"]}
    np.savez(buffer := io.BytesIO(), **(dn2dem_arguments(product) | names))  # type: ignore[arg-type]
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.comment = FIGURE_MARK.format(product.provenance.recipe).encode()  # tells when it is up to date
    write_bytes(path, buffer.getvalue())
