"""The cells of a table as numbers, times or labels."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles import dates

BLANKS = ("", "nan", "na", "n/a", "null", "none", "nat", "-", "--", "\u2013", "\u2014", "?", ".", "missing")
MISSING = (*BLANKS, "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?")  # and a spreadsheet's errors
TRUTHS = {"true": 1.0, "yes": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "f": 0.0}
SPELLINGS = str.maketrans({"\u2212": "-", "d": "e"} | dict.fromkeys(" '\u00a0\u202f\u2019"))
NUMBER = re.compile(r"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)")
GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([^\d{mark}]\d*)?") for mark in ".,"}
SPACED = re.compile(r"\S+|[+\u2212-]?\d{1,3}(\s\d{3})+([.,]\d*)?")
ONE_TIME = re.compile(r"(q?\d|([a-z]+day, )?[a-z]{3,9}[- ]'?\d\d?,?)[^,;|\t]*")
CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d*)?))?(\s?[ap]m)?", re.IGNORECASE)
DRESSED = re.compile(r"([-+\u2212]?)[$€£¥]\s?(.+)|(.+?)\s?[$€£¥%]")  # with a currency, or per cent
OWED = re.compile(r"\((.+[\d$€£¥])\)")  # an accountant's negative number


def _cleaned(cell: str) -> str:
    if cell[:1] == "(" and (parts := OWED.fullmatch(cell)):
        cell = f"-{parts[1]}"
    if parts := DRESSED.fullmatch(cell):
        cell = "".join(parts.groups(""))
    return cell.translate(SPELLINGS) if SPACED.fullmatch(cell) else cell


def is_number(cell: str) -> bool:
    cell = _cleaned(cell.strip().lower())
    marks = [mark for mark in ".," if mark in cell]
    plain = sum(map(cell.count, marks)) < 2
    return bool(NUMBER.fullmatch(cell)) and (plain or any(GROUPED[mark].fullmatch(cell) for mark in marks))


def is_value(cell: str) -> bool:
    """A number or a time, as opposed to a name."""
    cell = cell.strip().lower()
    return is_number(cell) or bool(CLOCK.fullmatch(cell) or (dates.DATE.match(cell) and ONE_TIME.fullmatch(cell)))


def decimal_mark(cells: list[str]) -> str:
    """The mark that some number shows to be the decimal one; none if all could be groups of thousands."""
    for cell in (_cleaned(cell.strip().lower()) for cell in cells if is_number(cell)):
        if marks := re.findall(r"[.,]", cell):
            if len(marks) > 1:
                return marks[-1] if marks[0] != marks[-1] else ".,".replace(marks[0], "")
            if not GROUPED[marks[0]].fullmatch(cell):
                return marks[0]
    return ""


def _words(values: np.ndarray) -> list[str]:
    cells = values.tolist()
    return [(cell.decode("latin-1") if isinstance(cell, bytes) else str(cell)).strip() for cell in cells]


def _converted(
    cells: list[str], convert: Callable[[str], Any], where: str, missing: Any, rows: Sequence[int]
) -> list[Any]:
    known = {}
    for cell in dict.fromkeys(cells[row] for row in rows):
        try:
            known[cell] = missing if cell.lower() in MISSING else convert(cell)
        except (ValueError, OverflowError) as error:
            raise BadInputError(f"{where} holds {cell[:40]!r} in data row {cells.index(cell) + 1}: {error}") from None
    return [known[cells[row]] for row in rows]


def as_numbers(values: np.ndarray, where: str, decimal: str) -> np.ndarray:
    if values.dtype.kind in "biuf":
        return np.asarray(values, float)
    if values.dtype.kind == "m":
        return values.astype("m8[us]") / np.timedelta64(1, "s")
    if values.dtype.kind == "M":
        raise BadInputError(f"{where} holds dates, not numbers")
    cells = _words(values)
    decimal = decimal_mark(cells[:1000]) or decimal
    group = "." if decimal == "," else ","

    def number(cell: str) -> float:
        if (cell := cell.lower()) in TRUTHS:
            return TRUTHS[cell]
        if ":" in cell and (clock := CLOCK.fullmatch(dates.on_24_hours(cell))) and not clock[4]:
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
        if not is_number(cell):
            raise ValueError("that is text, not a number")
        if group in (cell := _cleaned(cell)):
            if not decimal:
                raise ValueError("its comma could mark decimals or thousands; write it without the comma")
            if not GROUPED[group].fullmatch(cell):
                raise ValueError(f"other numbers have {decimal!r} as their decimal mark")
        return float(cell.replace(group, "").replace(",", "."))

    return np.array(_converted(cells, number, where, np.nan, range(len(cells))), float)


def _are_compact_dates(values: np.ndarray) -> bool:
    """Such as 20150226 over several months, or 201502 over several years: as numbers they would leap."""
    first = values[0] if len(values) and values.dtype.kind in "iuf" else 0
    if not (19e6 < first < 21e6 or 19e4 < first < 21e4):
        return False
    months = values[np.isfinite(values)]
    months, days = np.divmod(months, 100) if first > 1e6 else (months, 1)
    leaps = np.ptp(months if first > 1e6 else months // 100)
    return bool(leaps and np.isin(days, range(1, 32)).all() and np.isin(months % 100, range(1, 13)).all())


def first_filled(values: np.ndarray) -> str:
    """In lower case. It tells what kind of text a column holds."""
    cells = (_words(values[at : at + 100]) for at in range(0, len(values) * (values.dtype.kind in "OSUT"), 100))
    return next((cell for cell in map(str.lower, chain.from_iterable(cells)) if cell not in MISSING), "")


def holds_times(values: np.ndarray) -> bool:
    first = first_filled(values)
    return (
        values.dtype.kind == "M"
        or _are_compact_dates(values)
        or (bool(dates.DATE.match(first)) and not is_number(first))
    )


def holds_values(values: np.ndarray) -> bool:
    """Numbers or times, as opposed to remarks or nothing."""
    if values.ndim != 1:
        return False
    if values.dtype.kind in "OSUT":
        return any(map(is_value, [first_filled(values), *_words(values[:100])]))
    return values.dtype.kind != "f" or not np.isnan(values).all()


def as_times(values: np.ndarray, where: str) -> np.ndarray:
    """pandas reads what is in ISO form, in bulk; the other spellings are read one by one."""
    import pandas as pd

    if values.dtype.kind == "M":
        return np.array(values, "datetime64[us]")
    cells = _words(values) if values.dtype.kind in "OSUT" else as_texts(values).tolist()
    cells = dates.year_first(cells, first_filled(values))
    texts, lengths = np.array(cells, object), np.fromiter(map(len, cells), int)
    times = np.full(len(cells), "NaT", "datetime64[us]")
    # A length at a time: pandas 2 gives a time with no zone that of the one before, and would take "now" or 2015.
    for length in np.unique(lengths[lengths >= len("20150226")]):
        alike = lengths == length
        read = pd.to_datetime(texts[alike], format="ISO8601", utc=True, errors="coerce", cache=False)
        times[alike] = read.to_numpy("datetime64[us]")
    rest = np.flatnonzero(np.isnat(times))
    times[rest] = _converted(cells, dates.parse_cell, where, None, rest.tolist())
    return times


def as_texts(values: np.ndarray) -> np.ndarray:
    distinct, places = (values, np.s_[:]) if values.dtype.hasobject else np.unique(values, return_inverse=True)
    cells = (cell.removesuffix(".0") if values.dtype.kind == "f" else cell for cell in _words(distinct))
    return np.array(["" if cell.lower() == "nan" else cell for cell in cells], str)[places]
