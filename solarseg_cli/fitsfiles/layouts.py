"""Finding the table in the first lines of a text: its separator, its header, and where its rows begin."""

import csv
import re
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from solarseg_cli.fitsfiles import cells
from solarseg_cli.fitsfiles.memory import PANDAS_INDEX, numbered

HEAD_ROWS = 200
SEPARATORS = ("\t", ";", "|", " ", ",")  # where two fit equally well, the first: "1,5 2,5" has decimal commas
COMMENT = re.compile(  # a whole line, or its end; but not the rest of a row that has the cell "lot # 4"
    r'(?m)^[ "]*(?:#(?!N/A|[A-Z/0]+[!?])|%|//|!|```).*|(?<=\d)[ \t]+#[ \t].*|[ \t]+#[ \t][^,;\t\n"]*$'
)
DAY = re.compile(r"\d+[-./]\d+[-./]\d+")
QUOTED = re.compile(r'(?<![^,;\t\n])"[^"]{0,200}"(?![^,;\t\n])')  # a whole cell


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
    return bool(COMMENT.match(line))


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((at + 1 for at, cell in enumerate(row) if cell), default=0)]


def clock_column(row: list[str]) -> int | None:
    """Where a time of day follows its date."""
    return next((k for k in range(1, len(row)) if DAY.fullmatch(row[k - 1]) and cells.CLOCK.fullmatch(row[k])), None)


def _named_rows(lines: list[str], separator: str, sample: list[str], valued: list[int]) -> dict[int, list[str]]:
    """The lines just above the data that have a word for each column, nearest first. A title leaves cells empty."""
    rows: dict[int, list[str]] = {}
    for at in reversed([at for at, line in enumerate(lines) if line.strip(' \t,;|-=+"')]):
        comment = _is_comment(lines[at])
        row = _split(lines[at].lstrip("#%/! ") if comment else COMMENT.sub("", lines[at]), separator)
        if separator == " " and len(row) == len(sample) - 1 and (clock := clock_column(sample)):
            row.insert(clock, row[clock - 1])  # one name for a date and its time
        fits = len(row) == len(sample) if separator == " " or comment else len(row) >= len(_trimmed(sample))
        named = fits and all(k < len(row) and row[k] for k in valued if k)
        if named and not comment:
            rows[at] = row
        elif named and not rows:
            return {at: row}
        elif rows or not comment:
            break
    return rows


def _header(rows: dict[int, list[str]], first: int) -> tuple[int, list[str], list[str]]:
    """The first line of data, the names, and the units that may stand below them."""
    (at, nearest), *above = rows.items() or [(first, [])]
    if above and _are_units(nearest):
        return first, above[0][1], [cell.strip("[]()") for cell in nearest]
    if above and any(cells.is_value(cell) or re.search(r"\d\W\d", cell) for cell in nearest):
        return _header(dict(above), at)  # a row of data with a bad cell, which must be reported and not skipped
    return first, nearest, []


def _are_units(row: list[str]) -> bool:
    usual = ("s", "sec", "min", "h", "d", "utc", "dn", "k", "km", "m", "deg", "rad", "arcsec", "counts", "")
    return all(cell[:1] in "[(" or "/" in cell or cell.lower() in usual for cell in row)


def _are_pandas_names(row: list[str], below: list[list[str]]) -> bool:
    """Unnamed columns are 0, 1, ... Those are no data if they follow an index's empty name, or are far from it."""
    indexed = not row[0]
    if row[indexed:] != [str(number) for number in range(len(row) - indexed)] or len(below) < 2:
        return False
    if indexed:
        return [other[0] for other in below[:2]] == ["0", "1"]
    with suppress(ValueError):
        values = np.array([other[: len(row)] for other in below if all(other)], float)
        if len(values) > 1 and all("." in other[0] for other in below if all(other)):
            gaps = np.abs(np.arange(len(row)) - values).min(axis=0)
            return bool((gaps > np.ptp(values, axis=0)).any())
    return False


def _layout(lines: list[str], separator: str) -> Layout | None:
    split = {at: _split(COMMENT.sub("", line), separator) for at, line in enumerate(lines) if not _is_comment(line)}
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
    first, names, units = _header(_named_rows(lines[: good[0]], separator, split[good[0]], valued), good[0])
    if not names and _are_pandas_names(top := split[good[0]], [split[at] for at in good[1:]]):
        good, first, names = good[1:], good[1], [name or PANDAS_INDEX for name in top]
    fit = len(good) / sum(at >= good[0] for at in split) * (1 + len(valued) / width + bool(names))
    return Layout(separator, first, names, units, [split[at] for at in good], fit)


def column_names(layout: Layout) -> list[str]:
    names: list[str] = []
    for number in range(1, max(len(layout.rows[0]), len(_trimmed(layout.names))) + 1):
        name = (layout.names[number - 1] if number <= len(layout.names) else "") or str(number)
        names.append(numbered(name, names))
    return names


def find_layout(text: str) -> Layout | None:
    """A row with line breaks within quotes counts as the last of its lines."""
    lines = []
    for row in QUOTED.sub(lambda cell: cell[0].replace("\n", "\r"), text).split("\n"):
        lines += [*[""] * row.count("\r"), row.replace("\r", " ")]
    last = [at for at, line in enumerate(lines) if line.strip() and not _is_comment(line)][:HEAD_ROWS]
    layouts = [one for each in SEPARATORS if last and (one := _layout(lines[: last[-1] + 1], each))]
    return max(layouts, key=lambda one: (one.fit, len(one.rows[0]) > 1), default=None)


def decimal_of(layout: Layout) -> str:
    """The decimal mark, where the first rows show it."""
    if layout.separator == ",":
        return "."
    some = [cell for row in layout.rows for cell in row]
    return cells.decimal_mark(some) or ("," if layout.separator == ";" and "," in "".join(some) else "")
