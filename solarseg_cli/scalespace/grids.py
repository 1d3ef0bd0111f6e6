"""Where and at which scales a curve is examined, and how strictly."""

import math
from dataclasses import dataclass, replace
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images.clouds import strays
from solarseg_cli.scalespace.thresholds import RULES

LOCATIONS, SCALES = 401, 21  # the defaults of Marron's software
MAX_LOCATIONS, MAX_SCALES, MAX_CELLS = 100_001, 500, 2_500_000
MAX_DENSE_LOCATIONS = 4001  # for methods that hold a matrix of locations by locations
RESAMPLES = 1000


class Options(TypedDict, total=False):
    """The keywords that the methods for curves share."""

    bandwidths: ArrayLike | None  # Gaussian standard deviations; by default 21, from two grid steps to the range
    grid: tuple[float, float, int] | None  # start, stop, count; by default 401 points over the bulk of the data
    significance: float
    threshold: str | None
    resamples: int | None
    seed: int


@dataclass(frozen=True)
class Plan:
    """Those keywords, checked and with their defaults filled in."""

    grid: np.ndarray
    bandwidths: np.ndarray  # increasing
    significance: float = 0.05
    threshold: str = "global"
    resamples: int = RESAMPLES
    seed: int = 0
    strays: int = 0  # points that lie beyond the grid, and far from all the rest

    @property
    def info(self) -> dict[str, int]:
        return {"strays": self.strays} if self.strays else {}

    @property
    def step(self) -> float:
        return float(self.grid[-1] - self.grid[0]) / (len(self.grid) - 1)

    def shared_by(self, maps: int) -> "Plan":
        """For one of several maps, if the level is to hold over them all."""
        return replace(self, significance=self.significance / maps) if "global" in self.threshold else self

    def without_strays(self, x: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        """The columns, for a method that a point far beyond the grid would upset."""
        if not self.strays:
            return [x, *others]
        kept = ~strays(x[:, None]) | ((self.grid[0] <= x) & (x <= self.grid[-1]))
        return [column[kept] for column in (x, *others)]

    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def _bandwidths(given: ArrayLike) -> np.ndarray:
    widths = np.unique(checks.numbers("bandwidths", given))
    if not (0 < len(widths) <= MAX_SCALES and widths[0] > 0 and np.isfinite(widths[-1])):
        raise UsageError(f"bandwidths must be 1 to {MAX_SCALES} positive numbers")
    return widths


def _default_grid(low: float, high: float, widths: np.ndarray | None, most: int) -> tuple[float, float, int]:
    """Finer than usual where the narrowest bandwidth needs it."""
    count = LOCATIONS if widths is None else max(LOCATIONS, math.ceil(min(2 * (high - low) / widths[0], most)) + 1)
    if widths is not None and count > most:
        least = 2 * (high - low) / (most - 1)
        raise checks.LengthError(
            "the bandwidth {} is too narrow: the least over this range of x is {}", widths[0], float(f"{least:.3g}")
        )
    return low, high, count


def up_to(plan: Plan, share: float, options: Options) -> Plan:
    """For a method whose default bandwidths end at that share of the range."""
    if options.get("bandwidths") is not None:
        return plan
    widest = max(share * (plan.grid[-1] - plan.grid[0]), 2 * plan.step)
    return replace(plan, bandwidths=np.unique(np.geomspace(2 * plan.step, widest, SCALES)))


def above_rounding(plan: Plan, sample: np.ndarray, options: Options) -> Plan:
    """With no default bandwidth so narrow that each rounded value of a sample is a mode."""
    some = sample[:: len(sample) // 4000 + 1]
    distinct = np.unique(some)
    if options.get("bandwidths") is not None or not 4 < len(distinct) < len(some) / 2:
        return plan
    finest = np.clip(np.median(np.diff(distinct)), plan.bandwidths[0], plan.bandwidths[-1])
    return replace(plan, bandwidths=np.unique(np.geomspace(finest, plan.bandwidths[-1], SCALES)))


def make_plan(x: np.ndarray, rule: str = "global", most: int = MAX_LOCATIONS, /, **options: Unpack[Options]) -> Plan:
    """``rule`` is the method's default threshold, and ``most`` its limit on the number of locations."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    low, high, given = float(x.min()), float(x.max()), options.get("bandwidths")
    widths = None if given is None else _bandwidths(given)
    far = strays(x.reshape(-1, 1))
    bulk = (float(x[~far].min()), float(x[~far].max())) if far.any() else (low, high)
    start, stop, count = checks.numbers("the grid", options.get("grid") or _default_grid(*bulk, widths, most))
    if not (start < stop and math.isfinite(stop - start) and 3 <= count <= most):
        raise UsageError(f"the grid needs a start below its stop, and 3 to {most:,} points")
    if start > high or stop < low:
        raise checks.PlacedError("the grid, {} to {}, misses the data, which run from {} to {}", start, stop, low, high)
    if widths is None:
        widths = np.unique(np.geomspace(2 * (stop - start) / (count - 1), stop - start, SCALES))
    if count * len(widths) > MAX_CELLS:
        raise UsageError(f"{len(widths)} bandwidths by {count:,.0f} points is past the limit of {MAX_CELLS:,} cells")
    significance, rule = options.get("significance", 0.05), options.get("threshold") or rule
    checks.share("significance", significance)
    checks.one_of("threshold", rule, RULES)
    resamples = options.get("resamples") or RESAMPLES
    beyond = int(np.count_nonzero((x[far] < start) | (x[far] > stop)))
    return Plan(
        np.linspace(start, stop, int(count)), widths, significance, rule, resamples, options.get("seed", 0), beyond
    )
