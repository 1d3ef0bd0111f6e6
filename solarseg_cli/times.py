"""Times as headers hold them and as people type them. All results are UTC, with no time zone attached."""

import re
from datetime import UTC, datetime, timedelta

YEAR_FIRST = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?)(?:[T_ ]+(\d\d?)(.*))?")
COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[T_ ](\d\d)(.*))?")
YEAR_LAST = re.compile(r"(\d\d?)[-./](\d\d?)[-./](\d{4}|\d\d)\b(.*)")
MONTH_NAMED = re.compile(r"(?=.*(JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC))(?=.*\b\d{4}\b).*")
STAMP = "%Y%m%d_%H%M%S"  # a time in a file's name
UNITS = {1: "s sec second", 60: "m min minute", 3600: "h hr hour", 86400: "d day", 604800: "w week"}
SECONDS_PER = {name: seconds for seconds, names in UNITS.items() for name in names.split()}
LONGEST_DURATION_S = 100 * 365 * 86400


def parse_time(text: str) -> datetime:
    """Raises ValueError, with the cause, for anything that is not one certain time."""
    spelt = text.strip().upper()
    atomic = spelt.endswith("TAI")
    spelt = re.sub(r"[_ ]?(TAI|UTC|UT|GMT)$", "", spelt)
    if parts := YEAR_FIRST.fullmatch(spelt) or COMPACT.fullmatch(spelt):
        year, month, day, hour, rest = parts.groups("")
        rest = re.sub(r"^(:59):60", r"\1:59", rest.replace(" ", ""))  # datetime has no leap second
        time = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}")
    elif YEAR_LAST.fullmatch(spelt):
        raise ValueError("the order of day and month is ambiguous; put the year first, as in 2015-02-26")
    elif MONTH_NAMED.fullmatch(spelt):
        time = _parse_with_month_name(spelt)
    else:
        raise ValueError("write it as in 2015-02-26T20:57")
    if time.tzinfo:
        time = time.astimezone(UTC).replace(tzinfo=None)
    return time - _leap_seconds(time) if atomic else time


def looks_like_time(text: str) -> bool:
    """Rather than like the name of a file, whether or not it is a valid time."""
    spelt = text.strip().upper()
    dated = YEAR_FIRST.fullmatch(spelt) or COMPACT.fullmatch(spelt) or YEAR_LAST.fullmatch(spelt)
    return bool(dated or (MONTH_NAMED.fullmatch(spelt) and "/" not in spelt)) and not re.search(r"\.[A-Z]\w+$", spelt)


def _parse_with_month_name(text: str) -> datetime:
    import warnings

    from dateutil import parser

    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        try:
            return parser.parse(text, default=datetime(2000, 1, 1))
        except parser.UnknownTimezoneWarning:
            raise ValueError("give the time zone as an offset, such as +01:00") from None


def _leap_seconds(atomic_time: datetime) -> timedelta:
    """TAI - UTC."""
    import erfa

    roughly = atomic_time - timedelta(seconds=float(erfa.dat(*atomic_time.timetuple()[:3], 0.0)))
    return timedelta(seconds=float(erfa.dat(*roughly.timetuple()[:3], 0.0)))


def parse_duration(text: str) -> timedelta:
    """Such as 12s, 15min, 1.5 hours or 2d."""
    if text.strip() == "0":
        return timedelta(0)
    parts = re.fullmatch(rf"(\d+\.?\d*|\.\d+)\s*({'|'.join(SECONDS_PER)})(?:(?<=[a-z]{{2}})s)?", text.strip().lower())
    if not parts or float(parts[1]) * SECONDS_PER[parts[2]] > LONGEST_DURATION_S:
        raise ValueError("must be a duration with its unit, such as 12s, 15min, 1h or 2d")
    return timedelta(seconds=float(parts[1]) * SECONDS_PER[parts[2]])


def in_words(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    unit = next((unit for unit in ("d", "h", "min") if seconds >= 2 * SECONDS_PER[unit]), "s")
    return f"{seconds / SECONDS_PER[unit]:.3g} {unit}"


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def iso(time: datetime) -> str:
    return time.isoformat(timespec="seconds")
