"""The exact best fit in constant pieces, for a price on each step."""

import math

import numpy as np

from solarseg_cli.jit import kernel
from solarseg_cli.scalespace.binning import running


@kernel
def _last_breaks(sizes: np.ndarray, sums: np.ndarray, price: float) -> np.ndarray:
    """For each length, where the last piece of the best fit starts. The arguments are cumulative sums from 0.

    Only starts that are best for some level of that piece are kept (Maidstone et al. 2017), so the time is n log n.
    """
    count = len(sizes)
    cost, starts = np.zeros(count), np.zeros(count, np.int64)
    lows, owners, pieces = np.empty((2, 2 * count + 3)), np.zeros((2, 2 * count + 3), np.int64), 1
    lows[0, 0], lows[0, 1] = -np.inf, np.inf
    for end in range(1, count):
        old, new, best, made = (end - 1) % 2, end % 2, np.inf, 0
        for start in owners[old, :pieces]:
            own = cost[start] - (sums[end] - sums[start]) ** 2 / (sizes[end] - sizes[start])
            if own < best:
                best, starts[end] = own, start
        cost[end] = best + price
        for piece in range(pieces):
            start, low, high = owners[old, piece], lows[old, piece], lows[old, piece + 1]
            size = sizes[end] - sizes[start]
            mean = (sums[end] - sums[start]) / size
            reach = math.sqrt(max((cost[end] - cost[start]) / size + mean * mean, 0.0))
            left, right = min(max(mean - reach, low), high), max(min(mean + reach, high), low)
            for begin, stop, owner in ((low, left, end), (left, right, start), (right, high, end)):
                if begin < stop and (made == 0 or owners[new, made - 1] != owner):
                    lows[new, made], owners[new, made] = begin, owner
                    made += 1
        lows[new, made], pieces = np.inf, made
    return starts


@kernel
def _highest_price(sizes: np.ndarray, sums: np.ndarray, price: float) -> float:
    while True:
        starts, end, steps, saved = _last_breaks(sizes, sums, price * (1 + 1e-9)), len(sizes) - 1, -1, 0.0
        while end:
            saved += (sums[end] - sums[starts[end]]) ** 2 / (sizes[end] - sizes[starts[end]])
            end, steps = starts[end], steps + 1
        if steps == 0 or saved / steps <= price:
            return price
        price = saved / steps


def _totals(y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return running(np.array([weights, weights * (y - weights @ y / weights.sum())]))


def best_steps(y: np.ndarray, weights: np.ndarray, price: float) -> tuple[np.ndarray, np.ndarray]:
    """The first point and the level of each piece."""
    sizes, sums = _totals(y, weights)
    starts, cuts = _last_breaks(sizes, sums, float(price)), [len(y)]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    edges = np.array(cuts[::-1])
    return edges[:-1], np.average(y, weights=weights) + np.diff(sums[edges]) / np.diff(sizes[edges])


def highest_price(y: np.ndarray, weights: np.ndarray, least: float) -> float:
    """The largest at which there is still a step, or ``least`` if that is larger."""
    sizes, sums = _totals(y, weights)
    return _highest_price(sizes, sums, float(least))
