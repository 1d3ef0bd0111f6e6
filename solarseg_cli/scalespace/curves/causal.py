"""Causal SiZer, after Skrøvseth et al. (2012): no column depends on data that came after it."""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import running
from solarseg_cli.scalespace.correlation import is_open, remark
from solarseg_cli.scalespace.features import COLUMNS, feature_table, find_features
from solarseg_cli.scalespace.grids import LOCATIONS, MAX_LOCATIONS, Options, Plan, make_plan
from solarseg_cli.scalespace.maps import shown, standardised
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace, legend_of, signs
from solarseg_cli.scalespace.timeseries.watching import LEAST_DOF
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated
from solarseg_cli.threads import spans

HALF_WIDTH = math.sqrt(7)  # of the biweight kernel, in its standard deviations
FIRST_POINTS = 20  # their mean spacing is the default step
STEPS = np.geomspace(2, 32, 9)  # the default bandwidths; for events, four times these
PAST_POINTS = 100  # the least that the noise is pooled over, once there are so many
MAX_WEIGHTS = 1_000_000_000


def _plan(x: np.ndarray, events: bool, options: Options) -> Plan:
    """The default grid and bandwidths come from the first points alone."""
    first = np.unique(x)[: FIRST_POINTS + 1]
    step = (first[-1] - first[0]) / (len(first) - 1)
    if not (grid := options.get("grid")):
        steps = max(math.floor((x[-1] - x[0]) / step + 1e-9), 2)
        if steps >= MAX_LOCATIONS:
            raise BadInputError(f"at the spacing of its first points this is {steps:,} columns; give a coarser grid")
        grid = x[0], x[0] + steps * step, steps + 1
    widths = options.get("bandwidths")
    usual = STEPS * max((grid[1] - grid[0]) / max(grid[2] - 1, 1), step) * (4 if events else 1)
    return make_plan(x, **(options | Options(grid=grid, bandwidths=usual if widths is None else widths)))


def _event_cells(u: np.ndarray, kernel: np.ndarray, half: float) -> list[np.ndarray]:
    slopes = 15 / 4 * u * np.sqrt(kernel) / half**2
    return [15 / 16 * kernel.sum(axis=1) / half, slopes.sum(axis=1), (slopes**2).sum(axis=1)]


def _pair_cells(
    u: np.ndarray, kernel: np.ndarray, half: float, y: np.ndarray, squares: np.ndarray, past: np.ndarray
) -> list[np.ndarray]:
    total = kernel.sum(axis=1)
    centre, rise = (kernel * u).sum(axis=1) / total, y - y[:, :1]
    levers = kernel * (u - centre[:, None])
    spread = (levers * u).sum(axis=1)
    weights = levers / np.where(spread > 1e-9 * total, spread * half, np.nan)[:, None]
    slope, level = (weights * rise).sum(axis=1), y[:, 0] + (kernel * rise).sum(axis=1) / total
    # The window's own residuals hold the level when the noise has only just grown.
    residuals = y - level[:, None] - (slope * half)[:, None] * (u - centre[:, None])
    own = (weights**2 * (squares + residuals**2 * (1 + 2 / total[:, None]))).sum(axis=1) / 2
    variance = np.maximum(past * (weights**2).sum(axis=1), own)
    return [level - slope * half * centre, slope, variance]


