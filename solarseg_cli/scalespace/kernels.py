"""Engine L for samples: a derivative of a kernel estimate is a mean over the points, with the variance of a mean."""

import math
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import hermite_e, polynomial
from scipy import fft

from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.linear import FFT_ERROR, Gaussians
from solarseg_cli.scalespace.maps import gaussian_multiplicity, judged_map, null_maxima, standardised
from solarseg_cli.scalespace.result import BY_DERIVATIVE, MIN_ESS, ScaleSpace

ROOT_2PI = math.sqrt(2 * math.pi)


class Kernel(Protocol):
    """Sums over the nodes, from (node,) or (..., 1, node) to (..., bandwidth, location)."""

    def sums(self, values: np.ndarray, derivative: int, times: int = 1) -> np.ndarray:
        """Weighted by a derivative of the kernel, to the power ``times``."""

    def ess(self, counts: np.ndarray) -> np.ndarray:
        """Weighted by the kernel over its height."""


class GaussianKernel:
    def __init__(self, lattice: Lattice, bandwidths: np.ndarray, reach: float = np.inf) -> None:
        self.gaussians = Gaussians(lattice, bandwidths, reach=reach)
        self.window, self.widths = lattice.window, bandwidths[:, None]

    def sums(self, values: np.ndarray, derivative: int, times: int = 1) -> np.ndarray:
        factors = polynomial.polypow(hermite_e.herme2poly([0] * derivative + [1]), times)
        powers = np.flatnonzero(factors).tolist()
        terms = zip(factors[powers], self.gaussians.sums(values, *powers, times=times), strict=True)
        total = np.sum([factor * term[..., self.window] for factor, term in terms], axis=0)
        return total / (ROOT_2PI * self.widths ** (derivative + 1)) ** times

    def ess(self, counts: np.ndarray) -> np.ndarray:
        return self.sums(counts, 0) * ROOT_2PI * self.widths


def periodic_table(harmonics: np.ndarray, period: float, size: int, derivative: int) -> np.ndarray:
    """A derivative of a periodic kernel at ``size`` even lags, from its (bandwidth, harmonic) Fourier coefficients."""
    waves = 2j * np.pi / period * np.arange(size // 2 + 1)
    return fft.irfft(harmonics * waves**derivative, size) * size / period


def wrapped_harmonics(bandwidths: np.ndarray, period: float, size: int) -> np.ndarray:
    """Of the Gaussian, wrapped round a circle."""
    return np.exp(-0.5 * np.minimum((2 * np.pi / period * np.arange(size // 2 + 1) * bandwidths[:, None]) ** 2, 600))


class MirroredKernel:
    """The Gaussian, reflected again and again at both ends of the lattice. A point and its images are one term."""

    def __init__(self, lattice: Lattice, bandwidths: np.ndarray) -> None:
        self.lattice, self.widths, self.lags = lattice, bandwidths[:, None], 2 * (lattice.size - 1)
        self.harmonics = wrapped_harmonics(bandwidths, self.lags * lattice.step, self.lags)

    def sums(self, values: np.ndarray, derivative: int, times: int = 1) -> np.ndarray:
        size, window, rows = self.lattice.size, self.lattice.window, []
        for table in periodic_table(self.harmonics, self.lags * self.lattice.step, self.lags, derivative):
            shifted = sliding_window_view(np.tile(table, 2), size)
            weights = shifted[size - 1 : 2 * size - 1, ::-1][window] + shifted[:size][window]
            rows.append(values.reshape(-1, size) @ (weights**times).T)
        return np.stack(rows, axis=1).reshape(*values.shape[:-2], len(rows), -1)

    def ess(self, counts: np.ndarray) -> np.ndarray:
        return GaussianKernel(self.lattice, self.widths[:, 0]).ess(counts)


def kernel_map(
    method: str,
    kernel: Kernel,
    moments: np.ndarray,
    points: int,
    plan: Plan,
    derivative: int = 1,
    *,
    allowed: np.ndarray | bool = True,
    least_sd: np.ndarray | float = 0.0,
    info: Mapping[str, Any] | None = None,
    **parts: Any,
) -> ScaleSpace:
    """The map of a sample of ``points`` cases, from the count, sum and sum of squares of their weights at each node."""
    counts, sums, squares = moments
    ess, estimate = np.maximum(kernel.ess(counts), 0), kernel.sums(sums, derivative) / points

    def deviation(second_moments: np.ndarray, mean: np.ndarray) -> np.ndarray:
        rounding = FFT_ERROR * second_moments.max(axis=-1, keepdims=True)
        return np.sqrt((np.maximum(second_moments / points - mean**2, 0) + rounding / points) / points)

    sd = np.maximum(deviation(kernel.sums(squares, derivative, 2), estimate), least_sd)
    usable = (ess >= MIN_ESS) & allowed

    def resampled(random: np.random.Generator, count: int) -> np.ndarray:
        shares = np.append(counts, max(points - counts.sum(), 0))
        drawn = random.multinomial(points, shares / shares.sum(), (count, 1))[..., :-1] / np.maximum(counts, 1e-300)
        return standardised(kernel.sums(drawn * sums, derivative) / points - estimate, sd, usable)

    def simulated(random: np.random.Generator, count: int) -> np.ndarray:
        noise = random.standard_normal((count, 1, len(counts))) * np.sqrt(squares)
        centred = noise - sums * noise.sum(axis=-1, keepdims=True) / sums.sum()
        return standardised(kernel.sums(centred, derivative) / points, sd, usable)

    multiplicity = gaussian_multiplicity(
        plan,
        points,
        ess,
        usable,
        derivative,
        bootstrap=null_maxima(plan, resampled),
        simulate=null_maxima(plan, simulated),
    )
    info = {"points": points, "derivative": derivative, "noise": "sampling", **(info or {})}
    parts |= {"smooth": np.maximum(kernel.sums(sums, 0) / points, 0), "ess": ess, "legend": BY_DERIVATIVE[derivative]}
    return judged_map(method, plan, estimate, sd, usable, multiplicity, info=info, **parts)
