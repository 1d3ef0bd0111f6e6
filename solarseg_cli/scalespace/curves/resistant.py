"""Maps that a few wild points cannot move: after Hannig and Lee (2006), and Park, Lee and Hannig (2010)."""

from collections.abc import Callable, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.correlation import confirmed, is_open
from solarseg_cli.scalespace.estimating import HUBER, Fits, local_lines
from solarseg_cli.scalespace.grids import Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial, design_of
from solarseg_cli.scalespace.maps import (
    gaussian_multiplicity,
    judged_map,
    null_maxima,
    reciprocal,
    shown,
    stacked,
    standardised,
)
from solarseg_cli.scalespace.noise import POOLED_SPACINGS, difference_sd
from solarseg_cli.scalespace.quantiles import quantile_lines, sparsity
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace

HUBER_CUTOFF = 1.345  # 95 % as efficient as least squares for Gaussian noise (Huber 1964)
PILOT_POINTS = 5  # our choice: wide enough to ignore two spikes side by side
TAMED_SDS = 2.5  # spikes are cut down to this before the correlation is measured
POOLED_DOF = 100  # about that of the mean square of 70 clipped residuals
PERMUTED_POINTS = 2000  # beyond, Gaussian sums at the nodes give a threshold that is hardly higher
MAX_POINTS = 1_000_000


def _prepared(
    x: ArrayLike, y: ArrayLike, rule: str, options: Options
) -> tuple[np.ndarray, np.ndarray, Plan, LocalPolynomial]:
    x, y = scatter.ordered(x, y, most=MAX_POINTS)
    plan = make_plan(x, rule, **options)
    return x, y, plan, design_of(x, plan)


def _residuals(x: np.ndarray, y: np.ndarray, grid: np.ndarray, level: np.ndarray) -> np.ndarray:
    known = np.isfinite(level)
    return y - (np.interp(x, grid[known], level[known]) if known.any() else np.median(y))


def _pilot_residuals(y: np.ndarray, cutoff: float) -> np.ndarray:
    """From a smooth against the points' ranks, which has the same number of them in every window."""
    ranks = np.arange(len(y), dtype=float)
    pilot = Plan(ranks, np.array([PILOT_POINTS]))
    return _residuals(ranks, y, ranks, local_lines(ranks, y, np.ones(len(y)), pilot, HUBER, cutoff).level[0])


def _multiplicity(
    plan: Plan, design: LocalPolynomial, score: Callable[[np.ndarray], np.ndarray], usable: np.ndarray
) -> thresholds.Multiplicity:
    """To first order the statistic is the least-squares slope of the scores, which are a function of rank alone."""
    data = design.data
    scores = score(ndtri((np.arange(len(data.x)) + 0.5) / len(data.x)))
    scores = (scores - scores.mean()) / (scores.std() or 1)

    def simulate() -> np.ndarray:
        shares, factor = data.lattice.matrix(data.x), reciprocal(np.sqrt(design.variance(data.counts)), usable)

        def statistics(random: np.random.Generator, count: int) -> np.ndarray:
            if len(scores) > PERMUTED_POINTS:
                sums = random.standard_normal((count, data.lattice.size)) * np.sqrt(data.counts)
            else:
                sums = (shares @ random.permuted(np.tile(scores, (count, 1)), axis=1).T).T
            return design.apply(sums[:, None].astype(np.float32), factor)

        return null_maxima(plan, statistics)()

    parts = data.counts, plan.grid, plan.bandwidths, scores[:PERMUTED_POINTS], usable
    key = *(part.tobytes() for part in parts), plan.resamples, plan.seed
    return gaussian_multiplicity(
        plan,
        len(scores),
        design.ess,
        usable,
        simulate=lambda: once(key, simulate),
    )


def _outliers(x: np.ndarray, y: np.ndarray, noise: np.ndarray, plan: Plan, levels: np.ndarray) -> dict[str, np.ndarray]:
    """Each point that stands out from most of the finer smooths, and in how many it does."""
    limit = thresholds.quantile_for(len(x), plan.significance) * noise
    rows = np.sum([np.abs(_residuals(x, y, plan.grid, level)) > limit for level in levels], axis=0)
    wild = (rows > len(levels) / 2) & (plan.grid[0] <= x) & (x <= plan.grid[-1])
    return {"x": x[wild], "y": y[wild], "rows": rows[wild]}


