"""Local likelihood maps: after Li and Marron (2005), and Park and Huh (2013)."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.estimating import BINOMIAL, GAMMA, POISSON, local_lines
from solarseg_cli.scalespace.grids import MAX_LOCATIONS, Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import judged_map, polynomial_map, shown, standardised
from solarseg_cli.scalespace.noise import local
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace, stack

LOSSES = {"poisson": POISSON, "binomial": BINOMIAL, "gamma": GAMMA}
FAMILIES = (*LOSSES, "gaussian")
PILOT_EXCESS = 1.5  # our choice, over root n: about 3 standard deviations of a ratio of two pilots' mean squares
PILOT_SPACINGS = (2, 8, 32)
DISPERSION_POINTS = 21  # our choice: the mean is taken as constant over so many


def pearson_dispersion(y: np.ndarray, size: np.ndarray, family: str) -> float:
    """Pooled over short blocks of points, in order of x, each about its own mean."""
    starts = np.arange(0, len(y), DISPERSION_POINTS)
    counts = np.diff(starts, append=len(y))
    means = np.add.reduceat(y, starts) / np.add.reduceat(size, starts)
    variances = {"poisson": means, "binomial": means * (1 - means), "gamma": means**2}[family]
    squares = np.add.reduceat((y - size * np.repeat(means, counts)) ** 2 / size, starts)
    live = variances > 0
    pearson = float((squares[live] / variances[live]).sum() / max((counts[live] - 1).sum(), 1))
    # A gamma point is part of the mean that it is divided by, which shrinks the ratio by a known factor.
    return pearson / max(1 - pearson / DISPERSION_POINTS, 0.1) if family == "gamma" else pearson


def likelihood_map(
    method: str, x: np.ndarray, y: np.ndarray, size: np.ndarray, plan: Plan, family: str, dispersion: float
) -> ScaleSpace:
    """The sums at the nodes are sufficient, so the cost does not depend on the number of points."""
    design = LocalPolynomial(bin_pairs(x, np.zeros(len(x)), plan), plan.bandwidths)
    lattice, dispersion = design.data.lattice, max(dispersion, 1e-12)
    events, sizes = (lattice.moments(x, column, 1)[1] for column in (y, size))
    unit = 1.0 if family != "gamma" else events.sum() / sizes.sum() or 1.0
    fits = local_lines(lattice.nodes[sizes > 0], events[sizes > 0] / unit, sizes[sizes > 0], plan, LOSSES[family])
    seen, trials = (design.at_grid(design.gaussians.sums(column, 0)[0]) for column in (events, sizes))
    evidence = {"poisson": seen, "binomial": np.minimum(seen, trials - seen), "gamma": trials}[family] / dispersion
    usable = np.isfinite(fits.statistic) & design.regular & (np.minimum(design.ess, evidence) >= MIN_ESS)
    multiplicity = thresholds.Multiplicity(
        thresholds.gaussian_tests(plan.step, plan.bandwidths, len(plan.grid), 1),
        thresholds.block_tests(len(x), design.ess, usable),
    )
    return judged_map(
        method,
        plan,
        fits.slope,
        fits.unit_sd * math.sqrt(dispersion),
        usable,
        multiplicity,
        statistic=standardised(fits.statistic, np.sqrt(dispersion), usable),
        info={"points": len(x), "noise": family, "noise_parameters": {"dispersion": dispersion}},
        smooth=expit(fits.level) if family == "binomial" else unit * np.exp(np.minimum(fits.level, 200)),
        ess=design.ess,
        tables=shown(x, y / size),
    )


def likelihood(
    x: ArrayLike,
    y: ArrayLike,
    *,
    family: str = "poisson",
    exposure: ArrayLike | None = None,
    overdispersed: bool = False,
    dispersion: float | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where a rate, a probability or a positive mean rises or falls, on the scale of its logarithm or logit.

    y holds counts, successes or positive values. ``exposure`` is the time or area behind each count, or the number of
    trials. The dispersion is 1 for counts unless they are ``overdispersed``; for the gamma family it is estimated.
    """
    checks.one_of("family", family, FAMILIES)
    if exposure is not None and family not in ("poisson", "binomial"):
        raise UsageError("an exposure goes with the families poisson and binomial")
    x, y, *exposures = scatter.ordered(x, y, exposure)
    plan, size = make_plan(x, **options), exposures[0] if exposures else np.ones(len(x))
    if family == "gaussian":
        return polynomial_map("likelihood", x, y, plan, local)
    if y.min() < 0 or size.min() < 0 or (y[size == 0] > 0).any():
        raise BadInputError(f"the family {family} takes no negative values, and no counts without exposure")
    if family == "binomial" and (y > size).any():
        raise BadInputError("there are more successes than trials; give the trials as the exposure")
    x, y, size = checks.complete(x, y, np.where(size > 0, size, np.nan))
    if dispersion is None:
        estimated = overdispersed or family == "gamma"
        if not estimated and (y != np.rint(y)).any():
            raise BadInputError(f"the family {family} takes whole counts; for others, say that they are overdispersed")
        dispersion = pearson_dispersion(y, size, family) if estimated else 1.0
    return likelihood_map("likelihood", x, y, size, plan, family, dispersion)


