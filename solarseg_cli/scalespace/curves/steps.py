"""The regressogram, after Boysen et al. (2007): the best fit in steps, for each price of a step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import scatter, thresholds
from solarseg_cli.scalespace.correlation import remark
from solarseg_cli.scalespace.curves.partitions import best_steps, highest_price
from solarseg_cli.scalespace.features import Sighting, change_table
from solarseg_cli.scalespace.grids import MAX_SCALES, RESAMPLES, SCALES, make_plan
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.noise import Draw
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of
from solarseg_cli.scalespace.timeseries.cycles import find_cycle
from solarseg_cli.scalespace.timeseries.rednoise import as_series, averaged, beside_steps
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated
from solarseg_cli.scalespace.timeseries.windows import Test

MAX_POINTS = 100_000
SIMULATED_POINTS = 600  # beyond, the critical price grows as log n; measured, it grows 0.9 times as fast


def _critical_price(draw: Draw, weights: np.ndarray, significance: float, resamples: int, seed: int) -> float:
    """Only the highest prices of the simulated noise matter, so most sets take a single fit."""
    random = np.random.default_rng(seed)
    least = float(thresholds.quantile_for(1, significance)) ** 2  # that of one step at a given place
    prices = np.full(resamples, least)
    for run in range(resamples):
        prices[run] = highest_price(draw(random, 1)[0], weights, least)
        if prices[run] > least:
            least = float(thresholds.upper_quantile(prices, significance))
    return least


def _white_price(points: int, dof: float, significance: float, resamples: int, seed: int) -> float:
    """For independent noise whose variance has so many degrees of freedom."""
    size = min(points, SIMULATED_POINTS)
    settings = significance, resamples, seed

    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        return random.standard_normal((count, size))

    price = once(("regressogram", size, *settings), lambda: _critical_price(draw, np.ones(size), *settings))
    price += math.log(points / size)
    return float(price if math.isinf(dof) else dof * math.expm1(price / (dof - 0.5)))


def _red_price(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, significance: float, resamples: int | None, seed: int
) -> tuple[float, dict[str, Any]]:
    """For correlated noise; and what is known of that."""
    noise = beside_steps(series := averaged(as_series(x, y), 0), 4)  # the slowest swings pay the highest prices

    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        return np.array([np.interp(x, series.x, one[series.slots]) for one in noise.draw(random, count)])

    count = Test(significance, resamples=resamples).count(len(x))
    return _critical_price(draw, weights, significance, count, seed), noise.info


def regressogram(
    x: ArrayLike,
    y: ArrayLike,
    *,
    penalties: Sequence[float] | None = None,
    noise: str | None = None,
    error: ArrayLike | None = None,
    grid: tuple[float, float, int] | None = None,
    significance: float = 0.05,
    resamples: int | None = None,
    seed: int = 0,
) -> ScaleSpace:
    """Piecewise constant fits, with ``penalties`` for each step in units of the noise's variance.

    Steps are flagged in the rows whose penalty noise alone would not pay. The table ``steps`` lists those of all rows.
    """
    x, y, *errors = scatter.ordered(x, y, error, most=MAX_POINTS)
    cycle = find_cycle(x, y).unless_abrupt()
    y = cycle.taken_from(x, y)
    variances, name = scatter.point_variances(x, y, noise, *errors)
    places = (plan := make_plan(x, grid=grid, significance=significance)).grid
    distinct, first = np.unique(x, return_index=True)
    centred = y - y.mean()
    precisions = 1 / np.maximum(variances, 1e-12 * centred @ centred)  # costs keep digits to compare
    weights = np.add.reduceat(precisions, first)
    means = np.add.reduceat(precisions * centred, first) / weights
    if not (noise or errors) and is_correlated(x, y):
        critical, info = _red_price(distinct, means, weights, significance, resamples, seed)
        info["remarks"] = [remark(name)]
    else:
        dof, info = scatter.freedom(len(x), name), {"noise": name}
        critical = _white_price(len(distinct), dof, significance, resamples or RESAMPLES, seed)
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
                sightings.append(Sighting(str(np.sign(size)), row, *span, place, math.sqrt(price), size))
    return ScaleSpace(
        "regressogram",
        (np.sign(estimate) * (prices >= critical)[:, None]).astype(np.int8),
        Axis("penalty", prices, log=True),
        (Axis("x", places),),
        smooth=smooth,
        estimate=estimate,
        legend=legend_of("step up", "step down"),
        features=change_table(sightings, "jump", places, prices),
        info={
            "points": len(x),
            **info,
            **plan.info,
            "significance": significance,
            "critical_penalty": critical,
            "seed": seed,
        }
        | cycle.info(removed=True),
        tables=shown(x, y) | {"steps": dict(zip(("penalty", "position", "size"), np.hstack(steps), strict=True))},
    )
