"""The prior on a segment's DEM, and the rates that it must explain (docs/dem.md)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RESPONSE_UNIT = 1e-27  # DN cm^5 / s; keeps the sampler's products within float32
NEGLIGIBLE_MODE = 0.03  # a mode of the prior that moves ln EM by less than this, rms, is left out


@dataclass(frozen=True)
class SmoothnessPrior:
    """ln EM per bin is a Gaussian process in log T, with covariance amplitude^2 exp(-distance^2 / 2 length^2).

    The defaults are our choice: with them, intervals cover simulated DEMs as often as they claim (docs/dem.md).
    """

    amplitude: float = 4.0
    length_dex: float = 0.2

    def modes(self, logt: np.ndarray) -> np.ndarray:
        """(logt, mode): times standard normal weights, these are draws of the shape. A constant is no shape."""
        covariance = self.amplitude**2 * np.exp(-0.5 * ((logt[:, None] - logt) / self.length_dex) ** 2)
        centring = np.eye(len(logt)) - 1 / len(logt)
        variances, vectors = np.linalg.eigh(centring @ covariance @ centring)
        kept = variances > NEGLIGIBLE_MODE**2 * len(logt)
        return vectors[:, kept] * np.sqrt(variances[kept]) * np.sign(vectors[0, kept])


class Rates(NamedTuple):
    """(segment, band) arrays."""

    observed: np.ndarray  # DN/s per pixel; noise can make it negative
    noise: np.ndarray  # its random error, above 0
    floor: np.ndarray  # the standard deviation of the logarithm of the band's calibration

    @property
    def errors(self) -> np.ndarray:
        return np.hypot(self.noise, self.floor * self.observed)

    def take(self, rows: np.ndarray | slice) -> "Rates":
        return Rates(*(part[rows] for part in self))

    def residuals(self, predicted: np.ndarray) -> np.ndarray:
        """In standard deviations. asinh is linear where noise leads, and a logarithm where calibration does."""
        knee = self.noise / self.floor
        return (np.arcsinh(predicted / knee) - np.arcsinh(self.observed / knee)) / self.floor
