"""Engine L: each cell of a map is a weighted sum of the data.

On a lattice, Gaussian weights make every sum a convolution, and all bandwidths are done at once. Arrays are
(bandwidth, node); ``at_grid`` cuts them down to the map's locations.
"""

import math
from functools import cached_property

import numpy as np
from scipy import fft

from solarseg_cli.scalespace.binning import Binned, Lattice, bin_pairs
from solarseg_cli.scalespace.grids import Plan

FFT_ERROR = 1e-13  # of a convolution, relative to its largest possible value


def gaussian(u: np.ndarray, side: int = 0) -> np.ndarray:
    """exp(-u²/2), with no slow subnormal numbers."""
    kernel = np.exp(-0.5 * np.minimum(u * u, 300))
    return kernel * (u * side > 0) if side else kernel


class Gaussians:
    """Sums over the nodes of u^power exp(-u²/2)^times, where u is the distance to the node in bandwidths.

    A ``side`` of -1 or +1 takes only the nodes to the left or to the right, and ``reach`` only the near ones.
    """

    def __init__(self, lattice: Lattice, bandwidths: np.ndarray, side: int = 0, reach: float = np.inf) -> None:
        self.size, self.length = lattice.size, fft.next_fast_len(2 * lattice.size - 1, real=True)
        self._u = np.arange(lattice.size) * (lattice.step / bandwidths[:, None])
        self._kernel = np.where(self._u <= reach, gaussian(self._u), 0) if reach < np.inf else gaussian(self._u)
        self._side, self._spectra = side, dict[tuple[int, int], np.ndarray]()

    def _spectrum(self, power: int, times: int) -> np.ndarray:
        if (power, times) not in self._spectra:
            half = math.prod([self._u] * power + [self._kernel] * (times - 1), start=self._kernel)
            lags = np.zeros((len(half), self.length))
            if self._side <= 0:
                np.multiply(half, (-1) ** power, out=lags[:, : self.size])
            if self._side >= 0:
                lags[:, : -self.size : -1] = half[:, 1:]
            lags[:, 0] *= not self._side
            self._spectra[power, times] = fft.rfft(lags)
        return self._spectra[power, times]

    def sums(self, values: np.ndarray, *powers: int, times: int = 1) -> list[np.ndarray]:
        """For each power. ``values`` is (node,), or (..., bandwidth or 1, node), and sets the precision."""
        spectrum = fft.rfft(values, self.length)
        products = (spectrum * self._spectrum(power, times).astype(spectrum.dtype, copy=False) for power in powers)
        return [fft.irfft(product, self.length)[..., : self.size] for product in products]


