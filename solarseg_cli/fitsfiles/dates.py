"""A column of dates as spreadsheets write them, respelt with the year first and a 24-hour clock."""

import re
from datetime import datetime
from functools import lru_cache
from itertools import pairwise

from solarseg_cli.times import YEAR_LAST, now, parse_time

MONTH = "jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec"
QUARTER = r"(?:\d{4}[ -]?q[1-4]|q[1-4][ -]?\d{4})$"
MONTH_AND_YEAR = r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)$"
YEAR_AND_MONTH = r"(\d{4})(?:[-/m]|(?=\d\d$))(\d\d)$"
NAMED_MONTH = re.compile(rf"((?:{MONTH})[a-z]*)[- ]'?(\d\d)$", re.IGNORECASE)  # Excel's Jan-15
DATE = re.compile(  # how one begins, in lower case
    rf"\d{{4}}[-/m]\d\d$|\d\d?-[a-z]{{3}}-\d\d$|\d+[-./]\d+[-./]\d+|\d{{8}}[t_ ]\d\d|(?=.*\d{{4}}).*\b({MONTH})"
    rf"|{QUARTER}|{MONTH_AND_YEAR}|{NAMED_MONTH.pattern}"
)
TWELVE_HOURS = re.compile(r"\b(0?[1-9]|1[0-2])(:\d\d[:\d.]*)\s?([ap])m\b", re.IGNORECASE)
DAY_AND_CLOCK = re.compile(r"([^:]+) (\d\d?:[\d:.]+(?:\s?[ap]m)?)", re.IGNORECASE)
YEARS_AHEAD = 10  # our choice: a year of two digits that would lie further ahead is of the last century


def on_24_hours(cell: str) -> str:
    return TWELVE_HOURS.sub(lambda parts: f"{int(parts[1]) % 12 + 12 * (parts[3] in 'pP')}{parts[2]}", cell)


def _full_year(digits: str) -> int:
    latest = now().year + YEARS_AHEAD
    return int(digits) if len(digits) == 4 else latest - (latest - int(digits)) % 100


def _in_order(dates: list[tuple[int, int, int]]) -> bool:
    return sorted(dates) in (dates, dates[::-1])


def _spans_years(months: set[int]) -> bool:
    """Every month, or every second, third and so on."""
    return len(months) > 1 and 12 % len(months) == 0 and months == set(range(min(months), 13, 12 // len(months)))


def _is_day_first(dates: list[tuple[int, int, int]], whole_days: bool) -> bool | None:
    """A day past the 12th settles it. So does a number that stays while the other goes round, year after year."""
    first, second, years = map(set, zip(*dates, strict=True))
    if (max(first) > 12) != (max(second) > 12) or len(first | second) == 1:
        day_first = max(first) > 12
    elif (
        whole_days
        and len(years) > 1
        and min(len(first), len(second)) == 1
        and _spans_years(max(first, second, key=len))
    ):
        day_first = len(first) == 1
    else:
        return None
    as_read = [(year, b, a) if day_first else (year, a, b) for a, b, year in dates]
    year_may_lead = max(years) < 32 and max(second) <= 12 and (_in_order(dates) or not _in_order(as_read))  # 15/02/26
    return None if year_may_lead else day_first


def _with_years(cells: list[str]) -> list[str]:
    """In Jan-15 the number is the year if it changes, but more slowly than the month; else it may be the day."""
    found = [NAMED_MONTH.match(cell) for cell in cells]
    months, numbers = (sum(a[part] != b[part] for a, b in pairwise(filter(None, found))) for part in (1, 2))
    if not 0 < numbers < months:
        return cells
    return [f"1 {one[1]} {_full_year(one[2])}" if one else cell for one, cell in zip(found, cells, strict=True)]


def year_first(cells: list[str], example: str) -> list[str]:
    """Of dates that end in their year, as ``example`` may. Where their order is in doubt, they stay as they are."""
    if NAMED_MONTH.match(example):
        return _with_years(cells)
    if not YEAR_LAST.fullmatch(example):
        return cells
    texts = dict.fromkeys(cell.partition(" ")[0] for cell in cells)
    days = {text: parts for text in texts if (parts := YEAR_LAST.fullmatch(text))}
    dates = [(int(one[1]), int(one[2]), int(one[3])) for one in days.values()]
    whole_days = len({cell.partition(" ")[2] for cell in cells[:1000]} - {""}) < 2
    if (day_first := _is_day_first(dates, whole_days)) is None:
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
