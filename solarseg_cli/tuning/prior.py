"""The prior over DEMs of Stein, van Dyk and Kashyap (2016): table 1 and eq. 11."""

from dataclasses import dataclass

import numpy as np

LOGT = np.linspace(5.5, 8.0, 51)  # log10 K: the paper's grid


@dataclass(frozen=True)
class Shapes:
    """Mixtures of two Gaussians in log T. The last axis of each array is the component."""

    weights: np.ndarray
    peaks: np.ndarray  # log10 K
    log_widths: np.ndarray  # the natural logarithm of a standard deviation in dex

    def on(self, logt: np.ndarray = LOGT) -> np.ndarray:
        """Eq. 11: the share of the emission measure in each bin, along a last axis that sums to 1."""
        scale = np.exp(-self.log_widths)[..., None]
        exponents = -0.5 * ((logt - self.peaks[..., None]) * scale) ** 2
        exponents -= exponents.max(axis=(-2, -1), keepdims=True)  # a narrow peak between two bins must not vanish
        density = (self.weights[..., None] * scale * np.exp(exponents)).sum(axis=-2)
        return density / density.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Prior:
    """The defaults are the paper's."""

    mixing: tuple[float, float] = (3.5, 3.5)  # the beta distribution of the first component's weight
    peak: tuple[float, float] = (5.5, 8.0)  # the uniform range of each peak, log10 K
    log_width: tuple[float, float] = (-1.8, 0.7)  # mean and standard deviation of ln(width in dex)
    log_em: tuple[float, float] = (26.5, 28.0)  # the uniform range of log10(emission measure in cm^-5)
    scatter: tuple[float, float] = (0.1, 0.1)  # of peak and of ln(width) within a cluster, in Simulation II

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
