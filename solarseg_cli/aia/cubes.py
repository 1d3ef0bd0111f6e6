"""Other programs' cubes, and plain arrays, as frames."""

import logging
import re
from collections import ChainMap
from collections.abc import Sequence

import numpy as np

from solarseg_cli.aia import instrument
from solarseg_cli.aia.frames import Frame
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.fitsfiles.hdus import Hdu

log = logging.getLogger(__name__)

MAX_PLANES = 10  # AIA has ten channels
BAND_KEYS = ("WAVELN", "WAVELNT", "WAVELNTH", "WAVE", "WAVE_", "WAVEL", "BAND", "BAND_")
EXPOSURE_KEYS = ("EXPTIME", "EXPTIM", "EXPT", "EXPT_", "EXP", "EXP_")


def _numbered(cards: Cards, prefixes: Sequence[str], planes: int) -> list[float] | None:
    """Values from cards such as WAVE1 to WAVE6, or WAVE0 to WAVE5."""
    for prefix in prefixes:
        for first in (0, 1):
            keys = [f"{prefix}{first + plane}" for plane in range(planes)]
            if all(map(cards.text, keys)):
                return [cards.required(key) for key in keys]
    return None


def _listed(cards: Cards, keys: Sequence[str], planes: int) -> list[float] | None:
    """Values from one card such as BANDS = '94,131,171'."""
    lists = ([float(number) for number in re.findall(r"\d+\.?\d*", cards.text(key))] for key in keys)
    return next((values for values in lists if len(values) == planes), None)


def _tabled(hdus: Sequence[Hdu], columns: Sequence[str], planes: int) -> list[float] | None:
    """Values from a table named BANDS beside the cube."""
    if not any(hdu.cards.text("EXTNAME").upper() == "BANDS" for hdu in hdus):
        return None
    from solarseg_cli.fitsfiles.tables import read_table

    table = read_table(hdus[0].path, "BANDS")
    name = next(filter(None, map(table.lookup, columns)), None)
    if name is None or len(table) != planes:
        return None
    if not np.isfinite(values := table.numbers(name)).all():
        raise BadInputError(f"{table.path}: the column {name!r} of its BANDS table has an empty row")
    return values.tolist()


def plane_frames(
    source: Hdu | np.ndarray, cards: Cards, axis: int, bands: Sequence[int], exposures: Sequence[float] | None
) -> list[Frame]:
    """A frame for each plane that is one of the six bands, at its nominal exposure unless told otherwise."""
    frames = []
    for index, band in enumerate(bands):
        if band in instrument.BANDS:
            exposure = instrument.CHANNELS[band].nominal_exposure_s if exposures is None else exposures[index]
            header = ChainMap({"EXPTIME": exposure}, cards.header)  # type: ignore[arg-type]
            frames.append(Frame(band, Cards(header, cards.owner), source, (axis, index)))
    return frames


def cube_frames(cube: Hdu, siblings: Sequence[Hdu], asked: Sequence[int]) -> list[Frame]:
    """``asked`` gives the order of the planes if the file does not."""
    cards, axis = cube.cards, int(np.argmin(cube.shape))
    planes = cube.shape[axis]

    def stated(columns: Sequence[str], prefixes: Sequence[str]) -> list[float] | None:
        return (
            _tabled(siblings, columns, planes) or _numbered(cards, prefixes, planes) or _listed(cards, columns, planes)
        )

    named = stated(("BAND", "BANDS", "WAVELNTH", "WAVELENGTH", "WAVES"), BAND_KEYS) if planes <= MAX_PLANES else None
    if named is None and planes != len(asked):
        raise BadInputError(
            f"{cube.path}: the cube has {planes} planes and does not name their bands; list them in order with --bands"
        )
    if named is None:
        log.warning("%s: the cube does not name its bands; taking them as %s", cube.path, ", ".join(map(str, asked)))
    bands = [round(band) for band in named or asked]
    exposures = stated(("EXPTIME", "EXPOSURE", "EXPTIMES"), EXPOSURE_KEYS)
    # A lone EXPTIME beside a lone WAVELNTH is one band's header, copied; it says nothing of the other bands.
    if exposures is None and cards.text("EXPTIME") and not _listed(cards, ["WAVELNTH"], 1):
        exposures = [cards.required("EXPTIME")] * planes
    if exposures is None:
        log.warning("%s: the cube has no exposure for each band; taking the nominal ones", cube.path)
    return plane_frames(cube, cards, axis, bands, exposures)
