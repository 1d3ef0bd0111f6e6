"""The settings of a run, checked in one place for the command line, config files and the Python API."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.errors import UsageError

MAX_K = 1000  # the paper has 20, and beyond 200 the temperatures barely improve
MAX_STARTS = 1000
MAX_SIGMA = 2000  # pixels or arcsec: half the detector, or the whole Sun

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
ARCSEC = r"arcsec(?:onds?|s)?|asec|\"|''"
WIDTH = re.compile(rf"({NUMBER})(?:({ARCSEC})|px|pix|pixels?)?")
RADIUS_MASK = re.compile(rf"r([<>])=?({NUMBER})")
NAMED_MASKS = {"disk": "r<1", "disc": "r<1", "off-limb": "r>1", "offlimb": "r>1", "off_limb": "r>1"}


@dataclass(frozen=True)
class Settings:
    """Named as the long options are. Text values are in the one spelling that the parsers below give."""

    k: int = 20
    beta: float = 0.3
    gamma: float = 0.5
    metric: str = "cosine"
    sigma: str = "3arcsec"
    mask: tuple[str, ...] = ("r<1.2",)
    cutout: str | None = None
    bands: tuple[int, ...] = BANDS
    seed: int = 0
    starts: int | None = None
    ignore_quality: tuple[int, ...] = ()
    model: str | None = None
    degradation_table: str | None = None
    refit: bool = False
    confidence: bool = False

    def sigma_px(self, scale_arcsec: float) -> float:
        return float(self.sigma.removesuffix("arcsec")) / (scale_arcsec if self.sigma.endswith("arcsec") else 1)

    def as_options(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        values = asdict(self)
        return {name.replace("_", "-"): values[name] for name in names or values}


SMOOTHING_SETTINGS = ("sigma", "mask", "cutout", "bands", "ignore_quality")
FIT_SETTINGS = ("k", "beta", "gamma", "metric", "bands")  # centres have no meaning under others


def differ(one: Any, other: Any) -> bool:
    """Of two values of a setting. The order of bands and masks does not count."""
    return set(one) != set(other) if isinstance(one, tuple) else one != other


def squeezed(value: Any) -> str:
    return "".join(str(value).lower().split())


def number(value: Any) -> float:
    if not re.fullmatch(NUMBER, squeezed(value)) or not math.isfinite(float(squeezed(value))):
        raise ValueError("is not a number")
    return float(squeezed(value))


def whole(lowest: int, highest: int) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        if not number(value).is_integer() or not lowest <= number(value) <= highest:
            raise ValueError(f"must be a whole number from {lowest} to {highest}")
        return int(number(value))

    return parse


def items(value: Any) -> list[Any]:
    """A list, or text with commas or spaces between its items."""
    if isinstance(value, str):
        return [item for item in re.split(r"[,;\s]+", value) if item]
    return list(value) if isinstance(value, Iterable) else [value]


def _beta(value: Any) -> float:
    if not 0 < number(value) <= 100:
        raise ValueError("must be above 0 (and at most 100)")
    return number(value)


def _gamma(value: Any) -> float:
    if not 0 <= number(value) <= 1e6:
        raise ValueError("must be at least 0 (and at most 1e6)")
    return number(value)


def _metric(value: Any) -> str:
    if squeezed(value) not in ("cosine", "euclidean"):
        raise ValueError("must be cosine or euclidean")
    return squeezed(value)


def _flag(value: Any) -> bool:
    if squeezed(value) not in (*(yes := ("true", "yes", "on", "1")), "false", "no", "off", "0"):
        raise ValueError("must be true or false")
    return squeezed(value) in yes


def _sigma(value: Any) -> str:
    parts = WIDTH.fullmatch(squeezed(value))
    if not parts or not 0 <= float(parts[1]) <= MAX_SIGMA:
        raise ValueError(f"must be a width from 0 to {MAX_SIGMA}, such as 3arcsec, or 5 for pixels")
    return f"{abs(float(parts[1])):.12g}{'arcsec' if parts[2] and float(parts[1]) else ''}"


def _bands(value: Any) -> tuple[int, ...]:
    """In the order typed, which is that of the planes of a cube that does not name them."""
    bands = [number(re.sub(r"(angstrom|a|å)$", "", squeezed(item))) for item in items(value)]
    if len(bands) < 2 or len(set(bands)) < len(bands) or not set(bands) <= set(BANDS):
        raise ValueError(f"must be two or more of {', '.join(map(str, BANDS))}, each once")
    return tuple(map(int, bands))


def split_cutout(cutout: str) -> tuple[list[float], bool]:
    """[x0, x1, y0, y1], and whether they are in arcsec."""
    bare, units = re.subn(ARCSEC, "", squeezed(cutout))
    parts = re.fullmatch(rf"({NUMBER}):({NUMBER}),({NUMBER}):({NUMBER})", bare)
    if not parts:
        raise ValueError("must be X0:X1,Y0:Y1 in pixels, or with arcsec after it")
    return [number(part) for part in parts.groups()], bool(units)


def _cutout(value: Any) -> str:
    (x0, x1, y0, y1), arcsec = edges, _ = split_cutout(value)
    if x0 >= x1 or y0 >= y1:
        raise ValueError("must run from low to high in both X and Y")
    if not arcsec and not all(edge.is_integer() for edge in edges):
        raise ValueError("must be in whole pixels, or have arcsec after it")
    return f"{x0:.12g}:{x1:.12g},{y0:.12g}:{y1:.12g}{'arcsec' * arcsec}"


def split_mask_file(mask: str) -> tuple[Path, list[int]]:
    """FILE or FILE:1,3, as the path and the labels."""
    parts = re.fullmatch(r"(.+):(\s*\d+\s*(?:,\s*\d+\s*)*)", mask)
    if parts and not os.path.exists(mask):
        return Path(parts[1]), [int(label) for label in parts[2].split(",")]
    return Path(mask), []


def _one_mask(value: Any) -> str:
    name = squeezed(value)
    if name == "all":
        return name
    if re.fullmatch("coronal[-_]?holes?", name):
        return "coronal-hole"
    if parts := RADIUS_MASK.fullmatch(NAMED_MASKS.get(name, name)):
        return f"r{parts[1]}{float(parts[2]):.12g}"
    path, _ = split_mask_file(str(value))
    if not path.suffix and not os.path.exists(path):
        raise ValueError("must be all, disk, off-limb, coronal-hole, r<R, r>R, a FITS image or PRODUCT:1,3")
    return file_path(value)


def _masks(value: Any) -> tuple[str, ...]:
    return tuple(_one_mask(mask) for mask in ([value] if isinstance(value, str | os.PathLike) else value))


def file_path(value: Any) -> str:
    """Absolute, so that a product's settings can be replayed from any folder."""
    return os.path.abspath(os.path.expanduser(value))


