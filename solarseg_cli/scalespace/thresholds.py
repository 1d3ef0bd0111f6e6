"""How large a statistic must be, given how many are looked at. Arrays are (row, location)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import erf, ndtr, ndtri

from solarseg_cli.errors import UsageError

RULES = (
    "global",
    "rowwise",
    "blocks",
    "pointwise",
    "bootstrap-global",
    "bootstrap-row",
    "simulate-global",
    "simulate-row",
    "fdr",
    "hochberg",
)


def quantile_for(tests: np.ndarray | float, significance: float) -> np.ndarray:
    """What the largest of so many independent |N(0, 1)| passes with that probability."""
    return -ndtri(-np.expm1(np.log1p(-significance) / np.maximum(tests, 1)) / 2)


def gaussian_tests(step: float, bandwidths: np.ndarray, locations: int, derivative: int) -> np.ndarray:
    """The independent tests in each row of a Gaussian smooth of white noise (Hannig and Marron 2006)."""
    return locations * erf(math.sqrt((2 * derivative + 1) * math.log(locations) / 2) * step / (2 * bandwidths))


def correlated_tests(correlation: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The same for any smooth linear method, from the correlation of each cell with the next."""
    indices = erf(np.sqrt(np.clip(1 - correlation, 0, 2) * math.log(correlation.shape[-1]) / 2))
    return np.where(usable, indices, 0).sum(axis=-1)


def block_tests(points: float, ess: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """The windows that fit into the data (Chaudhuri and Marron 1999)."""
    return points * usable.sum(axis=-1) / np.maximum(np.where(usable, ess, 0).sum(axis=-1), 1)


def normal_score(t: np.ndarray, dof: np.ndarray | float) -> np.ndarray:
    """The normal deviate with the tail probability of Student's t, by Wallace's (1959) formula."""
    if np.all(np.isinf(dof)):
        return t
    return np.sign(t) * np.sqrt((dof - 0.5) * np.log1p(t * t / dof))


def upper_quantile(maxima: np.ndarray, significance: float) -> np.ndarray:
    """Along the first axis: the value that a further draw passes with at most that probability."""
    rank = math.ceil((1 - significance) * (len(maxima) + 1) - 1e-9)
    if rank > len(maxima):
        raise UsageError(f"a significance of {significance:g} needs at least {math.ceil(1 / significance)} resamples")
    return np.partition(maxima, rank - 1, axis=0)[rank - 1]


def simulated(maxima: np.ndarray, significance: float, whole: bool) -> np.ndarray:
    """A threshold for each row from (draw, row) maxima under the null; with ``whole``, one for all rows."""
    if whole:
        return np.full(maxima.shape[1], upper_quantile(maxima.max(axis=1), significance))
    return upper_quantile(maxima, significance)


def step_up(p: np.ndarray, significance: float, rule: str = "fdr") -> float:
    """The level at or below which p-values are rejected, by Benjamini and Hochberg (1995) or Hochberg (1988)."""
    ranks = np.arange(1, p.size + 1)
    bounds = significance * ranks / p.size if rule == "fdr" else significance / ranks[::-1]
    passed = bounds[np.sort(p, axis=None) <= bounds]
    return float(passed[-1]) if len(passed) else significance / max(p.size, 1)


@dataclass(frozen=True)
class Multiplicity:
    """What a method knows of its number of tests. It offers the rules for which it gives the means."""

    tests: np.ndarray | None = None  # per row, for rowwise and global
    blocks: np.ndarray | None = None  # per row
    bootstrap: Callable[[], np.ndarray] | None = None  # the largest |statistic| of each (draw, row)
    simulate: Callable[[], np.ndarray] | None = None
    with_sparse: bool = False  # whether fdr and hochberg count the untested cells too

    def threshold(self, rule: str, significance: float, z: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """For each row of a statistic that is N(0, 1) under the null."""
        kind, _, scope = rule.partition("-")
        if rule == "pointwise":
            return quantile_for(np.ones(len(z)), significance)
        if rule in ("fdr", "hochberg"):
            rows = (2 * ndtr(-np.abs(row[ok | self.with_sparse])) for row, ok in zip(z, usable, strict=True))
            return -ndtri(np.array([step_up(p, significance, rule) for p in rows]) / 2)
        if rule == "blocks" and self.blocks is not None:
            return quantile_for(self.blocks, significance)
        if rule in ("rowwise", "global") and self.tests is not None:
            return quantile_for(self.tests if rule == "rowwise" else np.full(len(z), self.tests.sum()), significance)
        if maxima := {"bootstrap": self.bootstrap, "simulate": self.simulate}.get(kind):
            return simulated(maxima(), significance, scope == "global")
        raise UsageError(f"this method has no threshold {rule!r}")
