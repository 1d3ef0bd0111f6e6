"""Finding the table in a text file: its separator, its header, and where its rows begin."""

import csv
import io
import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles import cells
from solarseg_cli.fitsfiles.hdus import opened

HEAD_BYTES = 1 << 18  # the layout is told from these
HEAD_ROWS = 200
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
SEPARATORS = ("\t", ";", "|", " ", ",")  # where two fit equally well, the first: "1,5 2,5" has decimal commas
COMMENTS = ("#", "%", "//", "!")


@dataclass(frozen=True)
class Layout:
    separator: str
    first: int  # the first line of data, from 0
    names: list[str]
    units: list[str]
    rows: list[list[str]]  # the first of the data
    fit: float  # the share of lines that agree with it


def _split(line: str, separator: str) -> list[str]:
    if separator == " " and '"' not in line:
        return line.split()
    try:
        parts = shlex.split(line) if separator == " " else next(csv.reader([line], delimiter=separator))
    except (ValueError, csv.Error):
        return [line]
    return [part.strip() for part in parts]


def _is_comment(line: str) -> bool:
    return line.lstrip('" ').startswith(COMMENTS) and not line.upper().startswith("#N/A")


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)]


def _header(lines: list[str], separator: str, width: int, valued: list[int]) -> tuple[list[str], list[str]]:
    """Of the lines above the data: names, and the units that may stand below them. A title leaves cells empty."""
    rows: list[list[str]] = []
    for line in reversed([line for line in lines if line.strip(' \t,;|-=+"')]):
        row = _split(line.lstrip("#%/! ") if _is_comment(line) else line, separator)
        named = len(row) >= width and len(_trimmed(row)) <= width + 5 and all(row[at] for at in valued if at)
        if named and separator == " " and len(row) != width:
            named = False
        if named and not (rows and _is_comment(line)):
            rows.append(row)
            if _is_comment(line):
                break
        elif rows or (len(row) < width and not _is_comment(line)):
            break
    if len(rows) > 1 and all(len(cell) < 12 or cell[0] in "[(" for cell in rows[0]) and _are_units(rows[0]):
        return rows[1], [cell.strip("[]()") for cell in rows[0]]
    return (rows[0] if rows else []), []


def _are_units(row: list[str]) -> bool:
    usual = ("s", "sec", "min", "h", "d", "utc", "dn", "k", "km", "m", "deg", "rad", "arcsec", "counts", "")
    return all(cell[:1] in "[(" or "/" in cell or cell.lower() in usual for cell in row)


def _layout(lines: list[str], separator: str) -> Layout | None:
    split = {at: _split(line, separator) for at, line in enumerate(lines) if not _is_comment(line)}
    split = {at: row for at, row in split.items() if any(row)}
    marks = {at: [cells.is_value(cell) for cell in row] for at, row in split.items()}
    data = [at for at in split if any(marks[at])]
    if not data:
        return None
    width = Counter(len(split[at]) for at in reversed(data)).most_common(1)[0][0]
    full = [at for at in data if len(split[at]) == width]
    valued = [k for k in range(width) if 2 * sum(marks[at][k] for at in full) > sum(bool(split[at][k]) for at in full)]

    def is_data(at: int) -> bool:
        filled = [k for k in valued if k < len(split[at]) and split[at][k].lower() not in cells.MISSING]
        return len(split[at]) >= width and all(marks[at][k] for k in filled)

    good = [at for at in data if is_data(at)]
    if not (valued and good):
        return None
    names, units = _header(lines[: good[0]], separator, width, valued)
    fit = len(good) / sum(at >= good[0] for at in split) * (1 + len(valued) / width + bool(names))
    return Layout(separator, good[0], names, units, [split[at] for at in good], fit)


def _names(layout: Layout) -> list[str]:
    names: list[str] = []
    for number in range(1, max(len(layout.rows[0]), len(_trimmed(layout.names))) + 1):
        name = (layout.names[number - 1] if number <= len(layout.names) else "") or str(number)
        names.append(
            next(one for copy in range(1, 9999) if (one := f"{name} ({copy})".removesuffix(" (1)")) not in names)
        )
    return names


def read_delimited(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str], str]:
    """Columns, their units, and the decimal mark. Columns that are not plainly numbers stay text."""
    import pandas as pd

    with opened(path) as file:
        head = file.read(HEAD_BYTES)
        whole = len(head) < HEAD_BYTES
        text = from_bytes(head if whole else head[: head.rfind(b"\n") // 2 * 2 or None], cp_isolation=ENCODINGS).best()
        if text is None or "\0" in str(text):
            raise BadInputError(f"{path}: this is not a table: it is neither text, FITS nor .npy")
        lines = [line.rstrip("\n") for line in io.StringIO(str(text).lstrip("\ufeff"), newline=None)]
        last = [at for at, line in enumerate(lines) if line.strip() and not _is_comment(line)][:HEAD_ROWS]
        layouts = [one for each in SEPARATORS if last and (one := _layout(lines[: last[-1] + 1], each))]
        if not layouts:
            raise BadInputError(f"{path}: {'there are no rows of numbers in it' if head else 'the file is empty'}")
        layout = max(layouts, key=lambda one: (one.fit, len(one.rows[0]) > 1))
        decimal = "." if layout.separator == "," else cells.decimal_mark([cell for row in layout.rows for cell in row])
        decimal = decimal or ("," if layout.separator == ";" and "," in "".join(map("".join, layout.rows)) else "")
        names = _names(layout)
        file.seek(0)
        stream = io.TextIOWrapper(file, "utf-8-sig" if text.encoding in ENCODINGS[:2] else text.encoding, "replace")  # type: ignore[type-var]
        for _ in range(layout.first):
            stream.readline()
        frame = pd.read_csv(
            stream,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=names,
            index_col=False,
            comment="#",
            decimal=decimal or ".",
            skipinitialspace=True,
            float_precision="round_trip",
        )
    frame = frame.dropna(how="all")
    unnamed = [name for number, name in enumerate(names, 1) if name == str(number)]
    columns = {name: frame[name].to_numpy() for name in names if name not in unnamed or frame[name].notna().any()}
    return columns, dict(zip(names, layout.units, strict=False)), decimal
