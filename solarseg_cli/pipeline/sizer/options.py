"""Parsers for the values of options, and the options that methods share."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from solarseg_cli.pipeline.parsing import Parser, bounded, one_of, seed, whole
from solarseg_cli.pipeline.sizer.registry import Option
from solarseg_cli.times import SECONDS_PER, parse_time

YEAR_S = 365.25 * 86400  # Julian; a month is a twelfth of it
SECONDS_IN = SECONDS_PER | {
    "ms": 1e-3,
    "mo": YEAR_S / 12,
    "month": YEAR_S / 12,
    "y": YEAR_S,
    "yr": YEAR_S,
    "year": YEAR_S,
}
WITH_UNIT = re.compile(r"(.*[\d.])\s*([a-z]+)", re.IGNORECASE)
CLOCK = r"\d+:[0-5]\d(?::[0-5]\d)?"


def several(parse: Parser) -> Parser:
    """A list, with commas."""
    return lambda text: tuple(parse(part.strip()) for part in text.strip("[], ").split(","))


def seconds_in(unit: str) -> float | None:
    """None unless it is a unit of time."""
    return SECONDS_IN.get(unit := unit.lower()) or SECONDS_IN.get(unit.removesuffix("s"))


def length(text: str) -> float | timedelta:
    """A distance along x: in its units, or a duration."""
    with suppress(ValueError, OverflowError):
        if not (parts := WITH_UNIT.fullmatch(text)):
            return bounded(above=0)(text)
        if value := timedelta(seconds=bounded(above=0)(parts[1]) * (seconds_in(parts[2]) or 0)):
            return value
    raise ValueError("must be a positive number, or a duration such as 10min, 7d or 6months")


def lengths(text: str) -> tuple[float | timedelta, ...]:
    """A unit after the last number alone is that of all: 7,14d."""
    *first, last = several(str)(text)
    shared = (parts := WITH_UNIT.fullmatch(last)) and not any(map(WITH_UNIT.fullmatch, first)) and parts[2]
    return *(length(part + (shared or "")) for part in first), length(last)


def place(text: str) -> float | datetime | timedelta:
    """A position along x: a number, a date, or a time of the clock."""
    if re.fullmatch(CLOCK, text):
        return timedelta(seconds=sum(int(part) * 60 ** (2 - at) for at, part in enumerate(text.split(":"))))
    with suppress(ValueError):
        return bounded()(text)
    return length(text) if WITH_UNIT.fullmatch(text) and not re.search("[-/: ]", text) else parse_time(text)


def interval(text: str) -> tuple[Any, Any]:
    """START:STOP. Times have colons of their own, so the second is known by its year, or by having as many."""
    forms = (r"(.+?)[:,/](\d{4}-\d\d?-.+)", f"({CLOCK})[:,]({CLOCK})", r"(.+?)[:,](.+)")
    if not (parts := next(filter(None, (re.fullmatch(form, text) for form in forms)), None)):
        raise ValueError("must be START:STOP")
    start, stop = map(place, parts.groups())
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
    short = len("|".join(choices)) < 36
    text += "" if short else f" One of {', '.join(choices)}."
    return Option(
        name, text, one_of(*choices), choices[0] if default == "" else default, "|".join(choices) if short else "NAME"
    )


def column(name: str, text: str, *, required: bool = False) -> Option:
    return Option(name, text, metavar="COLUMN", role="column", required=required, multiple=name in ("x", "y"))


def threshold(*rules: str) -> Option:
    """The first rule is the default."""
    return choice("threshold", "How to allow for the many tests; global rules hold the level over the map.", *rules)


GAUSSIAN_RULES = ("global", "rowwise", "blocks", "pointwise", "fdr", "hochberg")
BOOTSTRAP_RULES = ("bootstrap-global", "bootstrap-row")
SIMULATED_RULES = ("simulate-global", "simulate-row")

X = column("x", "The column of positions or times: name, number or log10(NAME).  [default: the first of two, or time]")
Y = column("y", "The column of values, A/B or log10(A). Repeat for several curves.  [default: the second of two]")
OPTIONAL_Y = Y.but(
    help="The column of values, if any.  [default: the second of two, unless --x is given]", optional=True
)
SAMPLE = column("x", "The column that holds the sample; or A/B, or log10(A).  [default: the only one]")
ERROR = column("error", "The standard deviation of y: a column, or one number for all.").but(metavar="COLUMN|SD")
GROUPS = column("groups", "The column that labels each row's group; each gets a map.  [default: label or group]")
LABEL = Option("label", "Only the rows with this label; a list; or all.", several(str), None, "LABEL", "own")
HDU = Option("hdu", "The table of a FITS file, by name or number.  [default: the first]", metavar="NAME", role="own")
PALETTE = choice("palette", "The map's colours.", "classic", "colourblind").but(role="own")
BANDWIDTHS = Option(
    "bandwidths",
    "Gaussian standard deviations, in the units of x or as 10min.  [default: 21, from two grid steps to the range]",
    lengths,
    metavar="H1,H2,...",
    role="length",
)
GRID = Option("grid", "Where to test.  [default: 401 points over the data]", grid, None, "START:STOP:N", "place")
SIGNIFICANCE = Option("significance", "The chance of any false flag.", bounded(above=0, below=1), "0.05", "P")
SEED = Option("seed", "For all that is random.", seed, "0", "N")
RESAMPLES = Option("resamples", "Simulations behind a threshold.", whole(19, 100_000), "1000", "N")
DERIVATIVE = Option("derivative", "1 tests the slope, 2 the curvature (SiCon), 0 the level.", whole(0, 2), "1", "0|1|2")
RULE = choice("rule", "How posterior draws become classes.", "band", "joint", "pointwise")
CREDIBILITY = Option("credibility", "The posterior probability to require.", bounded(above=0, below=1), "0.95", "P")
DRAWS = Option("draws", "Draws from the posterior.", whole(20, 100_000), "1000", "N")

TABLE = (GROUPS, LABEL, HDU, PALETTE)  # for every method that reads a table
MAP = (BANDWIDTHS, GRID, SIGNIFICANCE, SEED)


def narrow_map(share: str) -> tuple[Option, ...]:
    """For a method whose default bandwidths end at that share of the range."""
    return BANDWIDTHS.but(help=BANDWIDTHS.help.replace("the range", f"{share} of the range")), *MAP[1:]
