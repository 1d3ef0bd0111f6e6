"""A column of dates as spreadsheets write them, respelt with the year first and a 24-hour clock."""

import re
from datetime import datetime
from functools import lru_cache

from solarseg_cli.times import now, parse_time

MONTH = "jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec"
QUARTER = r"(?:\d{4}[ -]?q[1-4]|q[1-4][ -]?\d{4})$"
DATE = re.compile(  # how one begins, in lower case
    rf"\d{{4}}-\d\d$|\d\d?-[a-z]{{3}}-\d\d$|\d+[-./]\d+[-./]\d+|\d{{8}}[t_ ]\d\d|{QUARTER}|(?=.*\d{{4}}).*\b({MONTH})"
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


def year_first(cells: list[str]) -> list[str]:
    """Of dates that end in their year. One day past the 12th settles the order; without one, they stay as they are."""
    days = {day: parts for day in {cell.partition(" ")[0] for cell in cells} if (parts := YEAR_LAST.fullmatch(day))}
    first, second, last = ({int(parts[place]) for parts in days.values()} for place in (1, 2, 3))
    if (day_first := max(first) > 12) == (max(second) > 12):
        return cells
    if day_first and max(last) < 32 and not (len(first) > len(last) and len(second) > 1):
        return cells  # 15/02/26 may as well begin with its year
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
    return parse_time(f"{cell}-01" if re.fullmatch(r"\d{4}-\d\d", cell) else on_24_hours(cell))
