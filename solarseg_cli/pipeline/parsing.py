"""The values of options, as typed, from a config or from Python. A parser's ValueError says what the value must be."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from typing import Any

from solarseg_cli.errors import UsageError

Parser = Callable[[Any], Any]

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
ARCSEC = r"arcsec(?:onds?|s)?|asec|\"|''"


def squeezed(value: Any) -> str:
    return "".join(str(value).lower().split())


def _float(value: Any) -> float:
    """NaN for anything but a finite number."""
    text = str(value).strip().lower()
    return float(text) if re.fullmatch(NUMBER, text) and math.isfinite(float(text)) else math.nan


def number(value: Any) -> float:
    if math.isnan(_float(value)):
        raise ValueError("is not a number")
    return _float(value)


def bounded(
    *, above: float | None = None, least: float | None = None, below: float | None = None, most: float | None = None
) -> Callable[[Any], float]:
    limits = {"above": above, "at least": least, "below": below, "at most": most}

    def parse(value: Any) -> float:
        x = _float(value)
        too_low = (above is not None and x <= above) or (least is not None and x < least)
        if math.isnan(x) or too_low or (below is not None and x >= below) or (most is not None and x > most):
            wanted = " and".join(f" {word} {limit:g}" for word, limit in limits.items() if limit is not None)
            raise ValueError(f"must be a number{wanted}")
        return x

    return parse


def whole(lowest: int, highest: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not _float(value).is_integer() or not lowest <= _float(value) <= highest:
            raise ValueError(f"must be a whole number from {lowest:,} to {highest:,}")
        return int(_float(value))

    return parse


seed = whole(0, 2**53)


def one_of(*names: str, **aliases: tuple[str, ...]) -> Callable[[Any], str]:
    """In any letter case. A name that is given as a keyword has other spellings too."""

    def parse(value: Any) -> str:
        for name in (*names, *aliases):
            if squeezed(value) in (name, *aliases.get(name, ())):
                return name
        raise ValueError(f"must be one of {', '.join((*names, *aliases))}")

    return parse


def flag(value: Any) -> bool:
    return one_of(true=("yes", "on", "1"), false=("no", "off", "0"))(value) == "true"


def items(value: Any) -> list[Any]:
    """A list, or text with commas or spaces between its items."""
    if isinstance(value, str):
        return [item for item in re.split(r"[,;\s]+", value) if item]
    return list(value) if isinstance(value, Iterable) else [value]


def file_path(value: Any) -> str:
    """Absolute, so that a product's settings can be replayed from any folder."""
    return os.path.abspath(os.path.expanduser(value))


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, tuple | list) and not value)


def parsed(name: str, value: Any, parser: Parser) -> Any:
    try:
        return parser(value)
    except (ValueError, TypeError, OverflowError) as error:
        shown = ", ".join(map(str, value)) if isinstance(value, tuple | list) else value
        raise UsageError(f"{'-k' if name == 'k' else '--' + name.replace('_', '-')} {shown}: {error}") from None


def all_parsed(options: Mapping[str, Any], parsers: Mapping[str, Parser], others: Iterable[str] = ()) -> dict[str, Any]:
    """Those that are not None. ``others`` are options that were taken out before, for the message on an unknown one."""
    if unknown := [name for name in options if name not in parsers]:
        raise UsageError(f"there is no setting {unknown[0]!r}; there are {', '.join([*parsers, *others])}")
    return {name: parsed(name, value, parsers[name]) for name, value in options.items() if value is not None}


def as_options(settings: Any, names: Iterable[str] | None = None) -> dict[str, Any]:
    """The fields of a dataclass under their long options' names, as products record them and --config reads them."""
    values = asdict(settings)
    return {name.replace("_", "-"): values[name] for name in names or values}
