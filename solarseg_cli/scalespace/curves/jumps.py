"""Steps, told from ramps by how their slopes fall with the bandwidth (after Kim and Marron 2006)."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import scatter
from solarseg_cli.scalespace.correlation import remark
from solarseg_cli.scalespace.features import feature_table
from solarseg_cli.scalespace.grids import MAX_LOCATIONS, SCALES, Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import polynomial_map
from solarseg_cli.scalespace.noise import NoiseModel, Spread, independent
from solarseg_cli.scalespace.result import Axis, Columns, ScaleSpace
from solarseg_cli.scalespace.timeseries.cycles import find_cycle
from solarseg_cli.scalespace.timeseries.rednoise import as_series, averaged, beside_steps
from solarseg_cli.scalespace.timeseries.variances import Correlated
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated

FUNNEL_SPACINGS = np.geomspace(2, 8, 5)
NO_FUNNEL = "there are significant slopes, but none is certainly a step; regressogram finds smaller steps"
FUNNEL_EXPONENT = -0.7  # of the steepest slope against the bandwidth: -1 for a step, 0 for a ramp
SWING_SPACINGS = 24  # three of the widest: a slower wave makes no funnel
ABRUPT_SHARE, ABRUPT_SDS = 0.9, 1.5  # our choices: of its size, less so much noise, a step takes two spacings


def _known(variances: np.ndarray, name: str) -> NoiseModel:
    def model(fit: LocalPolynomial) -> Spread:
        spread = independent(fit, fit.data.lattice.moments(fit.data.x, variances + fit.data.rounding, 1)[1], name)
        return replace(spread, dof=scatter.freedom(len(variances), name))

    return model


def summits(heights: np.ndarray, flagged: np.ndarray) -> list[tuple[int, int, int]]:
    """The first, highest and last cell of each flagged stretch."""
    cuts = np.flatnonzero(np.diff(flagged, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(first, first + int(heights[first:stop].argmax()), stop - 1) for first, stop in cuts]


def _is_abrupt(levels: np.ndarray, at: int, size: float, sd: float) -> bool:
    """Whether the points themselves make the step, with at most one on the way. The flank of a tall bump does not."""
    near = np.sign(size) * levels[max(at - 3, 0) : at + 4]
    return bool((near[2:] - near[:-2]).max() > ABRUPT_SHARE * abs(size) - ABRUPT_SDS * math.sqrt(2) * sd)


def _is_swing(levels: np.ndarray, at: int, sign: int, opposite: np.ndarray) -> bool:
    """Whether this is one slope of a wave: it lies between ``opposite`` ones, and the points climb it by degrees."""
    sides = opposite[max(at - SWING_SPACINGS, 0) : at], opposite[at + 1 : at + 1 + SWING_SPACINGS]
    if not (any(side.any() for side in sides) and all(side.any() or len(side) < SWING_SPACINGS for side in sides)):
        return False
    near = sign * levels[np.clip(np.arange(at - 6, at + 7), 0, len(levels) - 1)]
    return bool((near[5:10] - near[3:8]).max() < ABRUPT_SHARE * (near[-4:].mean() - near[:4].mean()))


def _funnels(fine: ScaleSpace, levels: np.ndarray, sds: np.ndarray) -> Columns:
    """Slopes that are significant in every row, and fall with the bandwidth as those of a step do.

    ``levels`` are the data at the map's locations, and ``sds`` their noise.
    """
    estimate, statistic = np.asarray(fine.estimate), np.asarray(fine.statistic)
    widths, places, rows = fine.scale.values, fine.location, []
    for sign in (1, -1):
        slopes, flagged = sign * estimate, fine.classes == sign
        opposite = (fine.classes == -sign).any(axis=0)
        for first, at, last in summits(slopes[0], flagged[0]):
            near = slice(max(at - 2, 0), at + 3)
            if flagged[:, at].all():
                steepest = np.nanmax(slopes[:, near], axis=1)
                size = sign * math.sqrt(2 * math.pi) * np.mean(widths * steepest)
                exponent = np.polyfit(np.log(widths), np.log(steepest), 1)[0]
                abrupt = _is_abrupt(levels, at, size, sds[at]) and not _is_swing(levels, at, sign, opposite)
                if exponent < FUNNEL_EXPONENT and abrupt:
                    strength = np.abs(statistic[:, at]).max()
                    rows.append((("jump", *places[[at, first, last]], widths[0], widths[-1], strength), size))
    rows.sort(key=lambda row: row[0][1])
    return feature_table(row for row, _ in rows) | {"size": np.array([size for _, size in rows], float)}


def jump(
    x: ArrayLike, y: ArrayLike, *, noise: str | None = None, error: ArrayLike | None = None, **options: Unpack[Options]
) -> ScaleSpace:
    """The slope map on a linear axis of bandwidths, where a step makes a funnel. The features are the steps alone."""
    x, y, *errors = scatter.ordered(x, y, error)
    cycle = find_cycle(x, y).unless_abrupt()
    y = cycle.taken_from(x, y)
    variances, name = scatter.point_variances(x, y, noise, *errors)
    model, plan, remarks = _known(variances, name), make_plan(x, **options), []
    data = x, y
    if not (noise or errors) and is_correlated(x, y):
        series = averaged(as_series(x, y), 0)
        data, model, remarks = (series.x, series.y), Correlated(series, beside_steps(series)), [remark(name)]
    if options.get("bandwidths") is None:
        widths = np.linspace(plan.bandwidths[0], math.sqrt(plan.bandwidths[0] * plan.bandwidths[-1]), SCALES)
        plan = replace(plan, bandwidths=np.unique(widths))
    found = polynomial_map("jump", *data, plan, model)
    inside = np.unique(x[(plan.grid[0] <= x) & (x <= plan.grid[-1])])
    places = np.linspace(plan.grid[0], plan.grid[-1], np.clip(len(inside), 3, MAX_LOCATIONS))
    detection = Plan(places, FUNNEL_SPACINGS * (places[1] - places[0]), plan.significance)
    rows = np.searchsorted((x[1:] + x[:-1]) / 2, places)
    nearest = y[rows], np.sqrt(variances[rows])
    features = _funnels(polynomial_map("jump", *data, detection, model), *nearest)
    if found.flagged.any() and not len(features["kind"]):
        remarks.append(NO_FUNNEL)
    return replace(found, scale=Axis("bandwidth", plan.bandwidths), features=features).noting(
        points=len(x), remarks=remarks, **cycle.info(removed=True)
    )
