"""From an estimate and its noise to a finished map: the step that the methods for curves share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from solarseg_cli.scalespace import thresholds
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.noise import Draw, NoiseModel
from solarseg_cli.scalespace.result import BY_DERIVATIVE, MIN_ESS, SLOPE, Axis, Columns, ScaleSpace, signs, stack
from solarseg_cli.scalespace.thresholds import Multiplicity
from solarseg_cli.threads import spans

SHOWN_POINTS = 5000  # kept for the figure
BATCH_CELLS = 1 << 17  # of simulated maps at a time


def shown(x: np.ndarray, y: np.ndarray | None = None) -> dict[str, Columns]:
    """The table of data that a figure draws: all the points, or a sample of them."""
    rows = np.random.default_rng(0).choice(len(x), SHOWN_POINTS, replace=False) if len(x) > SHOWN_POINTS else np.s_[:]
    order = np.argsort(x[rows])
    return {"data": {"x": x[rows][order]} | ({} if y is None else {"y": y[rows][order]})}


def standardised(estimate: np.ndarray, sd: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Zero where there is no test."""
    return np.divide(estimate, sd, out=np.zeros(np.broadcast(estimate, sd).shape), where=usable & (sd > 0))


def reciprocal(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Likewise."""
    return standardised(np.ones(1), values, usable)


def null_maxima(plan: Plan, statistics: Draw) -> Callable[[], np.ndarray]:
    """``statistics`` makes so many maps under the null, as (map, row, location), with zero where there is no test."""

    def maxima() -> np.ndarray:
        random, batch = plan.random(), max(BATCH_CELLS // (len(plan.grid) * len(plan.bandwidths)), 1)
        batches = (statistics(random, part.stop - part.start) for part in spans(plan.resamples, batch))
        return np.concatenate([np.maximum(maps.max(axis=-1), -maps.min(axis=-1)) for maps in batches], dtype=float)

    return maxima


def gaussian_multiplicity(
    plan: Plan, points: float, ess: np.ndarray, usable: np.ndarray, derivative: int = 1, **others: Any
) -> Multiplicity:
    """Of a Gaussian smooth of independent points. ``others`` are its further fields."""
    tests = thresholds.gaussian_tests(plan.step, plan.bandwidths, len(plan.grid), derivative)
    return Multiplicity(tests, thresholds.block_tests(points, ess, usable), **others)


def judged_map(
    method: str,
    plan: Plan,
    estimate: np.ndarray,
    sd: np.ndarray,
    usable: np.ndarray,
    multiplicity: Multiplicity,
    *,
    statistic: np.ndarray | None = None,
    legend: Mapping[int, str] = SLOPE,
    info: Mapping[str, Any] | None = None,
    period: float = 0.0,
    **parts: Any,
) -> ScaleSpace:
    """The map of estimate / sd, or of another ``statistic``. ``parts`` are further fields of the result."""
    z = standardised(estimate, sd, usable) if statistic is None else statistic
    threshold = multiplicity.threshold(plan.threshold, plan.significance, z, usable)
    found = ScaleSpace(
        method,
        signs(z, threshold, usable),
        Axis("bandwidth", plan.bandwidths, log=True),
        (Axis("x", plan.grid, period=period),),
        estimate=estimate,
        sd=sd,
        statistic=np.where(usable, z, np.nan),
        threshold=threshold,
        legend=legend,
        info={
            "threshold": plan.threshold,
            "significance": plan.significance,
            "seed": plan.seed,
            **plan.info,
            **(info or {}),
        },
        **parts,
    )
    return find_features(found)


def stacked(maps: Sequence[ScaleSpace], axis: Axis, plan: Plan) -> ScaleSpace:
    """Maps that shared the plan's significance, with each of their remarks once."""
    remarks = dict.fromkeys(remark for one in maps for remark in one.info.get("remarks", ()))
    return stack(maps, axis).noting(significance=plan.significance, remarks=list(remarks))


def polynomial_map(
    method: str, x: np.ndarray, y: np.ndarray, plan: Plan, noise: NoiseModel, derivative: int = 1
) -> ScaleSpace:
    """SiZer or SiCon under any noise model."""
    data = bin_pairs(x, y, plan)
    fit = LocalPolynomial(data, plan.bandwidths, derivative)
    spread = noise(fit)
    estimate, sd, ess = fit.estimate, np.sqrt(spread.variance), fit.ess * spread.ess_factor
    usable = fit.regular & (ess >= MIN_ESS)

    def flipped(random: np.random.Generator, count: int) -> np.ndarray:
        residuals = (data.sums - data.counts * fit.fitted) / np.sqrt(np.maximum(fit.residual_share, 0.1))
        return random.choice([-1.0, 1.0], (count, 1, data.lattice.size)) * residuals

    def maxima(draw: Draw) -> Callable[[], np.ndarray]:
        return null_maxima(plan, lambda random, count: fit.apply(draw(random, count), reciprocal(sd, usable)))

    if spread.correlation is None:
        tests, bootstrap = thresholds.gaussian_tests(plan.step, plan.bandwidths, len(plan.grid), derivative), flipped
    else:  # flipping signs would lose the correlation
        tests, bootstrap = thresholds.correlated_tests(spread.correlation, usable), None
    blocks = thresholds.block_tests(data.counts.sum() * spread.ess_factor, ess, usable)
    return judged_map(
        method,
        plan,
        estimate,
        sd,
        usable,
        Multiplicity(tests, blocks, bootstrap and maxima(bootstrap), maxima(spread.draw)),
        statistic=thresholds.normal_score(standardised(estimate, sd, usable), spread.dof),
        legend=BY_DERIVATIVE[derivative],
        info={"points": len(x), "derivative": derivative, **spread.info},
        smooth=fit.smooth,
        ess=ess,
        tables=shown(x, y),
    )