def _row(x: np.ndarray, y: np.ndarray | None, squares: np.ndarray, grid: np.ndarray, width: float) -> np.ndarray:
    """The level, slope, variance, degrees of freedom and effective size of each column's window."""
    half, cells = HALF_WIDTH * width, np.full((5, len(grid)), np.nan)
    first, stop = np.searchsorted(x, grid - 2 * half), np.searchsorted(x, grid)
    longest = max(int((stop - first).max()), 1)
    if longest * len(grid) > MAX_WEIGHTS:
        raise checks.LengthError(
            "the bandwidth {} is too wide for so many columns and points; use a coarser grid", width
        )
    counted = np.minimum(np.maximum(stop - first, PAST_POINTS), np.maximum(stop - 2, 1))
    totals = running(squares)
    past, cells[3] = (totals[stop] - totals[np.maximum(stop - counted, 0)]) / counted, np.maximum(counted / 2, 1)
    for part in spans(len(grid), (1 << 16) // longest):
        points = first[part, None] + np.arange(longest)
        inside, points = points < stop[part, None], np.minimum(points, len(x) - 1)
        u = np.where(inside, (x[points] - grid[part, None]) / half + 1, 1)
        kernel = (1 - u * u) ** 2
        with np.errstate(invalid="ignore", divide="ignore"):
            if y is None:
                cells[:3, part] = _event_cells(u, kernel, half)
            else:
                cells[:3, part] = _pair_cells(u, kernel, half, y[points], squares[points], past[part])
        cells[4, part] = kernel.sum(axis=1)
    cells[:3, grid - 2 * half < x[0]] = np.nan
    return cells


def _past_slopes(slopes: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The mean square of each row's slopes up to half a window ago, and its degrees of freedom in a random walk."""
    halves = np.ceil(HALF_WIDTH * plan.bandwidths[:, None] / plan.step).astype(int)
    before = np.maximum(np.arange(slopes.shape[1]) - halves, 0)
    total, count = (
        np.take_along_axis(running(one), before, 1) for one in (np.nan_to_num(slopes) ** 2, ~np.isnan(slopes))
    )
    return total / np.maximum(count, 1), count / halves


def _limits(plan: Plan, horizon: int | None) -> np.ndarray:
    """With no horizon, ever less of the significance is spent on each column, so that it lasts for ever."""
    columns = horizon or (LOCATIONS + np.arange(len(plan.grid))) ** 2 / LOCATIONS
    usual = max(horizon or LOCATIONS, 3)
    per_column = thresholds.gaussian_tests(plan.step, plan.bandwidths, usual, 1)[:, None] / usual
    checks.one_of("threshold", plan.threshold, ("global", "rowwise", "pointwise"))
    tests = {"global": per_column.sum() * columns, "rowwise": per_column * columns, "pointwise": 1.0}[plan.threshold]
    return thresholds.quantile_for(tests * np.ones((len(plan.bandwidths), len(plan.grid))), plan.significance)


def _with_first_alarm(found: ScaleSpace) -> ScaleSpace:
    """The change lies in the window of each row's first flag, for as long as those windows agree."""
    rows = np.flatnonzero(found.flagged.any(axis=1))
    if not len(rows):
        return found
    times = found.location[found.flagged[rows].argmax(axis=1)]
    order, widths = np.argsort(times, kind="stable"), found.scale.values[rows]
    starts = np.maximum.accumulate((times - 2 * HALF_WIDTH * widths)[order])
    alarm, agreeing = times.min(), starts < times.min()
    used = widths[order][agreeing]
    first = ("first alarm", alarm, starts[agreeing][-1], alarm, used.min(), used.max(), found.features["strength"][0])
    return replace(found, features=feature_table([first, *zip(*(found.features[key] for key in COLUMNS), strict=True)]))


def causal(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    horizon: int | None = None,
    noise: str | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where y, or the rate of the events at times x, has just been rising or falling.

    The significance holds for each ``horizon`` columns; by default, for the whole series however long it grows.
    The array ``limit`` is the threshold of each cell.
    """
    if y is None:
        x, squares = np.sort(checks.complete(x)[0]), None
    else:
        x, y = scatter.ordered(x, y)
        squares = np.concatenate([[0, 0], scatter.pseudo_residuals(x, y) ** 2]) + (1e-13 * y) ** 2
    plan = _plan(x, y is None, options)
    rows = [_row(x, y, np.zeros(len(x)) if squares is None else squares, plan.grid, one) for one in plan.bandwidths]
    smooth, estimate, variance, dof, ess = np.array(rows).swapaxes(0, 1)
    usable, limits = np.isfinite(estimate) & (ess >= MIN_ESS), _limits(plan, horizon)
    info: dict[str, Any] = {"noise": "poisson", "smooth_of": "rate"} if y is None else {"noise": "local"}
    if is_open(noise) and y is not None and is_correlated(x, y):
        past, dof = _past_slopes(np.where(usable, estimate, np.nan), plan)
        usable, variance = usable & (dof >= LEAST_DOF), np.fmax(variance, past)
        dof, info = np.maximum(dof, 1), {"noise": "past slopes", "remarks": [remark("independent")]}
    sd = np.sqrt(variance)
    z = thresholds.normal_score(standardised(estimate, sd, usable), np.inf if y is None else dof)
    settings = {"threshold": plan.threshold, "significance": plan.significance, "horizon": horizon}
    found = ScaleSpace(
        "causal",
        signs(z, limits, usable),
        Axis("bandwidth", plan.bandwidths, log=True),
        (Axis("x", plan.grid),),
        smooth=smooth,
        estimate=estimate,
        sd=sd,
        statistic=np.where(usable, z, np.nan),
        ess=ess,
        legend=legend_of("rising", "falling"),
        info={"points": len(x), **info, **settings},
        arrays={"limit": limits},
        tables=shown(x, y),
    )
    return _with_first_alarm(find_features(found))
