"""Temperature responses: the signal of each band from plasma at each temperature."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solarseg_cli.errors import BadInputError

SHIPPED = Path(__file__).with_name("data") / "temperature_response.csv"  # its source and credit are at its top


@dataclass(frozen=True)
class Response:
    path: Path
    bands: tuple[str, ...]  # AIA's are named by wavelength, unpadded: "94"
    logt: np.ndarray  # log10 K, rising
    values: np.ndarray  # (band, logt), DN cm^5 s^-1 per pixel

    def matrix(self, bands: Sequence[int | str], logt: np.ndarray) -> np.ndarray:
        """The (band, logt) response of those bands, linear between the tabulated temperatures and 0 beyond them."""
        if missing := [str(band) for band in bands if str(band) not in self.bands]:
            raise BadInputError(f"{self.path}: there is no band {missing[0]}; it has {', '.join(self.bands)}")
        rows = (self.values[self.bands.index(str(band))] for band in bands)
        return np.array([np.interp(logt, self.logt, row, left=0, right=0) for row in rows])


def shipped_response() -> Response:
    """AIA's six coronal bands at the start of the mission, for log T from 4 to 9 in steps of 0.05."""
    names, *rows = (line.split(",") for line in SHIPPED.read_text("ascii").splitlines() if not line.startswith("#"))
    columns = np.array(rows, float).T
    return Response(SHIPPED, tuple(names[1:]), columns[0], columns[1:])
