"""Local likelihood maps: after Li and Marron (2005), and Park and Huh (2013)."""

import math
from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, scatter
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.correlation import confirmed, is_open
from solarseg_cli.scalespace.estimating import BINOMIAL, GAMMA, POISSON, local_lines
from solarseg_cli.scalespace.grids import MAX_LOCATIONS, Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial, design_of
from solarseg_cli.scalespace.maps import gaussian_multiplicity, judged_map, polynomial_map, shown, standardised
from solarseg_cli.scalespace.noise import local
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace, stack

LOSSES = {"poisson": POISSON, "binomial": BINOMIAL, "gamma": GAMMA}
FAMILIES = (*LOSSES, "gaussian")
PILOT_EXCESS = 1.5  # our choice, over root n: about 3 standard deviations of a ratio of two pilots' mean squares
PILOT_SPACINGS = (2, 8, 32)
OVERDISPERSED_SDS = 1.5  # our choice: a false verdict costs little power, and a missed one gives false features
DISPERSION_POINTS = 21  # our choice: the mean is taken as constant over so many


def gamma_dispersion(y: np.ndarray) -> float:
    """Pearson's, pooled over short blocks of points, in order of x, each about its own mean."""
    starts = np.arange(0, len(y), DISPERSION_POINTS)
    counts = np.diff(starts, append=len(y))
    means = np.add.reduceat(y, starts) / counts
    own = np.repeat(means, counts)
    squares = standardised(y - own, own, own > 0) ** 2
    pearson = float(squares.sum() / max((counts[means > 0] - 1).sum(), 1))
    # A point is part of the mean that it is divided by, which shrinks the ratio by a known factor.
    return pearson / max(1 - pearson / DISPERSION_POINTS, 0.1)


