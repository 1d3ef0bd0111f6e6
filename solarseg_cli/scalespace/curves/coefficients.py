"""Varying coefficients, after Zhang and Mei (2012) and Zhang et al. (2013): y = sum of beta_j(x) covariate_j."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import scatter
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.correlation import confirmed, is_open
from solarseg_cli.scalespace.grids import MAX_DENSE_LOCATIONS, Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial, gaussian, invert
from solarseg_cli.scalespace.maps import gaussian_multiplicity, judged_map, stacked, standardised
from solarseg_cli.scalespace.noise import pooled
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace

MAX_COVARIATES, MAX_POINTS, MAX_ROBUST_POINTS = 8, 200_000, 20_000
ROBUST_STEPS, ROBUST_FITS_PER_BANDWIDTH = 15, 3


def _blocks(moments: Sequence[np.ndarray]) -> np.ndarray:
    """The matrix for the design (z, z u), from the moments 0 to 2 of u, each (covariate, covariate, ...)."""
    return np.concatenate([np.concatenate(moments[row : row + 2], axis=1) for row in (0, 1)])


def _least_squares(design: LocalPolynomial, z: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Levels, slopes, their deviations and statistics, as (covariate, bandwidth, location)."""
    data, terms, sums = design.data, z.shape[1], design.gaussians.sums
    shares, products = data.lattice.matrix(data.x), (z[:, :, None] * z[:, None]).reshape(len(z), -1)

    def binned(weights: np.ndarray) -> np.ndarray:
        return (shares @ (products * weights[:, None])).T.reshape(terms, terms, -1)

    counts = binned(np.ones(len(z)))[:, :, None]
    inverse, regular = invert(
        _blocks(sums(counts, 0, 1, 2)),
        1e-11 * len(z) * np.minimum(1, (np.ptp(data.x) / design.bandwidths[:, None]) ** 2),
    )
    fits = np.einsum("ab...,b...->a...", inverse, np.concatenate(sums((shares @ (z * y[:, None])).T[:, None], 0, 1)))
    free = np.clip(1 - 1.3 * terms / np.maximum(design.node_ess, 1e-6), 0.1, 1)  # about what a fit leaves of the noise
    residuals = [y - (z * (shares.T @ levels.T)).sum(axis=1) for levels in fits[:terms].swapaxes(0, 1)]
    squares = np.array(residuals) ** 2 + scatter.rounding(y) + 1e-15 * np.var(y)
    own = np.stack([binned(row) for row in squares], axis=2) / free
    smooth = pooled(data, design.bandwidths, (shares @ squares.T).T, free) * counts
    meats = (_blocks(sums(one, 0, 1, 2, times=2)) for one in (own, smooth))
    variance = np.max(
        [np.einsum("ja...,ab...,jb...->j...", inverse[terms:], one, inverse[terms:]) for one in meats], axis=0
    )
    planes = (
        fits[:terms],
        fits[terms:] / design.bandwidths[:, None],
        np.sqrt(np.abs(variance)) / design.bandwidths[:, None],
    )
    level, slope, sd = (design.at_grid(np.where(regular, plane, np.nan)) for plane in planes)
    return [level, slope, sd, standardised(slope, sd, np.isfinite(slope))]


