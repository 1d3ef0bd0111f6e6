"""A sample from the pixels of AIA images: a band, or the ratio of two, under a mask."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.moments import names_times
from solarseg_cli.pipeline.sizer import tabular
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.ruler import Ruler
from solarseg_cli.pipeline.sizer.runs import named_files
from solarseg_cli.products import store
from solarseg_cli.scalespace.grids import LOCATIONS
from solarseg_cli.scalespace.result import ScaleSpace

TAIL = 0.005  # left beyond each end of the default grid: a ratio's extremes are noise over nearly nothing


def _holds_images(name: str) -> bool:
    if os.path.isdir(name) or names_times([name]):
        return True
    with suppress(BadInputError):
        hdus = scan(Path(name))
        return store.kind_of(hdus) == "cube" or any(hdu.shape and hdu.cards.text("WAVELNTH") for hdu in hdus)
    return False


def _bands(request: Request) -> list[int]:
    """Those that --x names; none if the input is a table."""
    if not _holds_images(request.inputs[0]):
        if "mask" in request.values:
            raise UsageError(f"{request.inputs[0]}: --mask is for AIA images, and this is not one")
        return []
    parts = [part.strip() for part in ",".join(request.values.get("x", ())).split("/")]
    if not (len(set(parts)) == len(parts) <= 2 and set(parts) <= set(map(str, BANDS))):
        raise UsageError(f"{request.inputs[0]}: for images, --x is a band or a ratio of two, such as 171/193")
    return [int(part) for part in parts]


def _settings(request: Request, bands: list[int]) -> dict[str, Any]:
    """Unsmoothed, so that the pixels are as independent as they can be. A set has at least two bands."""
    pair = list(dict.fromkeys([*bands, 171, 193]))[:2]
    return {"bands": pair, "sigma": 0, "mask": request.values.get("mask", ("r<1.2",))}


def sources(request: Request) -> list[Path]:
    if not (bands := _bands(request)):
        return named_files(request)
    from solarseg_cli.pipeline.inputs import one_set
    from solarseg_cli.pipeline.plan import make_plan

    plan = make_plan("smooth", _settings(request, bands))
    with one_set(request.inputs, plan.bands, plan.archive) as (_, images):
        return [*images.paths, *plan.files]


def run(request: Request) -> ScaleSpace:
    if not (bands := _bands(request)):
        return tabular.run(request)
    from solarseg_cli.pipeline.api import smooth
    from solarseg_cli.pipeline.plan import make_plan

    settings = _settings(request, bands)
    cube = smooth(request.files[: len(request.files) - len(make_plan("smooth", settings).files)], **settings)
    chosen, planes = np.isfinite(cube.smoothed[0]), [cube.bands["band"].tolist().index(band) for band in bands]
    # Counts are whole numbers, whose comb would pass for modes: each is spread over its step.
    random = np.random.default_rng(request.values["seed"])
    rates = [
        (cube.counts[k][chosen] + random.uniform(-0.5, 0.5, chosen.sum())) / cube.bands["exposure"][k] for k in planes
    ]
    x = rates[0] / np.where(rates[1] > 0, rates[1], np.nan) if len(rates) == 2 else rates[0]
    curve, changes = tabular.complete_curve({"x": x}, Path(request.inputs[0])), {}
    if curve.arrays["x"].size > 1 / TAIL and not request.values.keys() & {"grid", "bandwidths"}:
        changes["grid"] = (*np.quantile(curve.arrays["x"], [TAIL, 1 - TAIL]), LOCATIONS)
    ruler = Ruler("/".join(map(str, bands)), "adu/s" if len(bands) == 1 else "")
    return tabular.analyse(request, curve, ruler, **changes)
