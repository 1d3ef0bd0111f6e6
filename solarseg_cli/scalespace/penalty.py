"""Engine P: with the roughness penalty diagonal, a smoother or a posterior is a multiplier of coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from solarseg_cli.errors import BadInputError

NEGLIGIBLE = 1e-5  # of a multiplier


def shrinkage(roughness: np.ndarray, penalty: np.ndarray | float) -> np.ndarray:
    """The multipliers of the smoother (I + penalty Q)⁻¹, as (penalty..., coefficient)."""
    return 1 / (1 + np.multiply.outer(penalty, roughness))


def surviving(multipliers: np.ndarray) -> int:
    """How many of these, which fall from 1, matter."""
    return int(np.count_nonzero(multipliers > NEGLIGIBLE))


class SplineBasis:
    """Natural cubic splines on increasing knots, orthonormal under the counts, in order of ``roughness``.

    The roughness is the integral of the squared second derivative. It is zero for the first two, which are lines.
    """

    def __init__(self, knots: np.ndarray, counts: np.ndarray) -> None:
        if len(knots) < 4:
            raise BadInputError(f"x has {len(knots)} distinct values, and a spline needs 4")
        self.knots, self.counts = knots, counts
        span, root = knots[-1] - knots[0], np.sqrt(counts)[:, None]
        u = (knots - knots[0]) / span
        lines, bends = np.hsplit(np.linalg.qr(root * np.vander(u, 2, increasing=True), "complete")[0], [2])
        # The penalty's inverse is decomposed: that keeps the smooth end exact, however close two knots are.
        sizes, vectors = np.linalg.eigh((root * bends).T @ (np.abs(u - u[:, None]) ** 3 / 12) @ (root * bends))
        self.roughness = np.concatenate([[0, 0], 1 / (np.maximum(sizes[::-1], 1e-16 * sizes[-1]) * span**3)])
        self.values = np.hstack([lines, bends @ vectors[:, ::-1]]) / root  # (knot, coefficient)

    def coefficients(self, sums: np.ndarray) -> np.ndarray:
        """Of the spline through the means, from the sums of y at the knots. White noise stays white."""
        return sums @ self.values

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(self.knots, self.values, bc_type="natural")

    def at(self, places: np.ndarray, derivative: int = 0) -> np.ndarray:
        """(place, coefficient). Beyond the knots, a natural spline is a line."""
        spline, inside = self._spline, np.clip(places, self.knots[0], self.knots[-1])
        values = spline(inside, derivative)
        if derivative == 0 and (beyond := places != inside).any():
            values[beyond] += (places - inside)[beyond, None] * spline(inside[beyond], 1)
        return values

    def weights(self, shapes: np.ndarray, multipliers: np.ndarray) -> np.ndarray:
        """(place, knot): from the sums at the knots to a smooth, whose (place, coefficient) ``shapes`` are given."""
        kept = surviving(multipliers)
        return shapes[:, :kept] * multipliers[:kept] @ self.values[:, :kept].T

    def penalties(self, bandwidths: np.ndarray) -> np.ndarray:
        """Those that smooth like a kernel of these widths (Silverman 1984)."""
        return self.counts.sum() / (self.knots[-1] - self.knots[0]) * bandwidths**4


@dataclass(frozen=True)
class Posterior:
    """Of the coefficients, for white noise of unknown variance and a prior precision of penalty Q / variance.

    It is Student's t (Holmström et al. 2011). Any orthonormal basis will do, with arrays of any one shape.
    """

    coefficients: np.ndarray  # of the data
    roughness: np.ndarray
    penalty: float
    known_squares: float  # the prior's dof x variance, and any sum of squares outside the basis
    known_dof: float  # their degrees of freedom

    @property
    def dof(self) -> float:
        return self.known_dof + int(np.count_nonzero(self.roughness))

    @property
    def mean(self) -> np.ndarray:
        return self.coefficients * shrinkage(self.roughness, self.penalty)

    @property
    def noise_variance(self) -> float:
        rough = self.penalty * self.roughness
        return float(np.sum(self.coefficients**2 * rough / (1 + rough)) + self.known_squares + 1e-300) / self.dof

    @property
    def log_evidence(self) -> float:
        rough = self.penalty * self.roughness[self.roughness > 0]
        return float(-np.log1p(1 / rough).sum() - self.dof * np.log(self.noise_variance)) / 2

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        """(draw, coefficient...)."""
        scales = np.sqrt(self.noise_variance * self.dof / random.chisquare(self.dof, count))
        noise = random.standard_normal((count, *self.roughness.shape))
        return self.mean + noise * np.multiply.outer(scales, np.sqrt(shrinkage(self.roughness, self.penalty)))


def best_posterior(coefficients: np.ndarray, roughness: np.ndarray, squares: float, dof: float) -> Posterior:
    """With the penalty of the largest marginal likelihood."""

    def at(log_penalty: float) -> Posterior:
        return Posterior(coefficients, roughness, float(np.exp(log_penalty)), squares, dof)

    rough = roughness[roughness > 0]
    trials = np.arange(-np.log(rough.max()) - 4, -np.log(rough.min()) + 8, 2.0)  # there can be several maxima
    best = max(trials, key=lambda trial: at(trial).log_evidence)
    return at(minimize_scalar(lambda trial: -at(trial).log_evidence, bounds=(best - 2, best + 2)).x)
