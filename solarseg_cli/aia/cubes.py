"""Other programs' cubes, and plain arrays, as frames."""

import logging
import re
from collections import ChainMap
from collections.abc import Sequence
from typing import Any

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


def _band_table(hdus: Sequence[Hdu]) -> dict[str, list[Any]]:
    """The columns, in upper case, of a table named BANDS beside the cube."""
    if not any(hdu.cards.text("EXTNAME").upper() == "BANDS" for hdu in hdus):
        return {}
    from astropy.table import Table

    try:
        return {name.upper(): list(column) for name, column in Table.read(hdus[0].path, "BANDS").columns.items()}
    except (OSError, ValueError, TypeError) as error:
        raise BadInputError(f"{hdus[0].path}: cannot read the BANDS table ({error})") from None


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
    planes, table = cube.shape[axis], _band_table(siblings)

    def stated(columns: Sequence[str], prefixes: Sequence[str]) -> list[float] | None:
        in_table = next((table[name] for name in columns if len(table.get(name, ())) == planes), None)
        return in_table or _numbered(cards, prefixes, planes) or _listed(cards, columns, planes)

    named = stated(("BAND", "BANDS", "WAVELNTH", "WAVELENGTH", "WAVES"), BAND_KEYS) if planes <= MAX_PLANES else None
    if named is None and planes != len(asked):
        raise BadInputError(
            f"{cube.path}: the cube has {planes} planes and does not name their bands; list them in order with --bands"
        )
    if named is None:
        log.warning("%s: the cube does not name its bands; taking them as %s", cube.path, ", ".join(map(str, asked)))
    bands = [round(float(band)) for band in named or asked]
    exposures = stated(("EXPTIME", "EXPOSURE", "EXPTIMES"), EXPOSURE_KEYS)
    # A lone EXPTIME beside a lone WAVELNTH is one band's header, copied; it says nothing of the other bands.
    if exposures is None and cards.text("EXPTIME") and not _listed(cards, ["WAVELNTH"], 1):
        exposures = [cards.required("EXPTIME")] * planes
    if exposures is None:
        log.warning("%s: the cube has no exposure for each band; taking the nominal ones", cube.path)
    return plane_frames(cube, cards, axis, bands, exposures)
