"""The prior over DEMs of Stein, van Dyk and Kashyap (2016): table 1 and eq. 11."""

from dataclasses import dataclass

import numpy as np

LOGT = np.linspace(5.5, 8.0, 51)  # log10 K: the paper's grid
BINS_PER_DEX = 20
LEAST_EXPONENT = -60  # 1e-26 of the peak: no signal, yet clear of float32's slow denormal numbers


@dataclass(frozen=True)
class Shapes:
    """Mixtures of two Gaussians in log T. The last axis of each array is the component."""

    weights: np.ndarray
    peaks: np.ndarray  # log10 K
    log_widths: np.ndarray  # the natural logarithm of a standard deviation in dex

    def on(self, logt: np.ndarray = LOGT) -> np.ndarray:
        """Eq. 11: the share of the emission measure in each bin, along a last axis that sums to 1."""
        # As (bin, component, shape) and in place, so that numpy's inner loops are long: tuning needs millions.
        weights, peaks, log_widths = (
            np.ascontiguousarray(part.reshape(-1, 2).T) for part in (self.weights, self.peaks, self.log_widths)
        )
        scales = np.exp(-log_widths)
        bells = logt.astype(peaks.dtype)[:, None, None] - peaks
        bells *= bells
        bells *= -0.5 * scales**2
        bells -= bells.max(axis=(0, 1))  # a narrow peak between two bins must not vanish
        np.exp(bells.clip(LEAST_EXPONENT, 0, out=bells), out=bells)
        density = np.einsum("tcn,cn->tn", bells, weights * scales)
        density /= density.sum(axis=0)
        return density.T.reshape(*self.peaks.shape[:-1], len(logt))


@dataclass(frozen=True)
class Prior:
    """The defaults are the paper's."""

    mixing: tuple[float, float] = (3.5, 3.5)  # the beta distribution of the first component's weight
    peak: tuple[float, float] = (5.5, 8.0)  # the uniform range of each peak, log10 K
    log_width: tuple[float, float] = (-1.8, 0.7)  # mean and standard deviation of ln(width in dex)
    log_em: tuple[float, float] = (26.5, 28.0)  # the uniform range of log10(emission measure in cm^-5)
    scatter: tuple[float, float] = (0.1, 0.1)  # of peak and of ln(width) within a cluster, in Simulation II

    @property
    def logt(self) -> np.ndarray:
        """The paper's grid, carried further where the peaks can lie beyond it."""
        first, last = (
            np.floor(min(LOGT[0], self.peak[0]) * BINS_PER_DEX),
            np.ceil(max(LOGT[-1], self.peak[1]) * BINS_PER_DEX),
        )
        return np.arange(first, last + 1) / BINS_PER_DEX

    def shapes(self, rng: np.random.Generator, *size: int) -> Shapes:
        first = rng.beta(*self.mixing, size)
        peaks, log_widths = rng.uniform(*self.peak, (*size, 2)), rng.normal(*self.log_width, (*size, 2))
        return Shapes(np.stack([first, 1 - first], axis=-1), peaks, log_widths)

    def emission_measures(self, rng: np.random.Generator, *size: int) -> np.ndarray:
        """cm^-5."""
        return 10 ** rng.uniform(*self.log_em, size)

    def draw(self, rng: np.random.Generator, count: int, logt: np.ndarray = LOGT) -> np.ndarray:
        """(count, logt) emission measures per bin in cm^-5; ``draw(...) @ response.T`` is DN/s per pixel."""
        return self.shapes(rng, count).on(logt) * self.emission_measures(rng, count)[:, None]
