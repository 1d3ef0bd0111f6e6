"""Comparing curves by their residuals, after Park and Kang (2008) and Park et al. (2009)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks, scatter
from solarseg_cli.scalespace.binning import lattice_for
from solarseg_cli.scalespace.grids import Options, Plan, make_plan
from solarseg_cli.scalespace.kernels import GaussianKernel
from solarseg_cli.scalespace.linear import design_of
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.resampling import Resampled, flips, require_room
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace, legend_of, stack

LOCATIONS, RESAMPLES, MAX_POINTS = 101, 500, 20_000
PILOT_SHARE = 0.05  # of the range of x
SHOWN_DEVIATIONS = 4


def _smoothed(x: np.ndarray, sets: np.ndarray, width: float) -> np.ndarray:
    """Local lines at the points, for each column."""
    plan = Plan(np.linspace(x.min(), x.max(), int(np.clip(5 * np.ptp(x) / width, 21, 2001))), np.array([width]))
    fit = design_of(x, plan, 0)
    shares = fit.data.lattice.matrix(x)
    if not fit.node_regular[0, fit.data.counts > 0].all():
        raise checks.LengthError("the pilot, {}, is too narrow for the gaps in x", width)
    return shares.T @ (fit.weights(0) @ (shares @ sets))


def _density_map(pooled: np.ndarray, separate: np.ndarray, plan: Plan) -> ScaleSpace:
    lattice = lattice_for(np.append(pooled[:, 0], separate[:, 0]), plan)
    kernel = GaussianKernel(lattice, plan.bandwidths)
    counts = np.array([[lattice.moments(column)[0] for column in sets.T] for sets in (pooled, separate)])
    differences = kernel.sums((counts[0] - counts[1])[:, None], 0) / len(pooled)
    ess = kernel.ess(counts[1, 0])
    result = Resampled.of(np.moveaxis(differences, 0, -1), ess >= MIN_ESS, 1e-9)
    smooth, legend = kernel.sums(counts[0, 0], 0) / len(pooled), legend_of("higher", "lower")
    found = result.judged("compare", plan, [result], legend=legend, smooth=smooth, ess=ess, tables=shown(pooled[:, 0]))
    return replace(found, position=(Axis("standardised residual", plan.grid),)).noting(smooth_of="density")


def _series_map(
    x: np.ndarray, gaps: Sequence[np.ndarray], names: Sequence[str], plan: Plan, floor: float
) -> ScaleSpace:
    fit = design_of(x, plan, 0)
    weights, shares = np.array([fit.weights(row) for row in range(len(plan.bandwidths))]), fit.data.lattice.matrix(x)
    results = [Resampled.of(weights @ (shares @ gap), fit.regular & (fit.ess >= MIN_ESS), floor) for gap in gaps]
    maps = [
        one.judged("compare", plan, results, legend=legend_of("higher", "lower"), smooth=one.estimate, ess=fit.ess)
        for one in results
    ]
    return stack(maps, Axis("curve", np.array(names))).noting(smooth_of="difference of residuals")


def residual_map(
    curves: Sequence[Sequence[np.ndarray]], names: Sequence[str], series: bool, pilot: float | None, options: Options
) -> ScaleSpace:
    """Residuals from the pooled fit against those from separate fits, by a wild bootstrap from the pooled fit."""
    places, (x, y) = [curve[0] for curve in curves], (np.concatenate([curve[k] for curve in curves]) for k in (0, 1))
    if len(x) > MAX_POINTS:
        raise BadInputError(f"{len(x):,} points; the modes of residuals take {MAX_POINTS:,}")
    if series and not all(np.array_equal(own, places[0]) for own in places):
        raise BadInputError("the mode residual-series needs curves with the same values of x")
    ends = np.array([x.min(), x.max()] if series else [-SHOWN_DEVIATIONS, SHOWN_DEVIATIONS])
    defaults = Options(
        grid=options.get("grid") or (ends[0], ends[1], LOCATIONS), resamples=options.get("resamples") or RESAMPLES
    )
    plan = make_plan(ends, "bootstrap-global", 4 * LOCATIONS, **(options | defaults))
    require_room(plan)
    width, cuts = pilot or PILOT_SHARE * np.ptp(x), np.cumsum([len(own) for own in places])[:-1]

    def apart(sets: np.ndarray) -> np.ndarray:
        return np.concatenate([_smoothed(a, b, width) for a, b in zip(places, np.split(sets, cuts), strict=True)])

    y, floor = (y - y.mean())[:, None], np.sqrt(scatter.rounding(y) + 1e-16 * np.var(y))
    null = _smoothed(x, y, width)
    noise = y - null  # separate fits absorb the very noise that their difference shows
    sets = np.hstack([y, null + noise * flips(plan.random(), (len(x), plan.resamples))])
    pooled, separate = sets - _smoothed(x, sets, width), sets - apart(sets)
    if series:
        found = _series_map(places[0], np.split(pooled - separate, cuts), names, plan, floor)
    else:
        sd = np.concatenate(
            [np.broadcast_to(part.std(axis=0) + floor, part.shape) for part in np.split(separate, cuts)]
        )
        found = _density_map(pooled / sd, separate / sd, plan)
    return found.noting(noise="resampled", pilot=float(width))
