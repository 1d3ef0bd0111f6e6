"""INPUT as a time, a range or ``latest``."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from solarseg_cli.errors import UsageError
from solarseg_cli.times import iso, looks_like_time, parse_time

CLOCK = re.compile(r"\d\d?:\d\d.*|[-+]\d\d(:?\d\d)?|z|utc?|tai|gmt", re.IGNORECASE)
BARE_DATE = re.compile(r"[^:T_ ]+|[^:]*[a-z]{3}[^:]*", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    """A time of None is the archive's latest."""

    start: datetime | None
    end: datetime | None = None
    is_range: bool = False


def _is_latest(text: str) -> bool:
    return text.strip().lower() == "latest"


def _time(text: str) -> datetime | None:
    try:
        return None if _is_latest(text) else parse_time(text)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{text}: this is not a time ({error})") from None


def names_times(inputs: Sequence[str]) -> bool:
    """An existing path beats a time."""
    return not any(map(os.path.lexists, inputs)) and (_is_latest(inputs[0]) or looks_like_time(inputs[0]))


def read_request(inputs: Sequence[str], every: timedelta | None) -> Request:
    texts: list[str] = []
    for word in inputs:  # the shell splits an unquoted 2015-02-26 20:57
        if texts and CLOCK.fullmatch(word):
            texts[-1] += f" {word}"
        else:
            texts.append(word)
    start, *others = map(_time, texts)
    if not others:
        if start and every and BARE_DATE.fullmatch(texts[0].strip()):
            return Request(start, start + timedelta(days=1, microseconds=-1), is_range=True)
        return Request(start)
    if len(others) > 1 or start is None:
        raise UsageError(f"{' '.join(texts)}: give one time, or the start and the end of a range")
    if every is None:
        raise UsageError(f"{' to '.join(texts)}: a range needs --every, such as --every 1h")
    if others[0] and others[0] < start:
        raise UsageError(f"the range ends, at {iso(others[0])}, before it starts, at {iso(start)}")
    return Request(start, others[0], is_range=True)
