"""Places and lengths along an axis, as people write them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from solarseg_cli.scalespace.result import moments

TIME_UNITS = {"yr": 365.25 * 86400, "d": 86400, "h": 3600, "min": 60, "s": 1}  # seconds; the year is Julian


def time_unit(seconds: float) -> tuple[str, float]:
    """The largest unit of which that is two or more, and its seconds."""
    return next((unit for unit in TIME_UNITS.items() if seconds >= 2 * unit[1]), ("s", 1))


def short(value: Any) -> str:
    """A number to three digits, and with no exponent below a million."""
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)


def length_in_words(value: Any, unit: str) -> str:
    """Seconds become the unit that suits them. Also for any value of an extra axis."""
    if unit == "s":
        unit, seconds = time_unit(value)
        value /= seconds
    return f"{short(value)} {unit}".strip()


def range_in_words(low: float, high: float, unit: str) -> str:
    first, last = (length_in_words(value, unit) for value in (low, high))
    number, _, own_unit = first.partition(" ")
    return f"{number if own_unit == last.partition(' ')[2] else first} to {last}"


def clock_in_words(seconds: float, step: float) -> str:
    """Such as 14:30, with seconds if the step calls for them. A long duration is in days."""
    if step >= TIME_UNITS["h"] and abs(seconds) >= 2 * TIME_UNITS["d"]:
        return f"{round(seconds / TIME_UNITS['d'], 1):.10g} d"
    minutes, rest = divmod(round(abs(seconds), 3 if step < 0.5 else 0) + 30 * (step >= 30), 60)
    finer = "" if step >= 30 else f":{rest:06.3f}" if step < 0.5 else f":{rest:02.0f}"
    return f"{'-' * int(seconds < 0)}{minutes // 60:02.0f}:{minutes % 60:02.0f}{finer}"


def date_in_words(epoch: str, seconds: float, step: float) -> str:
    """In ISO form, to the nearest day, minute, second or millisecond, as the step calls for."""
    unit = "ms" if step < 0.5 else "s" if step < 30 else "m" if step < 86400 else "D"
    half = np.array(1, f"m8[{unit}]").astype("m8[ms]") // 2
    return str((moments(epoch, seconds) + half).astype(f"M8[{unit}]"))


def place_in_words(value: float, axis: Mapping[str, Any]) -> str:
    """As exactly as the grid allows. ``axis`` is the ``position`` of a summary."""
    step = axis["step"] or 1
    if axis["epoch"]:
        return date_in_words(axis["epoch"], value, step).replace("T", " ")
    if axis["clock"]:
        return clock_in_words(value, step)
    digits = max(math.floor(math.log10(abs(value) or step)) - math.floor(math.log10(step)) + 1, 1)
    return f"{float(f'{value:.{digits}g}'):.15g} {axis['unit']}".strip()
