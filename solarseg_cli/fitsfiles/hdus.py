"""Finding the header-data units of a file without touching its pixels, and checking their sums."""

import hashlib
import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits

from solarseg_cli.digests import file_digest
from solarseg_cli.errors import BadInputError, NotFitsError, UsageError
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.fitsfiles.opening import opened

BLOCK_BYTES = 2880
MAX_HEADER_BLOCKS = 500  # 18,000 cards; AIA's headers have about 200
MAX_HDUS = 200
MAX_VALUES = 16 * 4096 * 4096  # in one HDU: a full-size cube of all AIA's bands, with room to spare
SIGNATURES = {
    b"\x00\x00\x00\x0cjP  ": "a JPEG 2000 browse image, whose display-scaled bytes are not counts; use the FITS file",
    b"<": "a web page, not FITS; the download probably failed",
}


@dataclass(frozen=True)
class Hdu:
    """Where one HDU lies in its file (after any gunzipping), and its header as stored."""

    path: Path
    index: int
    cards: Cards
    raw_header: bytes
    data_start: int
    data_bytes: int

    @property
    def compressed(self) -> bool:
        return self.cards.text("ZIMAGE") == "True"

    @property
    def shape(self) -> tuple[int, ...]:
        """The image's shape, slowest axis first; empty for a table or a bare header."""
        if not self.compressed and self.cards.text("XTENSION") not in ("", "IMAGE"):
            return ()
        return _axes(self.cards, "ZNAXIS" if self.compressed else "NAXIS")

    @property
    def header_intact(self) -> bool:
        """Whether CHECKSUM holds for the header and the DATASUM that it states."""
        stated = self.cards.text("DATASUM")
        return stated.isdecimal() and (word_sum(self.raw_header) + int(stated)) % 0xFFFFFFFF == 0

    @property
    def datasum(self) -> int | None:
        """DATASUM, where it can be believed.

        Programs that change plain pixels often copy the old DATASUM along, in a header that they have rewritten.
        Compressors write a DATASUM of their own.
        """
        stated = self.cards.text("DATASUM")
        return int(stated) if self.header_intact or (self.compressed and stated.isdecimal()) else None


def word_sum(data: bytes | np.ndarray) -> int:
    """The FITS checksum (ones' complement, 32 bits), with its two forms of zero as one."""
    return int(np.frombuffer(data, ">u4").sum(dtype=np.uint64)) % 0xFFFFFFFF


def padded(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


def _axes(cards: Cards, key: str) -> tuple[int, ...]:
    shape = tuple(int(cards.required(f"{key}{axis}")) for axis in range(min(int(cards.required(key)), 9), 0, -1))
    if min(shape, default=0) < 0 or math.prod(shape) > MAX_VALUES:
        size = " x ".join(map(str, shape))
        raise BadInputError(f"{cards.owner}: the header claims {size} values; the limit is {MAX_VALUES:,}")
    return shape


def _read_header(file: io.BufferedIOBase, first_block: bytes, path: Path) -> bytes:
    blocks = [first_block]
    while len(blocks[-1]) == BLOCK_BYTES:
        if ends := [at for at in range(0, BLOCK_BYTES, 80) if blocks[-1].startswith(b"END     ", at)]:
            if set(blocks[-1][ends[0] + 80 :]) not in (set(), {ord(" ")}, {0}):
                raise BadInputError(f"{path}: data follow straight on the header's END, so the file is damaged")
            return b"".join(blocks)
        if len(blocks) == MAX_HEADER_BLOCKS:
            break
        blocks.append(file.read(BLOCK_BYTES))
    raise BadInputError(f"{path}: the header has no end; the file is cut off or damaged")


def _require_fits(block: bytes, path: Path) -> None:
    if not block:
        raise BadInputError(f"{path}: the file is empty")
    if not block.startswith(b"SIMPLE  ="):
        known = (kind for signature, kind in SIGNATURES.items() if block.lstrip().startswith(signature))
        raise NotFitsError(f"{path}: this is {next(known, 'not a FITS file')}")


def scan(path: Path) -> list[Hdu]:
    """Every HDU of a FITS file."""
    hdus: list[Hdu] = []
    with opened(path) as file, warnings.catch_warnings(action="ignore"):
        block = file.read(BLOCK_BYTES)
        _require_fits(block, path)
        while not hdus or block.startswith(b"XTENSION"):
            if len(hdus) == MAX_HDUS:
                raise BadInputError(f"{path}: more than {MAX_HDUS} HDUs")
            raw = _read_header(file, block, path)
            cards = Cards(fits.Header.fromstring(raw.decode("latin-1")), str(path))
            shape = _axes(cards, "NAXIS")
            size = abs(int(cards.required("BITPIX"))) // 8 * math.prod(shape) if shape else 0
            size += max(int(cards.number_or("PCOUNT", 0)), 0)
            if size > 8 * MAX_VALUES:
                raise BadInputError(f"{path}: the header claims {size:,} bytes; the limit is {8 * MAX_VALUES:,}")
            hdus.append(Hdu(path, len(hdus), cards, raw, file.tell(), size))
            if size:  # reading the last byte tells a cut-off file without its pixels
                file.seek(size - 1, io.SEEK_CUR)
                if not file.read(1):
                    raise BadInputError(f"{path}: the file is cut off; its header promises {size:,} bytes of data")
            padding, block = file.read(padded(size) - size), file.read(BLOCK_BYTES)
            surplus = padding if block.startswith(b"XTENSION") else padding + block
            if hdus[-1].shape and not hdus[-1].compressed and surplus.strip(b"\0 \r\n"):
                raise BadInputError(f"{path}: it holds more data than its header says (NAXIS), so it is damaged")
    return hdus


def choose_hdu(hdus: Sequence[Hdu], wanted: str | None, kind: str) -> Hdu:
    """The one that --hdu names or numbers, or else the first."""
    names = [hdu.cards.text("EXTNAME").upper() or str(hdu.index) for hdu in hdus]
    for hdu, name in zip(hdus, names, strict=True):
        if not wanted or wanted.upper() in (name, str(hdu.index)):
            return hdu
    raise UsageError(f"{hdus[0].path}: there is no {kind} {wanted!r}; there are {', '.join(names)}")


def read_data(hdu: Hdu, spare_bytes: int = 0) -> np.ndarray:
    """An HDU's stored bytes, whole and checked, with ``spare_bytes`` of zeros after them."""
    buffer = np.zeros(padded(hdu.data_bytes + spare_bytes), np.uint8)
    with opened(hdu.path) as file:
        file.seek(hdu.data_start)
        got = file.readinto(buffer[: padded(hdu.data_bytes)].data)
    if got < hdu.data_bytes:
        raise BadInputError(f"{hdu.path}: the file was cut off while it was being read")
    if hdu.datasum is not None and word_sum(buffer) != hdu.datasum % 0xFFFFFFFF:
        raise BadInputError(f"{hdu.path}: the file is damaged (its data do not match DATASUM)")
    return buffer


def header_altered(hdu: Hdu) -> bool:
    """Whether the header has changed since its CHECKSUM was written, while the data have not."""
    stated = hdu.cards.text("DATASUM")
    if not hdu.cards.text("CHECKSUM") or hdu.header_intact:
        return False
    return hdu.compressed or (stated.isdecimal() and word_sum(read_data(hdu)) == int(stated) % 0xFFFFFFFF)


def fingerprint(hdu: Hdu) -> str:
    """A digest that changes with the content, and reads no pixels where the header holds their checksum."""
    return file_digest(hdu.path) if hdu.datasum is None else hashlib.sha256(hdu.raw_header).hexdigest()
