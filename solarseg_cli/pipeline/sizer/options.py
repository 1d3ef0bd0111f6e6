"""Parsers for the values of options, and the options that methods share."""

import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from solarseg_cli.pipeline.sizer.registry import Option
from solarseg_cli.times import parse_duration, parse_time

Parser = Callable[[str], Any]


def number(low: float = -math.inf, high: float = math.inf, *, closed: bool = False) -> Callable[[str], float]:
    """Strictly between the limits, unless ``closed``."""

    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (low < value < high or (closed and value in (low, high) and math.isfinite(value))):
            words = ("at least", "at most") if closed else ("above", "below")
            limits = [
                f" {word} {limit:g}" for word, limit in zip(words, (low, high), strict=True) if abs(limit) < 1e300
            ]
            raise ValueError("must be a number" + " and".join(limits))
        return value

    return parse


def whole(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (re.fullmatch(r"[+-]?\d{1,20}", text) and low <= int(text) <= high):
            raise ValueError(f"must be a whole number from {low:,} to {high:,}")
        return int(text)

    return parse


def several(parse: Parser) -> Parser:
    """A list, with commas."""
    return lambda text: tuple(parse(part.strip()) for part in text.strip("[], ").split(","))


def length(text: str) -> float | timedelta:
    """A distance along x: in its units, or a duration."""
    try:
        value = parse_duration(text) if text[-1:].isalpha() else float(text)
        if 0 < (value.total_seconds() if isinstance(value, timedelta) else value) < math.inf:
            return value
    except ValueError:
        pass
    raise ValueError("must be a positive number, or a duration such as 10min")


def place(text: str) -> float | datetime:
    """A position along x: a number, or a time."""
    try:
        return number()(text)
    except ValueError:
        return parse_time(text)


def interval(text: str) -> tuple[Any, Any]:
    """START:STOP. Times have colons of their own, so the second is known by its year."""
    cut = re.search(r"[:,/](?=\d{4}-\d\d?-)", text) or re.search(r"[:,]", text)
    if not cut:
        raise ValueError("must be START:STOP")
    start, stop = place(text[: cut.start()]), place(text[cut.end() :])
    if type(start) is not type(stop) or not start < stop:  # type: ignore[operator]
        raise ValueError("must start before it stops")
    return start, stop


def grid(text: str) -> tuple[Any, Any, int]:
    parts = re.fullmatch(r"(.+[:,].+)[:,](\d+)", text)
    if not parts:
        raise ValueError("must be START:STOP:N")
    return *interval(parts[1]), whole(3, 100_001)(parts[2])


def choice(name: str, text: str, *choices: str, default: str | None = "") -> Option:
    """An option with named values, in any letter case. The first is the default, unless that is None."""

    def parse(value: str) -> str:
        if value.lower() not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return value.lower()

    short = len("|".join(choices)) < 36
    text += "" if short else f" One of {', '.join(choices)}."
    return Option(name, text, parse, choices[0] if default == "" else default, "|".join(choices) if short else "NAME")


def column(name: str, text: str, *, required: bool = False) -> Option:
    return Option(name, text, metavar="COLUMN", role="column", required=required, multiple=name in ("x", "y"))


def threshold(*rules: str) -> Option:
    """The first rule is the default."""
    return choice("threshold", "How to allow for the many tests; global rules hold the level over the map.", *rules)


GAUSSIAN_RULES = ("global", "rowwise", "blocks", "pointwise", "fdr", "hochberg")
BOOTSTRAP_RULES = ("bootstrap-global", "bootstrap-row")
SIMULATED_RULES = ("simulate-global", "simulate-row")

X = column("x", "The column of positions or times, by name or number.  [default: the first of two, or time]")
Y = column("y", "The column of values; A/B is a ratio. Repeat it for several curves.  [default: the second of two]")
OPTIONAL_Y = Y.but(
    help="The column of values, if any.  [default: the second of two, unless --x is given]", optional=True
)
SAMPLE = column("x", "The column that holds the sample; A/B is a ratio.  [default: the only one]")
ERROR = column("error", "The column of standard deviations of y.")
LABEL = Option("label", "Only the rows with this label, as in a series; a list; or all.", several(str), role="own")
HDU = Option("hdu", "The table of a FITS file, by name or number.  [default: the first]", metavar="NAME", role="own")
PALETTE = choice("palette", "The map's colours.", "classic", "colourblind").but(role="own")
BANDWIDTHS = Option(
    "bandwidths",
    "Gaussian standard deviations, in the units of x or as 10min.  [default: 21, from two grid steps to the range]",
    several(length),
    metavar="H1,H2,...",
    role="length",
)
GRID = Option("grid", "Where to test.  [default: 401 points over the data]", grid, None, "START:STOP:N", "place")
SIGNIFICANCE = Option("significance", "The chance of any false flag.", number(0, 1), "0.05", "P")
SEED = Option("seed", "For all that is random.", whole(0, 2**32 - 1), "0", "N")
RESAMPLES = Option("resamples", "Simulations behind a threshold.", whole(19, 100_000), "1000", "N")
DERIVATIVE = Option("derivative", "1 tests the slope, 2 the curvature (SiCon), 0 the level.", whole(0, 2), "1", "0|1|2")
RULE = choice("rule", "How posterior draws become classes.", "band", "joint", "pointwise")
CREDIBILITY = Option("credibility", "The posterior probability to require.", number(0, 1), "0.95", "P")
DRAWS = Option("draws", "Draws from the posterior.", whole(20, 100_000), "1000", "N")

TABLE = (LABEL.but(metavar="LABEL"), HDU, PALETTE)  # for every method that reads a table
MAP = (BANDWIDTHS, GRID, SIGNIFICANCE, SEED)


def narrow_map(share: str) -> tuple[Option, ...]:
    """For a method whose default bandwidths end at that share of the range."""
    return BANDWIDTHS.but(help=BANDWIDTHS.help.replace("the range", f"{share} of the range")), *MAP[1:]
