"""BSiZer, after Erästö and Holmström (2005, 2007): the credible slopes of smooths of the posterior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks, scatter
from solarseg_cli.scalespace.correlation import confirmed
from solarseg_cli.scalespace.credibility import credible, largest_departures
from solarseg_cli.scalespace.curves.gibbs import HYPERPRIOR, gibbs_draws
from solarseg_cli.scalespace.curves.ringing import Nodes, without_ringing
from solarseg_cli.scalespace.curves.splines import Knots
from solarseg_cli.scalespace.grids import MAX_DENSE_LOCATIONS, Plan, make_plan
from solarseg_cli.scalespace.maps import shown, standardised
from solarseg_cli.scalespace.noise import difference_sd
from solarseg_cli.scalespace.penalty import SplineBasis, best_posterior, shrinkage
from solarseg_cli.scalespace.resampling import require_room
from solarseg_cli.scalespace.result import Axis, ScaleSpace, signs

NEGLIGIBLE = 1e-3  # of the largest term of a draw


@dataclass(frozen=True)
class Curves:
    """Draws of a curve, as coefficients of y - offset in the first splines of a basis."""

    basis: SplineBasis
    draws: np.ndarray
    offset: float
    info: dict[str, Any]
    nodes: Nodes
    penalty: float  # of the prior

    def _multipliers(self, plan: Plan) -> np.ndarray:
        return shrinkage(self.basis.roughness[: self.draws.shape[1]], self.basis.penalties(plan.bandwidths))

    def smoothed(self, plan: Plan, derivative: int) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean, and the draws' departures from it as (bandwidth, draw, location)."""
        mean, multipliers = self.draws.mean(axis=0), self._multipliers(plan)
        shapes, departures = self.basis.at(plan.grid, derivative).T[: len(mean)], self.draws - mean
        sd = np.maximum(departures.std(axis=0), 1e-300)
        standard = (departures / sd).astype(np.float32)
        cells = np.empty((len(multipliers), len(standard), len(plan.grid)), np.float32)
        for row, own in zip(cells, multipliers * sd, strict=True):
            sizes = own * np.abs(shapes).max(axis=1)
            kept = np.flatnonzero(sizes >= NEGLIGIBLE * sizes.max())[-1] + 1
            np.matmul(standard[:, :kept], (own[:kept, None] * shapes[:kept]).astype(np.float32), out=row)
        return multipliers * mean @ shapes + self.offset * (derivative == 0), cells

    def without_ringing(self, found: ScaleSpace, plan: Plan, limits: np.ndarray) -> ScaleSpace:
        basis, slopes = self.basis, self.basis.at(plan.grid, 1)
        kept = shrinkage(basis.roughness, basis.penalties(plan.bandwidths)) * shrinkage(basis.roughness, self.penalty)
        return without_ringing(found, self.nodes, lambda row, cells: basis.weights(slopes[cells], kept[row]), limits)

    def family(self, plan: Plan) -> np.ndarray:
        levels = self.basis.at(plan.grid).T[: self.draws.shape[1]]
        return self.offset + self._multipliers(plan) * self.draws.mean(axis=0) @ levels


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
    coefficients = basis.coefficients(sums := knots.sums(x, centred, weights))
    within = np.sum(weights * (centred - knots.shares.T @ (basis.values @ coefficients)) ** 2)
    prior_variance = max(min(difference_sd(x, y) ** 2, np.median(variances)), scatter.rounding(y))
    exact = best_posterior(coefficients, basis.roughness, prior_variance + within, 1 + len(x) - len(knots.places))
    fitted = {"sd": exact.noise_variance**0.5}
    if noise == "ar1" or x_error or hyperprior:
        model = basis, exact, prior_variance, hyperprior or HYPERPRIOR
        draws, fitted = gibbs_draws(x, centred, weights, *model, noise == "ar1", x_error, random, count)
    else:
        draws = exact.draw(random, count)
    # Beside a sharp feature the prior is so rough that it takes some of the noise for the curve.
    variance, info = (
        max(exact.noise_variance, prior_variance, np.median(variances)),
        {"noise": noise or name, "noise_parameters": fitted},
    )
    return Curves(
        basis, draws, float(y.mean()), info, Nodes(basis.counts, sums, variance * basis.counts), exact.penalty
    )


def credible_map(
    method: str, plan: Plan, mean: np.ndarray, departures: np.ndarray, rule: str, credibility: float, scope: str
) -> ScaleSpace:
    """From what ``Curves.smoothed`` gives."""
    checks.one_of("scope", scope, ("map", "row"))
    checks.share("credibility", credibility)
    sd, largest = (np.array(part, float) for part in zip(*map(largest_departures, departures), strict=True))
    z, limits = standardised(mean, sd, np.array(True)), None
    if rule == "band":
        limits = np.resize(
            np.quantile(largest.max(axis=0) if scope == "map" else largest, credibility, axis=-1), len(z)
        )
        classes = signs(z, limits, np.array(True))
    else:
        cells = (departures + mean[:, None].astype(np.float32)).swapaxes(0, 1)
        parts = [cells] if scope == "map" else np.split(cells, len(mean), axis=1)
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
    x_error = float(checks.numbers("x_error", x_error))
    plan = make_plan(x, "global", MAX_DENSE_LOCATIONS, bandwidths=bandwidths, grid=grid, seed=seed, resamples=draws)
    require_room(plan)
    curves = posterior_curves(x, y, plan.random(), draws, noise, *errors, hyperprior=hyperprior, x_error=x_error)
    found = credible_map("bsizer", plan, *curves.smoothed(plan, 1), rule, credibility, scope)
    limits = np.full(len(plan.bandwidths), ndtri(credibility)) if found.threshold is None else found.threshold
    found = curves.without_ringing(replace(found, smooth=curves.family(plan), tables=shown(x, y)), plan, limits)
    found = found.noting(points=len(x), **curves.info, **plan.info)
    plan = replace(plan, significance=1 - credibility)
    return found if noise or errors else confirmed(found, x, y, plan, "local-robust")