PARSERS: dict[str, Callable[[Any], Any]] = {
    "k": whole(1, MAX_K),
    "beta": _beta,
    "gamma": _gamma,
    "metric": _metric,
    "sigma": _sigma,
    "mask": _masks,
    "cutout": _cutout,
    "bands": _bands,
    "seed": whole(0, 2**53),
    "starts": whole(1, MAX_STARTS),
    "ignore_quality": lambda value: tuple(sorted({whole(0, 31)(bit) for bit in items(value)})),
    "model": file_path,
    "degradation_table": file_path,
    "refit": _flag,
    "confidence": _flag,
}


def parsed(name: str, value: Any, parser: Callable[[Any], Any]) -> Any:
    try:
        return parser(value)
    except (ValueError, TypeError, OverflowError) as error:
        shown = ", ".join(map(str, value)) if isinstance(value, tuple | list) else value
        raise UsageError(f"{'-k' if name == 'k' else '--' + name.replace('_', '-')} {shown}: {error}") from None


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those options that have a value, parsed, under the names of the fields of ``Settings``."""
    named = {name.replace("-", "_"): value for name, value in options.items()}
    if unknown := [name for name in named if name not in PARSERS]:
        raise UsageError(f"there is no setting {unknown[0]!r}; there are {', '.join(PARSERS)}")
    unset = [name for name, value in named.items() if value is None or (isinstance(value, tuple | list) and not value)]
    return {name: parsed(name, value, PARSERS[name]) for name, value in named.items() if name not in unset}