def invert(matrix: np.ndarray, floors: np.ndarray | float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Inverses of many small positive matrices, (row, column, ...), and which of them are regular.

    A pivot must pass its floor, (row, ...), and keep some digits. The inverse of any other matrix is zero.
    """
    work, regular = matrix.astype(float), np.ones(matrix.shape[2:], bool)
    for k, floor in enumerate(np.broadcast_to(floors, matrix.shape[1:])):
        regular &= work[k, k] > floor + 1e-9 * np.abs(matrix[k, k])
        pivot = regular / np.where(regular, work[k, k], 1)
        work[k, k] = 1
        work[k] *= pivot
        for row in set(range(len(work))) - {k}:
            factor, work[row, k] = work[row, k].copy(), 0
            work[row] -= factor * work[k]
    work *= regular
    return work, regular


def hankel(moments: list[np.ndarray]) -> np.ndarray:
    """The normal matrix of a polynomial fit, from its moments."""
    size = (len(moments) + 1) // 2
    return np.array([moments[row : row + size] for row in range(size)])


def quadratic(coefficients: np.ndarray, moments: list[np.ndarray]) -> np.ndarray:
    """The sum of squares of a polynomial, from its coefficients and the moments of the weights."""
    terms = (a * sum(b * moments[i + j] for j, b in enumerate(coefficients)) for i, a in enumerate(coefficients))
    return np.maximum(sum(terms), 0)


class LocalPolynomial:
    """A derivative of the local line, or of the local parabola for the second derivative."""

    def __init__(self, data: Binned, bandwidths: np.ndarray, derivative: int = 1, side: int = 0) -> None:
        self.data, self.bandwidths, self.derivative, self.side = data, bandwidths, derivative, side
        self.degree, lattice = max(derivative, 1), data.lattice
        self.gaussians = Gaussians(lattice, bandwidths, side)
        moments = self.gaussians.sums(data.counts, *range(2 * self.degree + 1))
        self.node_ess = np.maximum(moments[0], 0)
        # Binning spreads tied points over two nodes, which must not pass for a design that shows a slope.
        spacing = (lattice.step / bandwidths[:, None]) ** 2
        error = FFT_ERROR * data.counts.sum()
        span = np.minimum(spacing * lattice.size**2, 1)
        floors = [error * span**k + (0, 0.26, 0.02)[k] * spacing**k * self.node_ess for k in range(self.degree + 1)]
        self.inverse, self.node_regular = invert(hankel(moments), np.array(floors))
        self._polynomial = self.inverse[derivative] * math.factorial(derivative) / bandwidths[:, None] ** derivative
        self.projections = np.array(self.gaussians.sums(data.sums, *range(self.degree + 1)))

    def at_grid(self, values: np.ndarray) -> np.ndarray:
        return values[..., self.data.lattice.window]

    @property
    def ess(self) -> np.ndarray:
        return self.at_grid(self.node_ess)

    @property
    def regular(self) -> np.ndarray:
        return self.at_grid(self.node_regular)

    @cached_property
    def fitted(self) -> np.ndarray:
        """At the nodes, less the data's offset. Where no line can be fitted, the local mean."""
        mean = self.projections[0] / np.maximum(self.node_ess, 1e-6)
        return np.where(self.node_regular, (self.inverse[0] * self.projections).sum(axis=0), mean)

    @property
    def smooth(self) -> np.ndarray:
        return np.where(self.regular, self.at_grid(self.fitted) + self.data.offset, np.nan)

    @property
    def estimate(self) -> np.ndarray:
        level = self.data.offset if self.derivative == 0 else 0
        return np.where(self.regular, self.at_grid((self._polynomial * self.projections).sum(axis=0)) + level, np.nan)

    def project(self, sums: np.ndarray) -> list[np.ndarray]:
        """Other sums at the nodes, (node,) or (..., bandwidth or 1, node), as ``combined`` takes them."""
        return [self.at_grid(one) for one in self.gaussians.sums(sums, *range(self.degree + 1))]

    def combined(self, projections: list[np.ndarray], factor: np.ndarray | float = 1.0) -> np.ndarray:
        """Their estimate, times a factor for each cell."""
        first, *others = (self.at_grid(self._polynomial) * factor).astype(projections[0].dtype)
        total = first * projections[0]
        for coefficient, projection in zip(others, projections[1:], strict=True):
            total += coefficient * projection
        return total

    def apply(self, sums: np.ndarray, factor: np.ndarray | float = 1.0) -> np.ndarray:
        return self.combined(self.project(sums), factor)

    def variance(self, node_variances: np.ndarray) -> np.ndarray:
        """Of the estimate, if the sums at the nodes are independent and have these variances."""
        moments = self.gaussians.sums(node_variances, *range(2 * self.degree + 1), times=2)
        moments[0] = moments[0] + 1e-3 * FFT_ERROR * node_variances.sum(axis=-1, keepdims=True)
        return self.at_grid(quadratic(self._polynomial, moments))

    @cached_property
    def residual_share(self) -> np.ndarray:
        """At the nodes: the variance of a residual over that of the noise."""
        moments = self.gaussians.sums(self.data.counts, *range(2 * self.degree + 1), times=2)
        share = 1 - 2 * self.inverse[0, 0] + quadratic(self.inverse[0], moments)
        return np.clip(np.where(self.node_regular, share, 1 - 1 / np.maximum(self.node_ess, 1)), 0, 1)

    def weights(self, row: int) -> np.ndarray:
        """The (location, node) matrix that takes the sums at the nodes to one row of the estimate."""
        nodes = np.arange(self.data.lattice.size)
        u = (nodes - self.at_grid(nodes)[:, None]) * (self.data.lattice.step / self.bandwidths[row])
        terms = self.at_grid(self._polynomial[:, row])[:, :, None]
        return np.polynomial.polynomial.polyval(u, terms, tensor=False) * gaussian(u, self.side)


def design_of(x: np.ndarray, plan: Plan, derivative: int = 1) -> LocalPolynomial:
    """For its weights, which depend on x alone."""
    return LocalPolynomial(bin_pairs(x, np.zeros(len(x)), plan), plan.bandwidths, derivative)


def spread_of(weights: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For any (location, node) weights: each cell's variance, and its correlation with the next cell.

    ``covariance`` is that of the sums at the nodes: a matrix, or its diagonal.
    """
    weighted = weights * covariance if covariance.ndim == 1 else weights @ covariance
    variance = np.maximum(np.einsum("ij,ij->i", weighted, weights), 0)
    scale = np.sqrt(variance[1:]) * np.sqrt(variance[:-1])
    products = np.einsum("ij,ij->i", weighted[1:], weights[:-1])
    correlation = np.divide(products, scale, out=np.ones_like(scale), where=scale > 0)
    return variance, np.append(correlation, correlation[-1])
