"""A penalised fit to scattered values, and their noise."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.spatial import KDTree
from scipy.special import chdtri, expit, logit

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace.images.radial import Basis

SMOOTHEST, UNEVEN_P = 24, 0.01  # our choices: the terms along which the noise may be seen to vary, and how surely
POOLED_DOF, ADJACENT = 30, 5  # our choices: behind a local variance; and the knots of which the largest is taken


class Family(NamedTuple):
    """With its canonical link, so that the weight of a point is its variance."""

    start: Callable[[np.ndarray], np.ndarray]
    mean: Callable[[np.ndarray], np.ndarray]
    weight: Callable[[np.ndarray], np.ndarray]
    allowed: tuple[float, float]


FAMILIES = {
    "gaussian": Family(lambda y: y, lambda eta: eta, np.ones_like, (-np.inf, np.inf)),
    "poisson": Family(
        lambda y: np.log((y + y.mean()) / 2), lambda eta: np.exp(eta.clip(-25, 60)), lambda m: m, (0, np.inf)
    ),
    "binomial": Family(
        lambda y: logit((y + 0.5) / 2), lambda eta: expit(eta.clip(-25, 25)), lambda m: m - m * m, (0, 1)
    ),
}


class Fit:
    """Penalised least squares, reweighted until it settles. The penalty gives the fit so many degrees of freedom."""

    def __init__(self, basis: Basis, y: np.ndarray, weights: np.ndarray, family: Family, dof: float) -> None:
        design, eta = basis.design, family.start(y)
        typical = float(np.mean(weights * family.weight(family.mean(eta))))
        penalty = np.diag(basis.roughness * basis.penalty_for(dof) * typical)
        linear = family is FAMILIES["gaussian"]
        for _ in range(50):
            variance = family.weight(mean := family.mean(eta))
            own = weights * variance
            information = np.eye(len(penalty)) * own[0] if np.ptp(own) == 0 else (design.T * own) @ design
            factor = linalg.cho_factor(information + penalty)
            self.coefficients = linalg.cho_solve(factor, design.T @ (own * eta + weights * (y - mean)))
            eta, before = design @ self.coefficients, eta
            if linear or np.abs(eta - before).max() < 1e-5:
                break
        else:
            raise BadInputError("the fit does not settle: the values are all at a limit over too wide a region")
        # Times white noise, this is the noise of the coefficients.
        self.root = linalg.cho_solve(factor, linalg.cholesky(information + 1e-12 * typical * np.eye(len(penalty))).T)


def _varies(basis: Basis, squares: np.ndarray) -> bool:
    """Breusch and Pagan's test, on ranks so that heavy tails do not pass for it."""
    count, ranks = len(squares), np.argsort(np.argsort(squares))
    scores = -np.log1p(-(ranks + 0.5) / count)
    terms = basis.design[:, np.argsort(basis.roughness)[:SMOOTHEST]]
    along = (scores - scores.mean()) / scores.std() @ terms
    return bool(along @ along > chdtri(terms.shape[1] - 1, UNEVEN_P))


def variances(basis: Basis, at: np.ndarray, knots: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Of the points, from the residuals of the closest fit; and their degrees of freedom, if all are the same."""
    squares = (y - basis.design @ (y @ basis.design)) ** 2
    freedom = np.maximum(1 - np.einsum("nk,nk->n", basis.design, basis.design), 1e-6)
    least = max(1e-7 * np.abs(y).max(), 1e-9) ** 2
    if (dof := freedom.sum()) < 2 * POOLED_DOF or squares.sum() / dof < least or not _varies(basis, squares / freedom):
        return np.full(len(y), max(squares.sum() / dof, least)), dof
    tree = KDTree(knots)
    owners, nearest = tree.query(at)[1], tree.query(knots, len(knots))[1]
    sums, dofs = (np.bincount(owners, one, len(knots))[nearest].cumsum(axis=1) for one in (squares, freedom))
    enough = np.arange(len(knots)), (dofs >= POOLED_DOF).argmax(axis=1)
    # The largest nearby allows for the estimate's own noise, and for a step.
    local = (sums[enough] / dofs[enough])[nearest[:, :ADJACENT]].max(axis=1)
    return np.maximum(local, max(least, 1e-6 * local.max()))[owners], math.inf
