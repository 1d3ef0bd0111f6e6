"""Engine G for points: linear binning in up to four dimensions, and sums of Gaussian derivatives over the bins."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.threads import spans

CHUNK_POINTS = 1 << 17
DRAWN_POINTS = 5000  # that a product keeps for its figure
STRAY_SHARE, STRAY_RANGES = 0.01, 3  # our choices: beyond the middle 98 % by three times its range, or 16 normal sd


def complete_rows(points: ArrayLike, *others: ArrayLike, least: int = checks.MIN_POINTS) -> list[np.ndarray]:
    """(point, coordinate) as floats, and any further columns, without the rows that lack a value."""
    array = checks.numbers("the points", points)
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not array.size:
        raise BadInputError(f"the points must be rows of coordinates, not of shape {array.shape}")
    kept = checks.complete(np.arange(len(array)), array, *others, least=least)[1:]
    if (flat := np.ptp(kept[0], axis=0) == 0).any():
        raise BadInputError(f"coordinate {flat.argmax() + 1} is constant")
    return kept


def strays(points: np.ndarray) -> np.ndarray:
    """The rows so far from the rest, as a 9999 for a missing value is, that a grid or a unit must not count them."""
    some = np.sort(points[:: math.ceil(len(points) / CHUNK_POINTS)], axis=0)
    outer = math.ceil(STRAY_SHARE * len(some))
    if len(some) < checks.MIN_POINTS:
        return np.zeros(len(points), bool)
    low, high = some[outer], some[-1 - outer]
    reach = np.where(high > low, STRAY_RANGES * (high - low), np.inf)
    return ((points < low - reach) | (points > high + reach)).any(axis=1)


def without_strays(points: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """With a remark, if there are any."""
    if not (count := int((far := strays(points)).sum())):
        return points, []
    return points[~far], [f"left out: {count:,} point{'s' * (count > 1)} far from all the rest"]


def distances_to(points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From queries to their squared distances as (query, point), which rounding can leave just below zero.

    It is one product, in double precision because the two may lie far from the origin.
    """
    right = np.vstack([-2 * points.T, (points**2).sum(axis=1), np.ones(len(points))])

    def squared(queries: np.ndarray) -> np.ndarray:
        left = np.ones((len(queries), len(right)))
        left[:, :-2], left[:, -1] = queries, np.einsum("qd,qd->q", queries, queries)
        return (left @ right).astype(np.float32)

    return squared


def column_names(names: Sequence[str] | None, points: ArrayLike) -> list[str]:
    """Those given, or a DataFrame's own, or x1, x2..."""
    count = math.prod(np.shape(points)[1:])
    own = getattr(points, "columns", [f"x{k + 1}" for k in range(count)]) if names is None else names
    if len(own) != count:
        raise UsageError(f"there are {len(own)} names for {count} columns")
    return list(map(str, own))


def binned(points: np.ndarray, nodes: Sequence[np.ndarray]) -> np.ndarray:
    """Each point shared among the nodes round it. One within half a step of the grid goes to its edge."""
    shape = np.array([len(axis) for axis in nodes])
    start, step = np.array([[axis[0], axis[1] - axis[0]] for axis in nodes]).T
    strides, counts = np.append(np.cumprod(shape[:0:-1])[::-1], 1), np.zeros(math.prod(shape))
    for part in spans(len(points), max(CHUNK_POINTS, len(counts))):
        at = (points[part] - start) / step
        at = np.clip(at[((at >= -0.5) & (at <= shape - 0.5)).all(axis=1)], 0, shape - 1)
        lower = np.minimum(at.astype(np.intp), shape - 2)
        first, shares = lower @ strides, np.ascontiguousarray((at - lower).T)
        for corner in itertools.product((0, 1), repeat=len(shape)):
            weights = math.prod(share if upper else 1 - share for share, upper in zip(shares, corner, strict=True))
            counts += np.bincount(first + strides @ corner, weights, len(counts))
    return counts.reshape(shape)


def toeplitz(taps: np.ndarray) -> np.ndarray:
    """Convolution along an axis of n nodes, from a kernel at the 2n - 1 lags."""
    nodes = np.arange(len(taps) // 2 + 1)
    return np.where(np.abs(taps) < 1e-100, 0, taps)[nodes[:, None] - nodes + len(taps) // 2]


def convolved(counts: np.ndarray, taps: Sequence[np.ndarray]) -> np.ndarray:
    """With one kernel for each axis. Each product moves the first axis to the end."""
    for kernel in taps:
        counts = (counts.reshape(len(counts), -1).T @ toeplitz(kernel).T).reshape(*counts.shape[1:], -1)
    return counts
