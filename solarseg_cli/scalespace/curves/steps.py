"""The regressogram, after Boysen et al. (2007): the best fit in steps, for each price of a step."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.jit import kernel
from solarseg_cli.scalespace import scatter, thresholds
from solarseg_cli.scalespace.features import Sighting, chain_table, link
from solarseg_cli.scalespace.grids import MAX_SCALES, SCALES, make_plan
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of
from solarseg_cli.scalespace.timeseries.windows import running

MAX_POINTS = 100_000
SIMULATED_POINTS = 600  # beyond, the critical price grows as log n; measured, it grows 0.9 times as fast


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


def _critical_price(points: int, significance: float, resamples: int, seed: int) -> float:
    """Only the highest prices of the simulated noise matter, so most sets take a single fit."""
    random, ones = np.random.default_rng(seed), np.ones(points)
    least = float(thresholds.quantile_for(1, significance)) ** 2  # that of one step at a given place
    prices = np.full(resamples, least)
    for run in range(resamples):
        prices[run] = highest_price(random.standard_normal(points), ones, least)
        if prices[run] > least:
            least = float(thresholds.upper_quantile(prices, significance))
    return least


def regressogram(
    x: ArrayLike,
    y: ArrayLike,
    *,
    penalties: Sequence[float] | None = None,
    noise: str | None = None,
    error: ArrayLike | None = None,
    grid: tuple[float, float, int] | None = None,
    significance: float = 0.05,
    resamples: int = 1000,
    seed: int = 0,
) -> ScaleSpace:
    """Piecewise constant fits, with ``penalties`` for each step in units of the noise's variance.

    Steps are flagged in the rows whose penalty noise alone would not pay. The table ``steps`` lists those of all rows.
    """
    x, y, *errors = scatter.ordered(x, y, error)
    if len(x) > MAX_POINTS:
        raise BadInputError(f"{len(x):,} points; this method takes {MAX_POINTS:,}")
    variances, noise = scatter.point_variances(x, y, noise, *errors)
    places = make_plan(x, grid=grid, significance=significance).grid
    distinct, first = np.unique(x, return_index=True)
    centred = y - y.mean()
    precisions = 1 / np.maximum(variances, 1e-12 * centred @ centred)  # costs keep digits to compare
    weights = np.add.reduceat(precisions, first)
    means = np.add.reduceat(precisions * centred, first) / weights
    simulated, dof = min(len(distinct), SIMULATED_POINTS), scatter.freedom(len(x), noise)
    settings = simulated, significance, resamples, seed
    critical = once(("regressogram", *settings), lambda: _critical_price(*settings)) + math.log(
        len(distinct) / simulated
    )
    critical = critical if math.isinf(dof) else dof * math.expm1(critical / (dof - 0.5))
    if penalties is None:
        top = max(highest_price(means, weights, critical), 4 * critical)
        prices = np.append(np.geomspace(2, critical, 6)[:-1], np.geomspace(critical, 1.2 * top, SCALES - 5))
    prices = np.unique(prices if penalties is None else np.asarray(penalties, float))
    if not (prices[0] > 0 and len(prices) <= MAX_SCALES):
        raise UsageError(f"the penalties must be 1 to {MAX_SCALES} positive numbers")
    smooth, estimate = np.empty((2, len(prices), len(places)))
    steps, sightings, cell = [], [], places[1] - places[0]
    for row, price in enumerate(prices):
        starts, levels = best_steps(means, weights, price)
        at, sizes = (distinct[starts[1:]] + distinct[starts[1:] - 1]) / 2, np.diff(levels)
        smooth[row] = y.mean() + levels[np.searchsorted(at, places)]
        estimate[row] = np.histogram(at, np.append(places, places[-1] + cell) - cell / 2, weights=sizes)[0]
        steps.append([np.full(len(at), price), at, sizes])
        for place, size in zip((at - places[0]) / cell, sizes, strict=True):
            if price >= critical and 0 <= place <= len(places) - 1:
                span = max(round(place) - 3, 0), min(round(place) + 3, len(places) - 1)
                sightings.append((Sighting(f"{np.sign(size)}", row, *span, place, math.sqrt(price)), size))
    size_of = {id(one): size for one, size in sightings}
    chains = sorted(link(one for one, _ in sightings), key=lambda chain: chain[len(chain) // 5].at)
    jumps = {
        "kind": np.full(len(chains), "jump"),
        "size": np.array([size_of[id(c[len(c) // 5])] for c in chains], float),
    }
    return ScaleSpace(
        "regressogram",
        (np.sign(estimate) * (prices >= critical)[:, None]).astype(np.int8),
        Axis("penalty", prices, log=True),
        (Axis("x", places),),
        smooth=smooth,
        estimate=estimate,
        legend=legend_of("step up", "step down"),
        features=chain_table(chains, places, prices) | jumps,
        info={
            "points": len(x),
            "noise": noise,
            "significance": significance,
            "critical_penalty": critical,
            "seed": seed,
        },
        tables=shown(x, y) | {"steps": dict(zip(("penalty", "position", "size"), np.hstack(steps), strict=True))},
    )
