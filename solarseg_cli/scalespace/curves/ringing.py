"""Telling the curve's own rises and falls from the ripples that a spline or a deconvolution puts beside a sharp one.

A slope is a weighted sum of the curve's increments. If no weight is negative, a rise of the smooth is a rise of the
curve. A spline's weights have negative side lobes, so the main lobe must be significant by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from solarseg_cli.scalespace.features import withdrawn
from solarseg_cli.scalespace.maps import standardised
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.thresholds import normal_score

# The k-th ripple of a lobe of height 1 is at most 0.4 / (k + 0.3). An ideal low-pass filter gives 0.22, 0.13, 0.09...
RIPPLE, RIPPLE_OFFSET = 0.4, 0.3
FLANKS = 1.5  # our choice: lobes so much higher than those beyond them bound a feature


def _main_lobes(weights: np.ndarray) -> np.ndarray:
    """(cell, node) weights of a slope, without their side lobes."""
    of_increments = -weights.cumsum(axis=1)
    of_increments[:, -1] = 0
    lobes = (of_increments <= 0).cumsum(axis=1, dtype=np.int16)
    main = (lobes == np.take_along_axis(lobes, of_increments.argmax(axis=1)[:, None], 1)) & (of_increments > 0)
    return -np.diff(of_increments * main, axis=1, prepend=0)


@dataclass(frozen=True)
class Nodes:
    """The weight of the points at each node, and their weighted sum with its variance."""

    counts: np.ndarray
    sums: np.ndarray
    variances: np.ndarray

    def confirm(self, z: np.ndarray, weights: np.ndarray, dof: float = np.inf) -> np.ndarray:
        """z, or the score of its main lobe where that is less. ``weights`` take the sums to the cells' slopes."""
        filled = self.counts > 1e-9 * self.counts.max()
        lobes = _main_lobes((weights * self.counts)[:, filled]) / self.counts[filled]
        own = standardised(lobes @ self.sums[filled], np.sqrt(lobes**2 @ self.variances[filled]), np.array(True))
        return np.sign(z) * np.clip(np.sign(z) * normal_score(own, dof), 0, np.abs(z))


def without_ringing(
    found: ScaleSpace,
    nodes: Nodes,
    weights: Callable[[int, np.ndarray], np.ndarray],
    limits: np.ndarray,
    dof: float = np.inf,
    rows: np.ndarray | bool = True,
) -> ScaleSpace:
    """With only the flags whose main lobe passes the row's limit. ``weights`` are those of some cells of a row."""
    z = np.array(found.statistic)
    for row in np.flatnonzero(found.flagged.any(axis=1) & rows).tolist():
        cells = np.flatnonzero(found.flagged[row])
        z[row, cells] = nodes.confirm(z[row, cells], weights(row, cells), dof)
    return withdrawn(replace(found, statistic=z), np.abs(z) <= limits[:, None])


def ripples(estimate: np.ndarray) -> np.ndarray:
    """For one row of a deconvolution, which needs its side lobes: how much of each slope those could explain."""
    sizes, lobe = np.abs(estimate), np.append(0, np.diff(estimate > 0).cumsum())
    heights = np.maximum.reduceat(sizes, np.flatnonzero(np.diff(lobe, prepend=-1)))
    apart = np.abs(np.subtract.outer(*[np.arange(len(heights))] * 2))
    explained, sides = (heights > heights[:, None]) * RIPPLE / (apart + RIPPLE_OFFSET) @ heights, np.pad(heights, 1)
    # A dip between the two flanks of one feature is what a deconvolution is for, though a box would show one too.
    for left in range(len(heights) - 3):
        flank = min(heights[left], heights[left + 3])
        if flank > max(FLANKS * sides[[left, left + 5]].max(), heights[left : left + 4].max() / FLANKS):
            explained[left + 1 : left + 3] = 0
    return np.minimum(explained[lobe], sizes)