def count_dispersion(x: np.ndarray, y: np.ndarray, size: np.ndarray, family: str) -> tuple[float, float]:
    """And its standard error; from the line through each point's neighbours, which a real change hardly moves."""
    events, trials = (
        np.convolve(one, np.ones(DISPERSION_POINTS))[DISPERSION_POINTS // 2 :][1 : len(y) - 1] for one in (y, size)
    )
    rate, left = events / trials, scatter.left_shares(x)
    law = rate if family == "poisson" else rate * (1 - rate) * trials / np.maximum(trials - 1, 1)
    expected = (
        law * (1 / size[1:-1] + left**2 / size[:-2] + (1 - left) ** 2 / size[2:]) / (1 + left**2 + (1 - left) ** 2)
    )
    ratios = (scatter.pseudo_residuals(x, y / size)[expected > 0] ** 2) / expected[expected > 0]
    if not len(ratios):
        return 1.0, 0.0
    ratios = np.minimum(ratios, scatter.CLIP_SD**2 * max(np.quantile(ratios, 0.9), 1))
    return float(ratios.mean()), float(np.sqrt(2 * ratios.var() / len(ratios)))  # neighbouring ones overlap


def likelihood_map(
    method: str, x: np.ndarray, y: np.ndarray, size: np.ndarray, plan: Plan, family: str, dispersion: float
) -> ScaleSpace:
    """The sums at the nodes are sufficient, so the cost does not depend on the number of points."""
    design = design_of(x, plan)
    lattice, dispersion = design.data.lattice, max(dispersion, 1e-12)
    events, sizes = (lattice.moments(x, column, 1)[1] for column in (y, size))
    unit = 1.0 if family != "gamma" else events.sum() / sizes.sum() or 1.0
    fits = local_lines(lattice.nodes[sizes > 0], events[sizes > 0] / unit, sizes[sizes > 0], plan, LOSSES[family])
    seen, trials = (design.at_grid(design.gaussians.sums(column, 0)[0]) for column in (events, sizes))
    evidence = {"poisson": seen, "binomial": np.minimum(seen, trials - seen), "gamma": trials}[family] / dispersion
    usable = np.isfinite(fits.statistic) & design.regular & (np.minimum(design.ess, evidence) >= MIN_ESS)
    multiplicity = gaussian_multiplicity(plan, len(x), design.ess, usable)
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
    noise: str | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where a rate, a probability or a positive mean rises or falls, on the scale of its logarithm or logit.

    y holds counts, successes or positive values. ``exposure`` is the time or area behind each count, or the number of
    trials. The dispersion is estimated; for counts it is 1, unless they prove or are said to be ``overdispersed``.
    """
    checks.one_of("family", family, FAMILIES)
    if exposure is not None and family not in ("poisson", "binomial"):
        raise UsageError("an exposure goes with the families poisson and binomial")
    x, y, *exposures = scatter.ordered(x, y, exposure)
    plan, size = make_plan(x, **options), exposures[0] if exposures else np.ones(len(x))
    checked = is_open(noise)
    if family == "gaussian":
        found = polynomial_map("likelihood", x, y, plan, local)
        return confirmed(found, x, y, plan) if checked else found
    if y.min() < 0 or size.min() < 0 or (y[size == 0] > 0).any():
        raise BadInputError(f"the family {family} takes no negative values, and no counts without exposure")
    if family == "binomial" and (y > size).any():
        raise BadInputError("there are more successes than trials; give the trials as the exposure")
    x, y, size = checks.complete(x, y, np.where(size > 0, size, np.nan))
    if dispersion is not None:
        return likelihood_map("likelihood", x, y, size, plan, family, dispersion)
    if not (overdispersed or family == "gamma") and (y != np.rint(y)).any():
        raise BadInputError(f"the family {family} takes whole counts; for others, say that they are overdispersed")
    dispersion, error = (gamma_dispersion(y), 0.0) if family == "gamma" else count_dispersion(x, y, size, family)
    if not (overdispersed or family == "gamma") and dispersion - OVERDISPERSED_SDS * error <= 1:
        return likelihood_map("likelihood", x, y, size, plan, family, 1.0)  # any other change is one of the rate
    found = likelihood_map("likelihood", x, y, size, plan, family, dispersion)
    return confirmed(found, x, np.cbrt(y / size), plan) if checked else found  # cube roots are nearly Gaussian


def _squared_residuals(x: np.ndarray, y: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Scaled to the variance of the noise. A point that the pilot merely follows says nothing, and is left out."""
    count = int(np.clip(4 * (x[-1] - x[0]) / width, min(len(x), 400), MAX_LOCATIONS - 1)) + 1
    plan = Plan(np.linspace(x[0], x[-1], count), np.array([width]))
    fit = LocalPolynomial(bin_pairs(x, y, plan), plan.bandwidths)
    fitted, share = (np.interp(x, fit.data.lattice.nodes, plane[0]) for plane in (fit.fitted, fit.residual_share))
    squares = scatter.clipped_squares(y - fit.data.offset - fitted) + 1e3 * fit.data.rounding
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
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the variance about a smooth rises or falls: a map for each width of that pilot smooth.

    The ``pilots`` are by default 2, 8 and 32 mean spacings of x, less those too wide to follow the mean.
    """
    x, y = scatter.ordered(x, y)
    plan = make_plan(x, **options)
    x, y = plan.without_strays(x, y)
    spacing = (x[-1] - x[0]) / (len(x) - 1)
    widths = np.unique(
        spacing * np.array(PILOT_SPACINGS, float) if pilots is None else checks.numbers("pilots", pilots)
    )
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
            raise checks.LengthError("a pilot of {} follows the points themselves, and leaves no residuals", width)
        ones = np.ones(len(places))
        dispersion = max(gamma_dispersion(squares), 2) * _overlap(width / spacing)  # more than 2 for long tails
        maps.append(likelihood_map("variance", places, squares, ones, plan.shared_by(len(widths)), "gamma", dispersion))
    found = stack(maps, Axis("pilot", widths))
    return found.noting(significance=plan.significance, points=len(x), smooth_of="squared residual")
