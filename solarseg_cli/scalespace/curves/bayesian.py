"""BSiZer, after Erästö and Holmström (2005, 2007): the credible slopes of smooths of the posterior."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks, scatter
from solarseg_cli.scalespace.credibility import band_width, credible
from solarseg_cli.scalespace.curves.gibbs import HYPERPRIOR, gibbs_draws
from solarseg_cli.scalespace.curves.splines import NEGLIGIBLE, Knots
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import MAX_DENSE_LOCATIONS, Plan, make_plan
from solarseg_cli.scalespace.maps import shown, standardised
from solarseg_cli.scalespace.noise import difference_sd
from solarseg_cli.scalespace.penalty import SplineBasis, best_posterior, shrinkage
from solarseg_cli.scalespace.resampling import require_room
from solarseg_cli.scalespace.result import Axis, ScaleSpace


@dataclass(frozen=True)
class Curves:
    """Draws of a curve, as coefficients of y - offset in the first splines of a basis."""

    basis: SplineBasis
    draws: np.ndarray
    offset: float
    info: dict[str, object]

    def smoothed(self, plan: Plan, derivative: int, draws: np.ndarray | None = None) -> np.ndarray:
        """(draw, bandwidth, location), less the offset."""
        draws = self.draws if draws is None else draws
        multipliers = shrinkage(self.basis.roughness[: draws.shape[1]], self.basis.penalties(plan.bandwidths))
        shapes = self.basis.at(plan.grid, derivative).T
        cells = np.empty((len(draws), len(multipliers), len(plan.grid)))
        for row, own in enumerate(multipliers):
            kept = np.count_nonzero(own > NEGLIGIBLE)
            cells[:, row] = draws[:, :kept] @ (own[:kept, None] * shapes[:kept])
        return cells

    def family(self, plan: Plan) -> np.ndarray:
        return self.offset + self.smoothed(plan, 0, self.draws.mean(axis=0, keepdims=True))[0]


def posterior_curves(
    x: np.ndarray,
    y: np.ndarray,
    random: np.random.Generator,
    count: int,
    noise: str | None = None,
    *errors: np.ndarray,
    hyperprior: tuple[float, float] | None = None,
    x_error: float = 0.0,
) -> Curves:
    """x is increasing. The noise model fixes the points' relative weights; its level is part of the posterior."""
    if noise == "ar1" and (errors or x_error):
        raise UsageError("correlated noise cannot be combined with errors in x or y")
    variances, name = scatter.point_variances(x, y, "constant" if noise == "ar1" else noise, *errors)
    weights, knots, centred = np.median(variances) / variances, Knots.of(x), y - y.mean()
    basis = SplineBasis(knots.places, knots.shares @ weights)
    coefficients = basis.coefficients(knots.sums(x, centred, weights))
    within = np.sum(weights * (centred - knots.shares.T @ (basis.values @ coefficients)) ** 2)
    prior_variance = max(min(difference_sd(x, y) ** 2, np.median(variances)), scatter.rounding(y))
    exact = best_posterior(coefficients, basis.roughness, prior_variance + within, 1 + len(x) - len(knots.places))
    fitted = {"sd": exact.noise_variance**0.5}
    if noise == "ar1" or x_error or hyperprior:
        model = basis, exact, prior_variance, hyperprior or HYPERPRIOR
        draws, fitted = gibbs_draws(x, centred, weights, *model, noise == "ar1", x_error, random, count)
    else:
        draws = exact.draw(random, count)
    return Curves(basis, draws, float(y.mean()), {"noise": noise or name, "noise_parameters": fitted})


def credible_map(method: str, plan: Plan, cells: np.ndarray, rule: str, credibility: float, scope: str) -> ScaleSpace:
    """From (draw, bandwidth, location)."""
    checks.one_of("scope", scope, ("map", "row"))
    checks.share("credibility", credibility)
    mean, parts = cells.mean(axis=0), [cells] if scope == "map" else np.split(cells, cells.shape[1], axis=1)
    sd = np.array([cells[:, row].std(axis=0, ddof=1) for row in range(cells.shape[1])])
    z, limits = standardised(mean, sd, np.array(True)), None
    if rule == "band":
        limits = np.resize([band_width(part, credibility) for part in parts], len(mean))
        classes = (np.sign(z) * (np.abs(z) > limits[:, None])).astype(np.int8)
    else:
        classes = np.concatenate([credible(part, rule, credibility) for part in parts])
    info = {"rule": rule, "credibility": credibility, "scope": scope, "seed": plan.seed}
    scale, along = Axis("bandwidth", plan.bandwidths, log=True), Axis("x", plan.grid)
    return ScaleSpace(method, classes, scale, (along,), estimate=mean, sd=sd, statistic=z, threshold=limits, info=info)


def bsizer(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str | None = None,
    error: ArrayLike | None = None,
    x_error: float = 0.0,
    hyperprior: tuple[float, float] | None = None,
    rule: str = "band",
    credibility: float = 0.95,
    scope: str = "map",
    draws: int = 1000,
    bandwidths: ArrayLike | None = None,
    grid: tuple[float, float, int] | None = None,
    seed: int = 0,
) -> ScaleSpace:
    """Where the smooths of the curve credibly rise or fall. No cell is too sparse, so a few precise points will do.

    The posterior is exact, with the roughness that the data favour. A Gibbs sampler takes over with a gamma
    ``hyperprior`` (shape, rate) on it, with ``noise="ar1"``, or with ``x_error``, the standard deviation of x.
    """
    x, y, *errors = scatter.ordered(x, y, error, least=6)
    plan = make_plan(x, "global", MAX_DENSE_LOCATIONS, bandwidths=bandwidths, grid=grid, seed=seed, resamples=draws)
    require_room(plan)
    curves = posterior_curves(x, y, plan.random(), draws, noise, *errors, hyperprior=hyperprior, x_error=x_error)
    found = credible_map("bsizer", plan, curves.smoothed(plan, 1), rule, credibility, scope)
    return find_features(replace(found, smooth=curves.family(plan), tables=shown(x, y))).noting(
        points=len(x), **curves.info
    )