def _squared_residuals(x: np.ndarray, y: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Scaled to the variance of the noise. A point that the pilot merely follows says nothing, and is left out."""
    count = int(np.clip(4 * (x[-1] - x[0]) / width, min(len(x), 400), MAX_LOCATIONS - 1)) + 1
    plan = Plan(np.linspace(x[0], x[-1], count), np.array([width]))
    fit = LocalPolynomial(bin_pairs(x, y, plan), plan.bandwidths)
    fitted, share = (np.interp(x, fit.data.lattice.nodes, plane[0]) for plane in (fit.fitted, fit.residual_share))
    squares = (y - fit.data.offset - fitted) ** 2 + 1e3 * fit.data.rounding
    return x[share > 0.3], (squares / np.maximum(share, 0.3))[share > 0.3]


def _overlap(spacings: float) -> float:
    """The sum of the squared autocorrelations of the residuals, by which neighbouring squares are not independent."""
    spectrum = np.expm1(-0.5 * (np.linspace(0, np.pi, 2000) * max(spacings, 0.5)) ** 2) ** 2
    return float(np.mean(spectrum**2) / np.mean(spectrum) ** 2)


def variance(
    x: ArrayLike,
    y: ArrayLike,
    *,
    pilots: Sequence[float] | None = None,
    overdispersed: bool = False,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the variance about a smooth rises or falls: a map for each width of that pilot smooth.

    The ``pilots`` are by default 2, 8 and 32 mean spacings of x, less those too wide to follow the mean.
    Say ``overdispersed`` for noise with long tails.
    """
    x, y = scatter.ordered(x, y)
    plan, spacing = make_plan(x, **options), (x[-1] - x[0]) / (len(x) - 1)
    widths = np.unique(spacing * np.array(PILOT_SPACINGS, float) if pilots is None else np.asarray(pilots, float))
    if not widths[0] > 0:
        raise UsageError("the pilots must be above 0")
    residuals = [_squared_residuals(x, y, width) for width in widths]
    if pilots is None:
        limit = residuals[0][1].mean() * (1 + PILOT_EXCESS / np.sqrt(len(x)))
        kept = next((row for row, (_, squares) in enumerate(residuals) if squares.mean() > limit), len(widths))
        widths, residuals = widths[:kept], residuals[:kept]
    maps = []
    for width, (places, squares) in zip(widths, residuals, strict=True):
        if len(places) < MIN_ESS:
            raise BadInputError(f"a pilot of {width:g} follows the points themselves, and leaves no residuals")
        ones = np.ones(len(places))
        dispersion = max(pearson_dispersion(squares, ones, "gamma") if overdispersed else 0, 2) * _overlap(
            width / spacing
        )
        maps.append(likelihood_map("variance", places, squares, ones, plan.shared_by(len(widths)), "gamma", dispersion))
    found = stack(maps, Axis("pilot", widths))
    return found.noting(significance=plan.significance, points=len(x), smooth_of="squared residual")
