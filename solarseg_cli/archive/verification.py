"""Whether a download is a whole, usable image of the band that was asked for."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from solarseg_cli.aia.frames import Frame, band_of
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import Hdu, header_altered, padded, scan
from solarseg_cli.fitsfiles.pixels import read_pixels


def _image(path: Path) -> Hdu:
    for hdu in scan(path):
        if len(hdu.shape) == 2:
            return hdu
    raise BadInputError(f"{path}: it holds no image")


def add_cards(path: Path, cards: Mapping[str, Any]) -> None:
    """JSOC stores level-1 pixels without their keywords. The pixels, and so DATASUM, stay as they are."""
    hdu, content = _image(path), path.read_bytes()
    header = fits.Header.fromstring(hdu.raw_header.decode("latin-1"))
    header.remove("CHECKSUM", ignore_missing=True)
    try:
        header.update(cards)
        rewritten = header.tostring().encode("ascii")
    except ValueError as error:
        raise BadInputError(f"{path}: its keywords do not make a header ({error})") from None
    data = content[hdu.data_start :].ljust(padded(hdu.data_bytes), b"\0")
    path.write_bytes(content[: hdu.data_start - len(hdu.raw_header)] + rewritten + data)


def header_in_doubt(path: Path) -> bool:
    return header_altered(_image(path))


def verify(path: Path, band: int, ignored_bits: tuple[int, ...]) -> None:
    """Raises UnusableFrameError for a dark or the like, and BadInputError for any damage."""
    hdu = _image(path)
    if band_of(hdu.cards) != band:
        raise BadInputError(f"{path}: it is not an image of band {band}")
    frame = Frame(band, hdu.cards, hdu)
    frame.require_usable(ignored_bits)
    if frame.time is None or frame.grid is None:
        raise BadInputError(f"{path}: the header has no time")
    frame.require_light(float(np.fmax.reduce(read_pixels(hdu), axis=None)))
