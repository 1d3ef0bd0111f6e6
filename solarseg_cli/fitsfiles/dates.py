"""A column of dates as spreadsheets write them, respelt with the year first and a 24-hour clock."""

import re
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from solarseg_cli.times import now, parse_time

MONTH = "jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec"
QUARTER = r"(?:\d{4}[ -]?q[1-4]|q[1-4][ -]?\d{4})$"
MONTH_AND_YEAR = r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)$"
YEAR_AND_MONTH = r"(\d{4})(?:[-/m]|(?=\d\d$))(\d\d)$"
NAMED_MONTH = re.compile(rf"((?:{MONTH})[a-z]*)[- ]'?(\d\d)$", re.IGNORECASE)  # Excel's Jan-15
DATE = re.compile(  # how one begins, in lower case
    rf"\d{{4}}[-/m]\d\d$|\d\d?-[a-z]{{3}}-\d\d$|\d+[-./]\d+[-./]\d+|\d{{8}}[t_ ]\d\d|(?=.*\d{{4}}).*\b({MONTH})"
    rf"|{QUARTER}|{MONTH_AND_YEAR}|{NAMED_MONTH.pattern}"
)
YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b(.*)")
TWELVE_HOURS = re.compile(r"\b(0?[1-9]|1[0-2])(:\d\d[:\d.]*)\s?([ap])m\b", re.IGNORECASE)
DAY_AND_CLOCK = re.compile(r"([^:]+) (\d\d?:[\d:.]+(?:\s?[ap]m)?)", re.IGNORECASE)
YEARS_AHEAD = 10  # our choice: a year of two digits that would lie further ahead is of the last century


def on_24_hours(cell: str) -> str:
    return TWELVE_HOURS.sub(lambda parts: f"{int(parts[1]) % 12 + 12 * (parts[3] in 'pP')}{parts[2]}", cell)


def _full_year(digits: str) -> int:
    latest = now().year + YEARS_AHEAD
    return int(digits) if len(digits) == 4 else latest - (latest - int(digits)) % 100


def _is_day_first(first: set[int], second: set[int], years: set[int], whole_days: bool) -> bool | None:
    """A day past the 12th settles it. So does a number that stays, from year to year, while the other moves."""
    if (day_first := max(first) > 12) != (max(second) > 12):
        year_may_lead = day_first and max(years) < 32 and not (len(first) > len(years) and len(second) > 1)  # 15/02/26
        return None if year_may_lead else day_first
    if len(first | second) == 1:
        return True
    monthly = whole_days and len(years) > 1 and (len(first) == 1) != (len(second) == 1)
    return len(first) == 1 if monthly and (len(first) == 1 or max(years) > 31) else None


def _with_years(cells: list[str]) -> list[str]:
    """In Jan-15 the number is the year if it changes more slowly than the month; otherwise it may be the day."""
    found = [NAMED_MONTH.match(cell) for cell in cells]
    months, numbers = (sum(a[part] != b[part] for a, b in pairwise(filter(None, found))) for part in (1, 2))
    if months <= numbers:
        return cells
    return [f"1 {one[1]} {_full_year(one[2])}" if one else cell for one, cell in zip(found, cells, strict=True)]


def year_first(cells: list[str], example: str) -> list[str]:
    """Of dates that end in their year, as ``example`` may. Where their order is in doubt, they stay as they are."""
    if NAMED_MONTH.match(example):
        return _with_years(cells)
    if not YEAR_LAST.fullmatch(example):
        return cells
    days = {day: parts for day in {cell.partition(" ")[0] for cell in cells} if (parts := YEAR_LAST.fullmatch(day))}
    first, second, years = ({int(parts[place]) for parts in days.values()} for place in (1, 2, 3))
    whole_days = len({cell.partition(" ")[2] for cell in cells[:1000]} - {""}) < 2
    if (day_first := _is_day_first(first, second, years, whole_days)) is None:
        return cells
    month, day = (2, 1) if day_first else (1, 2)
    spelt = {text: f"{_full_year(one[3])}-{one[month]}-{one[day]}{one[4]}" for text, one in days.items()}
    return [spelt.get(text, text) + gap + rest for text, gap, rest in (cell.partition(" ") for cell in cells)]


def parse_cell(cell: str) -> datetime:
    """The day and the time of day apart where they can be, as each recurs in a long column."""
    if parts := DAY_AND_CLOCK.fullmatch(cell):
        return datetime.combine(_parse(parts[1]), _parse(f"2000-01-01 {parts[2]}").time())
    return _parse(cell)


@lru_cache(maxsize=1 << 17)  # the seconds of a day, and some days
def _parse(cell: str) -> datetime:
    """A month or a quarter is its first day."""
    if parts := re.fullmatch(r"(\d\d?-[A-Za-z]{3}-)(\d\d)", cell):  # Excel's 26-Feb-15
        cell = f"{parts[1]}{_full_year(parts[2])}"
    elif re.match(QUARTER, cell := cell.lower()):
        year, quarter = (int(re.findall(part, cell)[0]) for part in (r"(?<!q)\d{4}", r"q(\d)"))
        return datetime(year, 3 * quarter - 2, 1)
    elif parts := re.match(MONTH_AND_YEAR, cell):
        return datetime(int(parts[2]), int(parts[1]), 1)
    elif parts := re.match(YEAR_AND_MONTH, cell):
        return datetime(int(parts[1]), int(parts[2]), 1)
    elif NAMED_MONTH.match(cell):
        raise ValueError("its number could be a day or a year; write it as in 2015-02-26")
    return parse_time(on_24_hours(cell))
