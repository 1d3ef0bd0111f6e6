"""Linear binning: after one pass over the points, the cost of a map does not depend on their number."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace.grids import MAX_CELLS, Plan
from solarseg_cli.threads import spans

CHUNK_POINTS = 1 << 15  # temporaries stay in the cache
REACH = 6  # bandwidths, beyond which the Gaussian is under 2e-8
STEEP = 0.1  # our choice: a trend that climbs this many residual deviations in a bin is binned along its line


def running(values: np.ndarray) -> np.ndarray:
    """Sums of the first 0, 1, ... n values."""
    sums = np.empty((*values.shape[:-1], values.shape[-1] + 1))
    sums[..., 0] = 0
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


@dataclass(frozen=True)
class Lattice:
    """Evenly spaced nodes. ``window`` picks the map's locations out of them."""

    start: float
    step: float
    size: int
    window: slice

    @property
    def nodes(self) -> np.ndarray:
        return self.start + self.step * np.arange(self.size)

    def place(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's lower node, and the shares of it and the next. Both are zero for a point off the lattice."""
        at = (x - self.start) / self.step
        lower = np.clip(at, 0, self.size - 2).astype(np.intp)
        inside = np.abs(at - lower - 0.5) < 0.501
        upper_share = np.clip(at - lower, 0, 1) * inside
        return lower, inside - upper_share, upper_share

    def matrix(self, x: np.ndarray) -> Any:
        """The sparse (node, point) matrix of shares."""
        from scipy.sparse import csr_array

        lower, below, above = self.place(x)
        places = np.concatenate([lower, lower + 1]), np.tile(np.arange(len(x)), 2)
        return csr_array((np.concatenate([below, above]), places), shape=(self.size, len(x)))

    def moments(
        self, x: np.ndarray, y: np.ndarray | None = None, top: int = 2, offset: float = 0, slope: float = 0
    ) -> np.ndarray:
        """Sums of the powers 0 to ``top`` of y - offset at each node, to which a point moves along ``slope``."""
        totals = np.zeros((1 if y is None else top + 1, self.size))
        for part in spans(len(x), max(CHUNK_POINTS, self.size)):
            lower, below, above = self.place(x[part])
            for shift, terms, distance in ((0, below, -above), (1, above, below)):
                values = None if y is None else y[part] - offset + slope * self.step * distance
                for power, total in enumerate(totals):
                    terms = terms * values if power else terms
                    total[shift:] += np.bincount(lower, terms, self.size - shift)
        return totals


def lattice_for(x: np.ndarray, plan: Plan) -> Lattice:
    """The grid, continued over any data within reach beyond its ends, and subdivided for narrow bandwidths."""
    stride = math.ceil(min(plan.step / plan.bandwidths[0], MAX_CELLS) - 1e-6) or 1
    step, reach = plan.step / stride, REACH * plan.bandwidths[-1]
    beyond = plan.grid[0] - x.min(), x.max() - plan.grid[-1]
    before, after = (max(math.ceil(min(distance, reach) / step - 1e-4), 0) for distance in beyond)
    last = before + (len(plan.grid) - 1) * stride
    if (last + after) * len(plan.bandwidths) > MAX_CELLS:
        raise UsageError("the bandwidths and the grid span too many scales at once; narrow the range of bandwidths")
    return Lattice(plan.grid[0] - before * step, step, last + after + 1, slice(before, last + 1, stride))


@dataclass(frozen=True)
class Binned:
    """Pairs, and at each node their count and the sums of y - offset and of its square."""

    x: np.ndarray
    y: np.ndarray
    lattice: Lattice
    counts: np.ndarray
    sums: np.ndarray
    squares: np.ndarray
    offset: float

    @property
    def rounding(self) -> float:
        """The variance of a point below which its residual is rounding error."""
        return float(1e-15 * self.squares.sum() / self.counts.sum() + (1e-14 * self.offset) ** 2 + 1e-300)

    def residual_squares(self, fitted: np.ndarray) -> np.ndarray:
        """About fitted values at the nodes, which are less the offset."""
        return np.maximum(self.squares - fitted * (2 * self.sums - fitted * self.counts), 0)


def _steep_slope(x: np.ndarray, y: np.ndarray, offset: float, step: float) -> float:
    """Moving a point to its node along a steep trend, not level, adds no scatter: a line keeps its exact slope."""
    centre, products = x.mean(), np.zeros(3)
    for part in spans(len(x), CHUNK_POINTS):
        u, v = (x[part] - centre) / step, y[part] - offset
        products += u @ u, u @ v, v @ v
    climb = products[1] / products[0]
    return float(climb / step) if climb**2 * len(x) > STEEP**2 * (products[2] - climb * products[1]) else 0.0


def bin_pairs(x: np.ndarray, y: np.ndarray, plan: Plan) -> Binned:
    lattice, offset = lattice_for(x, plan), float(y.mean())
    counts, sums, squares = lattice.moments(x, y, 2, offset, _steep_slope(x, y, offset, lattice.step))
    if not counts.any():
        raise BadInputError("there are no data within reach of the grid")
    return Binned(x, y, lattice, counts, sums, squares, offset)
