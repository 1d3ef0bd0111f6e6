"""Thresholds for the statistics of a smooth random field."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.images import gaps
from solarseg_cli.scalespace.images.scene import Scene

BY_FORMULA, SIMULATED = ("field", "field-row", "blocks", "pointwise"), ("simulate-global", "simulate-row")
RESAMPLES = 200


@dataclass(frozen=True)
class Law:
    """Of a statistic under the null: its tail, and its excursions above a level in each area of 2 pi h²."""

    tail: Callable[[float], float]
    excursions: Callable[[float], float]


def _normal_tail(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def _curvature_tail(t: float) -> float:
    """The larger absolute eigenvalue is |N(0, 2)| plus a Rayleigh variable."""
    between = 1 - _normal_tail(t / math.sqrt(6)) - _normal_tail(2 * t / math.sqrt(6))
    return 2 * _normal_tail(t / math.sqrt(2)) + 2 / math.sqrt(3) * math.exp(-t * t / 6) * between


# Each is held at its maximum towards zero, where it would fall.
LEVEL = Law(
    lambda z: 2 * _normal_tail(z), lambda z: max(z, 1) * math.exp(-(max(z, 1) ** 2) / 2) / math.sqrt(2 * math.pi)
)
GRADIENT = Law(lambda g: math.exp(-g / 2), lambda g: math.sqrt(3) / 2 * (max(g, 3) - 1) * math.exp(-max(g, 3) / 2))
CURVATURE = Law(
    _curvature_tail, lambda t: math.sqrt(5 / 3) * (max(t, 3) ** 2 / 3 - 1) * math.exp(-(max(t, 3) ** 2) / 6)
)


def where_falls_to(function: Callable[[float], float], value: float) -> float:
    """By bisection, which takes less time than importing scipy.optimize."""
    low, high = 0.0, 2048.0
    for _ in range(48):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) > value else (low, middle)
    return high


def field(law: Law, blocks: np.ndarray, significance: float) -> float:
    """One threshold for regions of so many blocks. The terms for a square's sides and corner keep small ones right."""
    area, sides, corners = float(blocks.sum()), float(np.sqrt(blocks).sum()), max(int((blocks > 0).sum()), 1)

    def expected(level: float) -> float:
        density, tail = law.excursions(level), law.tail(level)
        return area * density + 2 * sides * math.sqrt(density * tail) + corners * tail

    return where_falls_to(expected, -math.log1p(-significance))


def tested_area(scene: Scene, width: float) -> float:
    """In pixels. A ragged mask counts by the squares of one width that it touches, for the sake of its long edge."""
    edge = max(math.ceil(gaps.REACH * width - 0.5), 0)
    if min(scene.shape) <= 2 * edge:
        return 0.0
    inner = np.s_[edge : scene.shape[0] - edge, edge : scene.shape[1] - edge]
    whole = (scene.shape[0] - 2 * edge) * (scene.shape[1] - 2 * edge)
    if scene.shown is None:
        return whole
    side, touched = max(int(width), 1), scene.shown[inner]
    if side > 1:
        rows = np.array([touched[start : start + side].any(axis=0) for start in range(0, len(touched), side)])
        touched = np.logical_or.reduceat(rows, np.arange(0, rows.shape[1], side), axis=1)
    return min(int(np.count_nonzero(touched)) * side**2, whole)


def for_rows(
    laws: list[Law],
    blocks: np.ndarray,
    rule: str,
    significance: float,
    simulate: Callable[[], np.ndarray] | None = None,
) -> list[np.ndarray]:
    """For each statistic, a threshold per row. ``simulate`` gives the null maxima as (statistic, draw, row).

    The rules for a whole map share the significance among the statistics; the others give each all of it.
    """
    checks.one_of("threshold", rule, BY_FORMULA + SIMULATED * bool(simulate))
    checks.share("significance", significance)
    whole = rule in ("field", "simulate-global")
    share = significance / len(laws) if whole else significance
    if simulate and rule in SIMULATED:
        return [thresholds.simulated(maxima, share, whole) for maxima in simulate()]
    if rule == "field":
        return [np.full(len(blocks), field(law, blocks, share)) for law in laws]
    if rule == "field-row":
        return [np.array([field(law, row, share) for row in blocks[:, None]]) for law in laws]
    tests = np.maximum(blocks, 1) if rule == "blocks" else np.ones(len(blocks))
    levels = -np.expm1(math.log1p(-share) / tests)
    return [np.array([where_falls_to(law.tail, level) for level in levels]) for law in laws]
