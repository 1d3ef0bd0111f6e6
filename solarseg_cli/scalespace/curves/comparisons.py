"""Where curves differ: after Park and Kang (2008), Park et al. (2009, 2014) and Godtliebsen et al. (2012)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.correlation import remark
from solarseg_cli.scalespace.features import find_features, withdrawn
from solarseg_cli.scalespace.grids import MAX_DENSE_LOCATIONS, Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import judged_map, null_maxima, reciprocal, shown, stacked, standardised
from solarseg_cli.scalespace.noise import NoiseModel, Spread, named
from solarseg_cli.scalespace.result import MIN_ESS, Axis, Columns, ScaleSpace, legend_of
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated

MODES = ("level", "trend", "anova", "residuals", "residual-series")
LEGENDS = {"level": legend_of("higher", "lower"), "trend": legend_of("steeper", "less steep")}
PILOT_SPACINGS = 2  # of all the points together
Fitted = tuple[LocalPolynomial, Spread]


def _disagreement(estimates: np.ndarray, variances: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Chi-squared about the weighted mean over the first axis, and the normal deviate with its two-sided tail."""
    precisions = reciprocal(variances, usable)
    precisions = precisions.reshape(len(variances), *[1] * (estimates.ndim - 3), *usable.shape)
    mean = standardised((precisions * estimates).sum(axis=0), precisions.sum(axis=0), usable)
    squares = np.nan_to_num((precisions * (estimates - mean) ** 2).sum(axis=0))
    return squares, np.minimum(-ndtri(chdtrc(len(estimates) - 1, squares) / 2), np.sqrt(squares))


def _fitted(curve: Sequence[np.ndarray], model: str | NoiseModel | None, plan: Plan, derivative: int) -> Fitted:
    x, y, *errors = curve
    if model in ("auto", "ar1") and not errors:
        from solarseg_cli.scalespace.timeseries import rednoise, variances, whittle

        series = rednoise.averaged(rednoise.as_series(x, y), plan.bandwidths[0])
        kinds = ("ar1",) if model == "ar1" else whittle.ANY
        noise = whittle.fit_noise(series, whittle.candidates(kinds, series.span))
        mean = replace(noise, amounts=noise.weights[None] @ noise.amounts, weights=np.ones(1))
        x, y, model = series.x, series.y, variances.Correlated(series, mean)
    fit = LocalPolynomial(bin_pairs(x, y, plan), plan.bandwidths, derivative)
    return fit, (model if callable(model) else named(model, errors[0] if errors else None))(fit)


def _alike(fits: Sequence[LocalPolynomial], plan: Plan) -> np.ndarray:
    """The estimates. Curves on different x are smoothed differently, so what that does to their mean is taken off."""
    estimates = np.array([fit.estimate for fit in fits])
    if all(np.array_equal(fit.data.x, fits[0].data.x) for fit in fits):
        return estimates
    x, y = (np.concatenate([getattr(fit.data, name) for fit in fits]) for name in "xy")
    pilot = LocalPolynomial(bin_pairs(x, y, plan), np.maximum(plan.bandwidths[:1], PILOT_SPACINGS * np.ptp(x) / len(x)))
    means = (np.interp(fit.data.x, pilot.data.lattice.nodes, pilot.fitted[0]) for fit in fits)
    smooths = [
        LocalPolynomial(bin_pairs(fit.data.x, mean, plan), plan.bandwidths, fit.derivative).estimate
        for fit, mean in zip(fits, means, strict=True)
    ]
    return estimates - smooths + smooths[0]


def _linear_map(curves: Sequence[Fitted], plan: Plan, mode: str) -> ScaleSpace:
    fits, spreads = [fit for fit, _ in curves], [spread for _, spread in curves]
    ess = np.min([fit.ess * spread.ess_factor for fit, spread in curves], axis=0)
    usable = np.all([fit.regular for fit in fits], axis=0) & (ess >= MIN_ESS)
    estimates, variances = _alike(fits, plan), np.array([one.variance for one in spreads])
    sd, dof = np.sqrt(variances.sum(axis=0)), np.min([np.min(one.dof) for one in spreads])

    def simulated(random: np.random.Generator, count: int) -> np.ndarray:
        noise = np.array([fit.apply(spread.draw(random, count)) for fit, spread in curves])
        return _disagreement(noise, variances, usable)[1]

    squares, z = _disagreement(estimates, variances, usable)
    estimate = squares if mode == "anova" else estimates[1] - estimates[0]
    tests = thresholds.gaussian_tests(plan.step, plan.bandwidths, len(plan.grid), fits[0].derivative)
    own = [thresholds.correlated_tests(one.correlation, usable) for one in spreads if one.correlation is not None]
    # Chi-squared crosses a level more often than a normal deviate with the same tail, by the ratio of their roots.
    tests = np.max([tests, *own], axis=0) * np.sqrt(1 + (len(curves) - 2) / 4)
    found = judged_map(
        "compare",
        plan,
        estimate,
        sd,
        usable,
        thresholds.Multiplicity(
            tests,
            thresholds.block_tests(min(len(fit.data.x) for fit in fits), ess, usable),
            None,
            null_maxima(plan, simulated),
        ),
        statistic=thresholds.normal_score(z * np.sign(np.nan_to_num(estimate)), dof),
        legend=LEGENDS.get(mode, legend_of("differ")),
        info={key: [one.info.get(key) for one in spreads] for key in ("noise", "noise_parameters")},
        ess=ess,
    )
    return replace(found, sd=None) if mode == "anova" else replace(found, smooth=fits[1].smooth - fits[0].smooth)


