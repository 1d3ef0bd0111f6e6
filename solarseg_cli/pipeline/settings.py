"""The settings of ``segment`` and ``smooth``, checked alike for the command line, config files and the Python API."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.pipeline import parsing
from solarseg_cli.pipeline.parsing import ARCSEC, NUMBER, bounded, file_path, items, number, squeezed, whole

MAX_K = 1000  # the paper has 20, and beyond 200 the temperatures barely improve
MAX_STARTS = 1000
MAX_SIGMA = 2000  # pixels or arcsec: half the detector, or the whole Sun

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
        return parsing.as_options(self, names)


SMOOTHING_SETTINGS = ("sigma", "mask", "cutout", "bands", "ignore_quality")
FIT_SETTINGS = ("k", "beta", "gamma", "metric", "bands")  # centres have no meaning under others


def differ(one: Any, other: Any) -> bool:
    """Of two values of a setting. The order of bands and masks does not count."""
    return set(one) != set(other) if isinstance(one, tuple) else one != other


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


PARSERS: dict[str, parsing.Parser] = {
    "k": whole(1, MAX_K),
    "beta": bounded(above=0, most=100),
    "gamma": bounded(least=0, most=1e6),
    "metric": parsing.one_of("cosine", "euclidean"),
    "sigma": _sigma,
    "mask": _masks,
    "cutout": _cutout,
    "bands": _bands,
    "seed": parsing.seed,
    "starts": whole(1, MAX_STARTS),
    "ignore_quality": lambda value: tuple(sorted({whole(0, 31)(bit) for bit in items(value)})),
    "model": file_path,
    "degradation_table": file_path,
    "refit": parsing.flag,
    "confidence": parsing.flag,
}


def checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those options that have a value, parsed, under the names of the fields of ``Settings``."""
    named = {name.replace("-", "_"): None if parsing.is_unset(value) else value for name, value in options.items()}
    return parsing.all_parsed(named, PARSERS)
