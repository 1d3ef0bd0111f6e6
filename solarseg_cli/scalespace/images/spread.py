"""The standard deviation of a filtered posterior, by formula, which spares a pass over its draws."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from solarseg_cli.scalespace.images import cosines


def _of_white_noise(power: np.ndarray) -> np.ndarray:
    """The sum of the squared cosines times the power, at each cell. As 2 cos²(a) = 1 + cos(2a), that is a transform."""
    for _ in range(2):
        count = power.shape[1]
        turns = np.exp(-1j * np.pi * np.arange(count) / count).astype(np.result_type(power, np.complex64))
        power = (fft.fft(power * turns, overwrite_x=True).real + power[:, 1:].sum(axis=1, keepdims=True)).T
    return power


def _weighted_mean(variance: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Round each cell, with the squared kernel as the weights."""
    kernel = fft.dctn(np.pad(factors, (0, 1)), 1, norm="forward", overwrite_x=True)
    weights = fft.dctn(np.square(kernel, out=kernel), 1, overwrite_x=True)[:-1, :-1]
    cells = len(factors), factors.shape[1]
    own = cosines.resized(variance, cells)
    return np.maximum(cosines.inverse(cosines.forward(own), weights / weights[0, 0], cells), own.min())


@dataclass(frozen=True)
class Spread:
    """Draws that are white noise of this variance by pixel, whose coefficients are then multiplied by ``gains``."""

    shape: cosines.Shape
    variance: np.ndarray | float
    gains: np.ndarray | None = None

    def after(self, factors: np.ndarray) -> np.ndarray:
        """On a lattice of as many cells as there are factors.

        It is exact for even noise, and otherwise away from the borders. A band keeps its credibility whatever the
        error, since the draws that set its width are measured in the same deviations.
        """
        if self.gains is not None:
            factors = factors * self.gains[: len(factors), : factors.shape[1]]
        factors = factors.astype(np.result_type(self.variance, np.float32))
        if not (largest := float(np.abs(factors).max())):
            return np.ones(factors.shape, np.float32)
        factors /= largest
        factors[np.abs(factors) < 1e-9] = 0  # subnormal squares are slow
        variance = _weighted_mean(self.variance, factors) if isinstance(self.variance, np.ndarray) else self.variance
        sd = np.sqrt(_of_white_noise(factors**2) * variance / (self.shape[0] * self.shape[1])) * largest
        return np.maximum(sd, 1e-18).astype(np.float32, order="C")
