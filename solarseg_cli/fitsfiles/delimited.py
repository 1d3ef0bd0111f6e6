"""Reading a table from delimited text."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles import cells
from solarseg_cli.fitsfiles.layouts import COMMENT, Layout, clock_column, column_names, decimal_of, find_layout
from solarseg_cli.fitsfiles.opening import opened

HEAD_BYTES = 1 << 18  # the encoding and the layout are told from these
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]
BLANKS = {spelt for cell in cells.MISSING for spelt in (cell, cell.upper(), cell.title())}
SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median)\W*", re.IGNORECASE)
FOOTER_ROWS = 20


def _with_serials(text: str) -> str:
    return re.sub(r'(?m)^("?)#(?=\d)', r"\1No.", text)


class _Uncommented(io.TextIOWrapper):
    serials = False

    def read(self, size: int | None = -1) -> str:
        text = super().read(size) + self.readline()
        text = _with_serials(text) if self.serials else text
        return COMMENT.sub("", text) if any(mark in text for mark in ("#", "%", "//", "!", "`")) else text


def _rows_of(file: io.BufferedIOBase, path: Path) -> tuple[_Uncommented, Layout]:
    """The text from its first row of data. With its usual threshold, the library takes "12 €" for no text."""
    head = file.read(HEAD_BYTES)
    lines = head if len(head) < HEAD_BYTES else head[: (head.rfind(b"\n") + 1) // 2 * 2 or None]  # also of UTF-16
    match = from_bytes(lines, cp_isolation=ENCODINGS, threshold=np.inf).best()
    if match is None or "\0" in str(match):
        raise BadInputError(f"{path}: this is not a table: it is neither text, FITS nor .npy")
    text = io.StringIO(str(match).lstrip("\ufeff"), newline=None).read()
    serials = not re.search(r'(?m)^[ \t"]*[-+.]?\d', text)  # where no row begins with a number, #1001 is no comment
    if not (layout := find_layout(_with_serials(text) if serials else text)):
        raise BadInputError(f"{path}: {'there are no rows of numbers in it' if head else 'the file is empty'}")
    file.seek(0)
    stream = _Uncommented(file, "utf-8-sig" if match.encoding in ENCODINGS[:2] else match.encoding, "replace")  # type: ignore[arg-type]
    stream.serials = serials
    for _ in range(layout.first):
        stream.readline()
    return stream, layout


def _without_footer(frame: pd.DataFrame) -> pd.DataFrame:
    """Below the data a spreadsheet may have totals, and notes that fill one cell of a row."""
    end = len(frame)
    while end > max(len(frame) - FOOTER_ROWS, 1):
        first, *others = frame.iloc[end - 1].dropna()
        noted = isinstance(first, str) and not others and frame.shape[1] > 1 and not cells.is_value(first)
        if not (noted or SUMMARY.fullmatch(str(first))):
            break
        end -= 1
    return frame.iloc[:end]


def _refuse_thousands(values: np.ndarray, where: str) -> None:
    """No cell has shown the decimal mark. Among whole hundreds, 1.234 may well be a German 1234."""
    sizes = np.abs(values[np.isfinite(values)])
    whole, pointed = sizes[sizes % 1 == 0], sizes[sizes % 1 > 0]
    if len(whole) and len(pointed) and np.median(whole) >= 100 > pointed.max() and pointed.min() > 1:
        cause = "so its point could mark decimals or thousands; write the numbers without a mark for thousands"
        raise BadInputError(f"{where} holds both {pointed[0]:.3f} and {whole.max():g}, {cause}")


def read_delimited(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str], str, dict[str, str]]:
    """Columns, their units, the decimal mark, and any that was merged. What is not plainly numbers stays text."""
    with opened(path) as file:
        stream, layout = _rows_of(file, path)
        names, decimal = column_names(layout), decimal_of(layout)
        numeric = (name for name, cell in zip(names, layout.rows[0], strict=False) if cells.is_number(cell))
        frame = pd.read_csv(
            stream,
            sep=r"\s+" if layout.separator == " " else layout.separator,
            names=names,
            index_col=False,
            decimal=decimal or ".",
            skipinitialspace=True,
            na_values=dict.fromkeys(numeric, BLANKS),
            low_memory=False,  # or each part of a long column would get a type of its own
            float_precision="round_trip",
        )
    frame = _without_footer(frame.dropna(how="all"))
    unnamed = [name for number, name in enumerate(names, 1) if name == str(number)]
    columns = {name: frame[name].to_numpy() for name in names if name not in unnamed or frame[name].notna().any()}
    for name, values in columns.items():
        if not decimal and layout.separator in ";\t" and values.dtype.kind == "f":
            _refuse_thousands(values, f"{path}: the column {name!r}")
    merged = {}
    if clock := clock_column(layout.rows[0]):
        day, time = names[clock - 1 : clock + 1]
        gone, kept = (time, day) if time.startswith(day) or time in unnamed else (day, time)
        columns[kept], merged[gone] = (frame[day] + " " + frame[time]).to_numpy(), kept
        del columns[gone]
    return columns, dict(zip(names, layout.units, strict=False)), decimal, merged