def _absolute_fits(x: np.ndarray, z: np.ndarray, y: np.ndarray, places: np.ndarray, width: float) -> np.ndarray:
    """As ``_least_squares`` for one row, under absolute loss. The statistic is the score of the residuals' signs."""
    first, stop = np.searchsorted(x, places - 4 * width), np.searchsorted(x, places + 4 * width)
    points = first[:, None] + np.arange(max((stop - first).max(), 1))
    inside, points = points < stop[:, None], np.minimum(points, len(x) - 1)
    u, own, terms = (x[points] - places[:, None]) / width, y[points], z.shape[1]
    kernel, columns = gaussian(u) * inside, np.concatenate([z[points], z[points] * u[..., None]], axis=2)

    def solver(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = (columns * weights[..., None]).swapaxes(1, 2)
        inverse, regular = invert(np.moveaxis(weighted @ columns, 0, -1))
        return np.moveaxis(inverse, -1, 0) @ weighted, regular

    linear, regular = solver(kernel)
    weights, floor = linear, 1e-4 * np.median(np.abs(np.diff(y))) + np.sqrt(scatter.rounding(y))
    for _ in range(ROBUST_STEPS):
        fit = weights @ own[..., None]
        residuals = own - (columns @ fit)[..., 0]
        weights = solver(kernel / np.maximum(np.abs(residuals), floor))[0]
    levers = linear[:, terms:]
    directions = levers / np.where(inside, kernel, 1)[:, None]  # each slope's column, less what the others explain
    sizes = np.maximum((levers * directions).sum(axis=2, keepdims=True), 1e-300)
    flat = residuals[:, None] + fit[:, terms:] * directions / sizes
    norms = np.sqrt((levers**2).sum(axis=2))
    scores = standardised((levers * np.clip(flat / (30 * floor), -1, 1)).sum(axis=2), norms, regular[:, None])
    # The deviation takes the residuals' density at zero from their weighted median size, as for Gaussian noise.
    order = np.argsort(np.abs(residuals), axis=1)
    mass = np.take_along_axis(kernel, order, 1).cumsum(axis=1)
    middle = np.take_along_axis(
        np.abs(residuals), np.take_along_axis(order, (mass < mass[:, -1:] / 2).sum(1)[:, None], 1), 1
    )
    planes = fit[:, :terms, 0], fit[:, terms:, 0] / width, 1.858 * middle * norms / width, scores
    return np.where(regular, np.array(planes).swapaxes(1, 2), np.nan)


def _least_absolute(x: np.ndarray, z: np.ndarray, y: np.ndarray, plan: Plan) -> list[np.ndarray]:
    rows = []
    for width in plan.bandwidths:
        count = int(np.clip(ROBUST_FITS_PER_BANDWIDTH * np.ptp(plan.grid) / width, 12, len(plan.grid)))
        places = np.linspace(plan.grid[0], plan.grid[-1], count)
        fits = _absolute_fits(x, z, y, places, width)
        rows.append([[np.interp(plan.grid, places, term) for term in plane] for plane in fits])
    return list(np.array(rows).transpose(1, 2, 0, 3))


def varying(
    x: ArrayLike,
    y: ArrayLike,
    covariates: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    no_intercept: bool = False,
    robust: bool = False,
    noise: str | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where each coefficient of y on the (point, covariate) array rises or falls with x: a stack of maps."""
    x, y, z = scatter.ordered(x, y, covariates)
    z, most = z.reshape(len(x), -1), MAX_ROBUST_POINTS if robust else MAX_POINTS
    names = list(names or (f"covariate {j + 1}" for j in range(z.shape[1])))
    if z.shape[1] > MAX_COVARIATES or len(x) > most:
        raise BadInputError(f"this takes up to {MAX_COVARIATES} covariates and {most:,} points")
    offset = 0.0 if no_intercept else float(np.median(y))
    if not no_intercept:
        z, names = np.column_stack([np.ones(len(x)), z]), ["intercept", *names]
    units = np.maximum(np.sqrt(np.mean(z**2, axis=0)), 1e-300)
    if np.linalg.matrix_rank(z / units, rtol=1e-4) < z.shape[1]:
        raise BadInputError("a covariate is constant, or a combination of the others")
    plan = make_plan(x, "global", MAX_DENSE_LOCATIONS, **options)
    design = LocalPolynomial(bin_pairs(x, y, plan), plan.bandwidths)
    planes = (
        _least_absolute(x, z / units, y - offset, plan) if robust else _least_squares(design, z / units, y - offset)
    )
    maps = []
    # To first order, each coefficient's smooth is the least-squares smooth of its scores.
    levers, shared = np.linalg.pinv(z / units), plan.shared_by(len(names))
    residuals = y - z / units @ (levers @ y)
    scores = len(x) * levers * residuals
    for j, (unit, level, slope, sd, statistic) in enumerate(zip(units, *planes, strict=True)):
        usable = np.isfinite(slope) & design.regular & (design.ess >= MIN_ESS * len(names))
        found = judged_map(
            "varying",
            shared,
            slope / unit,
            sd / unit,
            usable,
            gaussian_multiplicity(plan, len(x), design.ess, usable),
            statistic=np.where(usable, statistic, 0),
            info={"points": len(x), "noise": "distribution-free" if robust else "local", "smooth_of": "coefficient"},
            smooth=np.where(usable, level / unit + (j == 0) * offset, np.nan),
            ess=design.ess,
        )
        maps.append(confirmed(found, x, residuals, shared, scores=scores[j] / unit) if is_open(noise) else found)
    return stacked(maps, Axis("coefficient", np.array(names)), plan)
