"""The binary tables of our own products, to and from columns.

astropy spends longer on describing a small table's columns than all other work on a product takes, and holds four
copies of a large one. So numpy lays out the rows, and astropy does the headers, the checksums and the file.
"""

import io
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from astropy.io import fits

from solarseg_cli.fitsfiles.hdus import BLOCK_BYTES
from solarseg_cli.threads import spans

STORED = {"L": "S1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}  # by the letter of TFORM
LETTERS = {"b1": "L", "u1": "B", "i1": "I", "i2": "I", "u2": "J", "i4": "J", "u4": "K", "i8": "K", "f4": "E", "f8": "D"}
BYTES_AT_ONCE = 1 << 19  # of rows, so that they stay in the processor's cache while each column is copied


def _described(values: np.ndarray) -> tuple[str, str | None]:
    """TFORM and TDIM."""
    if values.dtype.kind in "SU":
        letter, axes = "A", (max(values.itemsize // (4 if values.dtype.kind == "U" else 1), 1), *values.shape[:0:-1])
    else:
        letter, axes = LETTERS[values.dtype.str[1:]], values.shape[:0:-1]
    return f"{math.prod(axes) if axes else ''}{letter}", f"({','.join(map(str, axes))})" if values.ndim > 1 else None


def _fields(header: fits.Header) -> dict[str, tuple[str, np.dtype]]:
    """Each column's letter, and the type of one cell as it is stored."""
    fields = {}
    for number in range(1, header["TFIELDS"] + 1):
        name, form = header[f"TTYPE{number}"], header[f"TFORM{number}"].strip()
        if header.get(f"TSCAL{number}", 1) != 1 or header.get(f"TZERO{number}", 0) != 0:
            raise ValueError(f"the column {name} is scaled")
        count, letter = int(form[:-1] or 1), form[-1]
        axes = [*map(int, re.findall(r"\d+", header.get(f"TDIM{number}", "")))] or [count] * (
            count != 1 or letter == "A"
        )
        cell = f"S{axes.pop(0)}" if letter == "A" else STORED[letter]
        fields[name] = letter, np.dtype((cell, tuple(axes[::-1])))
    return fields


def _row_type(fields: Mapping[str, tuple[str, np.dtype]]) -> np.dtype:
    return np.dtype([(name, cell) for name, (_, cell) in fields.items()])


def table_hdu(name: str, columns: Mapping[str, Any], unit_of: Callable[[str], str | None]) -> fits.BinTableHDU:
    arrays = {key: np.asarray(values) for key, values in columns.items()}
    (count,) = {len(values) for values in arrays.values()} or {0}
    cards: dict[str, Any] = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": 0, "NAXIS2": count}
    cards |= {"PCOUNT": 0, "GCOUNT": 1, "TFIELDS": len(arrays)}
    for number, (key, values) in enumerate(arrays.items(), 1):
        own = zip(("TTYPE", "TFORM", "TDIM", "TUNIT"), (key, *_described(values), unit_of(key)), strict=True)
        cards |= {f"{keyword}{number}": value for keyword, value in own if value}
    header = fits.Header(cards | {"EXTNAME": name.upper()})
    row = _row_type(_fields(header))
    header["NAXIS1"] = row.itemsize
    (content := io.BytesIO()).write(header.tostring().encode())
    for span in spans(count, BYTES_AT_ONCE // max(row.itemsize, 1)):
        rows = np.empty(span.stop - span.start, row)
        for key, values in arrays.items():
            rows[key] = np.where(values[span], b"T", b"F") if values.dtype == bool else values[span]
        content.write(rows.tobytes())
    content.write(bytes(-content.tell() % BLOCK_BYTES))
    return fits.BinTableHDU.fromstring(content.getvalue())


def _in_memory(letter: str, cell: np.dtype) -> Any:
    return {"L": bool, "A": f"U{cell.base.itemsize}"}.get(letter, cell.base.newbyteorder("="))


def columns_of(hdu: fits.BinTableHDU, **types: Any) -> dict[str, np.ndarray]:
    """A table of an open file, in memory and in native byte order. ``types`` are for columns to be converted."""
    fields, count, place = _fields(hdu.header), hdu.header["NAXIS2"], hdu.fileinfo()
    if (row := _row_type(fields)).itemsize != hdu.header["NAXIS1"]:
        raise ValueError(f"the columns of {hdu.name} do not fill its rows")
    columns = {
        name: np.empty((count, *cell.shape), types.get(name, _in_memory(letter, cell)))
        for name, (letter, cell) in fields.items()
    }
    place["file"].seek(place["datLoc"])
    for span in spans(count, BYTES_AT_ONCE // max(row.itemsize, 1)):
        rows = np.ndarray(span.stop - span.start, row, place["file"].read((span.stop - span.start) * row.itemsize))
        for name, (letter, _) in fields.items():
            columns[name][span] = rows[name] == b"T" if letter == "L" else rows[name]
    return columns
