"""The pixels of an image HDU, as float32 with NaN for blanks."""

import math

import numpy as np
from astropy.io import fits

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import Hdu, read_data

STORED_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
NO_BLANK = 1 << 40  # no 32-bit pixel equals it


def read_pixels(hdu: Hdu, out: np.ndarray | None = None) -> np.ndarray:
    """The image, in ``out`` (contiguous float32, of the same size) if one is given."""
    out = np.empty(hdu.shape, np.float32) if out is None else out
    if not hdu.compressed:
        _read_plain(hdu, out.reshape(-1))
    elif _is_rice_by_rows(hdu):
        _read_rice(hdu, out.reshape(-1))
    else:
        _read_with_astropy(hdu, out.reshape(-1))
    return out


def _read_plain(hdu: Hdu, out: np.ndarray) -> None:
    bitpix = int(hdu.cards.required("BITPIX"))
    if bitpix not in STORED_TYPES:
        raise BadInputError(f"{hdu.path}: the header is damaged (BITPIX is {bitpix})")
    stored = np.frombuffer(read_data(hdu), STORED_TYPES[bitpix], len(out))
    scale, zero = hdu.cards.number_or("BSCALE", 1), hdu.cards.number_or("BZERO", 0)
    with np.errstate(all="ignore"):
        out[:] = stored if (scale, zero) == (1, 0) else stored * scale + zero
    # BLANK is illegal on float data, but SSWIDL and sunpy leave it there, and sometimes the value too.
    if (blank := hdu.cards.number("BLANK")) is not None and (bitpix > 0 or blank < 0):
        out[stored == blank] = np.nan


def _tile_shape(hdu: Hdu) -> tuple[int, ...]:
    defaults = (hdu.shape[-1], *[1] * (len(hdu.shape) - 1))
    return tuple(int(hdu.cards.number_or(f"ZTILE{axis + 1}", size)) for axis, size in enumerate(defaults))[::-1]


def _rice_options(hdu: Hdu) -> tuple[int, int]:
    """Bits per pixel, and pixels per block."""
    options = {hdu.cards.text(f"ZNAME{i}").upper(): hdu.cards.number(f"ZVAL{i}") for i in (1, 2)}
    return 8 * int(options.get("BYTEPIX") or 4), int(options.get("BLOCKSIZE") or 32)


def _is_rice_by_rows(hdu: Hdu) -> bool:
    """Whether the image is stored as every AIA archive stores it: Rice-coded integers, a tile to a row."""
    cards = hdu.cards
    return (
        cards.text("ZCMPTYPE") in ("RICE_1", "RICE_ONE")
        and cards.number("TFIELDS") == 1
        and cards.number("NAXIS1") == 8
        and cards.number("ZBITPIX") in (16, 32)
        and _rice_options(hdu)[0] == cards.number("ZBITPIX")
        and math.prod(_tile_shape(hdu)) == _tile_shape(hdu)[-1] == hdu.shape[-1]
    )


def _read_rice(hdu: Hdu, out: np.ndarray) -> None:
    from solarseg_cli.fitsfiles import rice  # numba is slow to import, and masks and headers do not need it

    cards, width = hdu.cards, hdu.shape[-1]
    rows, (bits, block) = len(out) // width, _rice_options(hdu)
    heap = int(cards.number_or("THEAP", 8 * rows))
    if cards.number("NAXIS2") != rows or not 0 < block <= 1024 or not 8 * rows <= heap <= hdu.data_bytes:
        raise BadInputError(f"{hdu.path}: the header is damaged (its tiles do not make up the image)")
    data = read_data(hdu, rice.SPARE_BYTES)
    tiles = data[: 8 * rows].view(">u4").reshape(rows, 2).astype(np.int64)
    blank = cards.number("ZBLANK", "BLANK")
    scaling = cards.number_or("BSCALE", 1.0), cards.number_or("BZERO", 0.0)
    blank_value = int(blank) if blank is not None and abs(blank) < NO_BLANK else NO_BLANK
    inside = tiles.sum(axis=1).max() <= hdu.data_bytes - heap
    if not (inside and rice.decode(data[heap:], tiles, width, bits, block, *scaling, blank_value, out)):
        raise BadInputError(f"{hdu.path}: the file is damaged (its compressed pixels do not decode)")


def _read_with_astropy(hdu: Hdu, out: np.ndarray) -> None:
    read_data(hdu)  # for its checks, which astropy skips on a compressed image
    try:
        with hdu.path.open("rb") as file, fits.open(file, memmap=False) as units:
            out[:] = units[hdu.index].data.ravel()
    except Exception as error:  # its decoders raise many types, some private
        raise BadInputError(f"{hdu.path}: the compressed pixels do not decode ({error})") from None