def _huber_map(
    x: np.ndarray, y: np.ndarray, plan: Plan, design: LocalPolynomial, cutoff: float, checked: bool
) -> ScaleSpace:
    centre, scale = np.median(y), max(difference_sd(x, y), np.sqrt(scatter.rounding(y)))
    standard = (y - centre) / scale
    residuals, fits = _pilot_residuals(standard, cutoff), local_lines(x, standard, np.ones(len(x)), plan, HUBER, cutoff)
    free = 1 - 0.5 / PILOT_POINTS  # of a residual's variance: (2 - 1/√2) K(0) / h is lost to the fit
    squares = gaussian_filter1d(np.clip(residuals, -cutoff, cutoff) ** 2, POOLED_SPACINGS, mode="mirror") / free
    variance = design.variance(design.data.lattice.moments(x, squares, 1)[1]) / np.maximum(
        design.variance(design.data.counts), 1e-300
    )
    deviation = np.sqrt(np.maximum(variance, 1e-12))
    usable = np.isfinite(fits.statistic + fits.slope) & design.regular & (design.ess >= MIN_ESS)
    smooth = centre + scale * fits.level
    noise = scale * np.sqrt(scatter.robust_variances(residuals, 1e-12) / free)
    outliers = _outliers(x, y, noise, plan, smooth[: len(smooth) // 2 + 1])
    found = judged_map(
        "robust",
        plan,
        scale * fits.slope,
        scale * fits.unit_sd * deviation / max(np.mean(np.abs(residuals) <= cutoff), 0.1),
        usable,
        _multiplicity(plan, design, lambda z: np.clip(z, -cutoff, cutoff), design.regular & (design.ess >= MIN_ESS)),
        statistic=thresholds.normal_score(standardised(fits.statistic, deviation, usable), min(len(x) - 2, POOLED_DOF)),
        info={"points": len(x), "noise": "local", "remarks": [f"outliers: {len(outliers['x'])}"]},
        smooth=smooth,
        ess=design.ess,
        tables=shown(x, y) | {"outliers": outliers},
    )
    tamed = standard - residuals + np.clip(residuals, -TAMED_SDS, TAMED_SDS)
    return confirmed(found, x, scale * tamed, plan) if checked else found


def robust(
    x: ArrayLike,
    y: ArrayLike,
    *,
    cutoff: float | Sequence[float] = HUBER_CUTOFF,
    noise: str | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the smooth under Huber's loss rises or falls. The table ``outliers`` lists the points that stand out.

    The ``cutoff`` is in standard deviations of the noise. Several give a stack of maps.
    """
    x, y, plan, design = _prepared(x, y, "simulate-global", options)
    cutoffs = np.unique(np.asarray(cutoff, float))
    if not cutoffs[0] > 0:
        raise UsageError("the cutoff must be above 0")
    maps = [_huber_map(x, y, plan.shared_by(len(cutoffs)), design, one, is_open(noise)) for one in cutoffs]
    return maps[0] if len(maps) == 1 else stacked(maps, Axis("cutoff", cutoffs), plan)


def _quantile_map(
    x: np.ndarray, y: np.ndarray, plan: Plan, design: LocalPolynomial, tau: float, fits: Fits, checked: bool
) -> ScaleSpace:
    enough = design.ess * min(tau, 1 - tau) >= MIN_ESS
    usable = np.isfinite(fits.statistic) & design.regular & enough
    pilot = int(np.argmax(enough.mean(axis=1) >= min(enough.mean(axis=1).max(), 0.5)))
    residuals, deviation = _residuals(x, y, plan.grid, fits.level[pilot]), np.sqrt(tau * (1 - tau))
    found = judged_map(
        "quantile",
        plan,
        fits.slope,
        deviation * fits.unit_sd * sparsity(x, residuals, tau, plan.grid),
        usable,
        _multiplicity(plan, design, lambda z: 1.0 * (z < ndtri(tau)), design.regular & enough),
        statistic=standardised(fits.statistic, deviation, usable),
        info={"points": len(x), "noise": "distribution-free"},
        smooth=np.where(enough, fits.level, np.nan),
        ess=design.ess,
    )
    if not checked:
        return found
    # The quantile's slow changes, with the fast ones of y: those show how red the noise is.
    offset = LocalPolynomial(bin_pairs(x, residuals, plan), plan.bandwidths[pilot : pilot + 1])
    scores = y - np.interp(x, offset.data.lattice.nodes, offset.fitted[0])
    return confirmed(found, x, ndtri(np.searchsorted(np.sort(y), y) / len(y) + 0.5 / len(y)), plan, scores=scores)


def quantile(
    x: ArrayLike,
    y: ArrayLike,
    *,
    tau: float | Sequence[float] = (0.1, 0.5, 0.9),
    noise: str | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where quantiles of y rise or fall: a stack of maps, one for each ``tau``."""
    x, y, plan, design = _prepared(x, y, "global", options)
    taus = np.unique(np.asarray(tau, float))
    for one in taus:
        checks.share("tau", one)
    lines = zip(taus, quantile_lines(x, y, plan, taus), strict=True)
    maps = [_quantile_map(x, y, plan.shared_by(len(taus)), design, *one, is_open(noise)) for one in lines]
    return stacked(maps, Axis("tau", taus), plan).with_table("data", shown(x, y)["data"])
