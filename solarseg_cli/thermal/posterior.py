"""The posterior of a segment's emission measure in each bin of log T (docs/dem.md)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

REAL = np.float32  # twice as fast; the energies that decide a step are of order 10, and good to 1e-5
RESPONSE_UNIT = 1e-27  # DN cm^5 / s; keeps all products within float32
NEGLIGIBLE_MODE = 0.03  # a mode of the prior that moves ln EM by less than this, rms, is left out
BRIGHTNESS_UNIT = 4  # in its standard deviations; it mixes quickly, yet does not limit the step
TYPICAL_LN_RATE, LN_RATE_SPREAD = np.log(10.0), np.log(1e3)  # DN/s: from the dark corners to the largest flares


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


@dataclass(frozen=True)
class Posterior:
    """The densities of many chains at once, each a column, so that numpy's loops run along the chains.

    A position is the weights of the prior's modes and, last, the brightness: the mean of ln(predicted rate). With
    that in place of a factor on the DEM, a change of shape keeps the brightness, and steps can be longer.
    """

    modes: np.ndarray  # (logt, mode)
    response: np.ndarray  # (band, logt), in RESPONSE_UNIT
    per_knee: np.ndarray  # (band, chain), like the next two
    target: np.ndarray
    weight: np.ndarray
    origin: np.ndarray  # (chain,): a brightness is origin + scale * its coordinate
    scale: np.ndarray

    @classmethod
    def of(cls, rates: Rates, response: np.ndarray, modes: np.ndarray) -> "Posterior":
        """With one column for each segment."""
        per_knee, visible = rates.floor / rates.noise, np.maximum(rates.observed, rates.noise)
        origin, scale = np.log(visible).mean(axis=1), BRIGHTNESS_UNIT / np.linalg.norm(visible / rates.errors, axis=1)
        columns = per_knee.T, np.arcsinh(rates.observed * per_knee).T, rates.floor.T**-2.0, origin, scale
        return cls(*(np.ascontiguousarray(part, REAL) for part in (modes, response / RESPONSE_UNIT, *columns)))

    @property
    def dimensions(self) -> int:
        return self.modes.shape[1] + 1

    def take(self, columns: np.ndarray) -> "Posterior":
        names = ("per_knee", "target", "weight", "origin", "scale")
        return replace(self, **{name: getattr(self, name).take(columns, axis=-1) for name in names})

    def _fold(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The shape, its rates, the brightness, and the factor that gives the shape that brightness."""
        shape = np.exp(self.modes @ position[:-1])
        folded = self.response @ shape
        brightness = self.origin + self.scale * position[-1]
        return shape, folded, brightness, np.exp(brightness - np.add.reduce(np.log(folded)) / len(folded))

    def emission(self, position: np.ndarray) -> np.ndarray:
        """(logt, chain) emission measures, in units of 1 / RESPONSE_UNIT."""
        shape, _, _, factor = self._fold(position)
        return shape * factor

    def energy(self, position: np.ndarray) -> np.ndarray:
        """Minus the log density, up to a constant."""
        _, folded, brightness, factor = self._fold(position)
        misfit = self.weight * (np.arcsinh(folded * factor * self.per_knee) - self.target) ** 2
        faintness = (brightness - REAL(TYPICAL_LN_RATE)) / REAL(LN_RATE_SPREAD)
        return (misfit.sum(axis=0) + (position[:-1] ** 2).sum(axis=0) + faintness**2) / 2

    def gradient(self, position: np.ndarray) -> np.ndarray:
        """Of the energy."""
        shape, folded, brightness, factor = self._fold(position)
        scaled = folded * factor * self.per_knee
        root = np.sqrt(scaled * scaled + 1)
        by_ln_rate = (np.log(scaled + root) - self.target) * self.weight * scaled / root
        by_brightness = np.add.reduce(by_ln_rate)
        shape *= self.response.T @ ((by_ln_rate - by_brightness / len(folded)) / folded)
        gradient = position.copy()
        gradient[:-1] += self.modes.T @ shape
        gradient[-1] = self.scale * (by_brightness + (brightness - REAL(TYPICAL_LN_RATE)) / REAL(LN_RATE_SPREAD**2))
        return gradient