def _bayesian_maps(curves: Sequence[Sequence[np.ndarray]], plan: Plan, mode: str, noise: Any) -> list[ScaleSpace]:
    from solarseg_cli.scalespace.curves.bayesian import credible_map, posterior_curves
    from solarseg_cli.scalespace.resampling import require_room

    require_room(plan)
    random, derivative, maps = plan.random(), int(mode == "trend"), []
    first, *others = (posterior_curves(x, y, random, plan.resamples, noise, *errors) for x, y, *errors in curves)
    reference = first.smoothed(plan, derivative)
    for other in others:
        mean, cells = (own - base for own, base in zip(other.smoothed(plan, derivative), reference, strict=True))
        found = credible_map("compare", plan, mean, cells, "band", 1 - plan.significance / len(others), "map")
        found = replace(found, legend=LEGENDS[mode], smooth=other.family(plan) - first.family(plan))
        maps.append(find_features(found).noting(noise=other.info["noise"], credibility=1 - plan.significance))
    return maps


def _data(curves: Sequence[Sequence[np.ndarray]], names: Sequence[str]) -> Columns:
    tables = [shown(x, y)["data"] for x, y, *_ in curves]
    owner = np.repeat(names, [len(table["x"]) for table in tables])
    return {key: np.concatenate([table[key] for table in tables]) for key in "xy"} | {"group": owner}


def compare(
    curves: Sequence[Sequence[ArrayLike]],
    *,
    mode: str = "level",
    names: Sequence[str] | None = None,
    noise: str | Sequence[str | NoiseModel] | None = None,
    bayes: bool = False,
    pilot: float | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where independent curves, each (x, y) or (x, y, error), differ. ``noise`` may be a model for each.

    ``level`` and ``trend`` compare each curve with the first, and ``anova`` all at once. The two modes of residuals
    compare one ``pilot`` smooth of all the curves with a smooth of each.
    """
    checks.one_of("mode", mode, MODES)
    if len(curves) < 2 or (bayes and mode not in LEGENDS):
        raise UsageError("compare takes two or more curves, and its Bayesian form the mode level or trend")
    data = [scatter.ordered(*curve) for curve in curves]
    names = names or [f"curve {number + 1}" for number in range(len(data))]
    shared = np.array([max(x[0] for x, *_ in data), min(x[-1] for x, *_ in data)])
    if shared[0] >= shared[1]:
        raise BadInputError("the curves have no range of x in common")
    notes = {"points": sum(len(x) for x, *_ in data), "mode": mode, "curves": list(names)}
    # By default, as in ``regression``, a curve whose residuals are plainly correlated is a time series.
    red = [noise is None and not errors and is_correlated(x, y) for x, y, *errors in data]
    notes["remarks"] = [remark("constant" if bayes else "local")] * any(red)
    stated = [noise] * len(data) if noise is None or isinstance(noise, str) else noise
    models = ["auto" if own else model for own, model in zip(red, stated, strict=True)]

    def linear_maps(plan: Plan, mode: str) -> list[ScaleSpace]:
        fitted = [_fitted(*pair, plan, int(mode == "trend")) for pair in zip(data, models, strict=True)]
        groups = [fitted] if mode == "anova" else [[fitted[0], other] for other in fitted[1:]]
        return [_linear_map(group, plan.shared_by(len(groups)), mode) for group in groups]

    if mode.startswith("residual"):
        from solarseg_cli.scalespace.curves.residuals import residual_map

        found = residual_map(data, names, mode == "residual-series", pilot, options)
        if (
            any(red)
            and not linear_maps(make_plan(shared, significance=found.info["significance"]), "anova")[0].flagged.any()
        ):
            none = {name: column[:0] for name, column in found.features.items()}
            found = replace(found, classes=np.where(found.flagged, np.int8(0), found.classes), features=none)
        return found.noting(**notes)
    overlap = np.concatenate([x[(shared[0] <= x) & (x <= shared[1])] for x, *_ in data])
    plan = make_plan(overlap, "global", MAX_DENSE_LOCATIONS, **options)
    maps = _bayesian_maps(data, plan, mode, noise) if bayes else linear_maps(plan, mode)
    if bayes and (any(red) or not all(np.array_equal(x, data[0][0]) for x, *_ in data)):
        # The posteriors allow for neither correlation nor different x.
        checked = zip(maps, linear_maps(replace(plan, threshold="global"), mode), strict=True)
        maps = [withdrawn(one, one.classes != check.classes) for one, check in checked]
    found = maps[0] if len(maps) == 1 else stacked(maps, Axis("curve", np.array(names[1:])), plan)
    notes["smooth_of"] = "y" if mode == "anova" else "y, and the difference"
    return found.noting(**notes).with_table("data", _data(data, names))
