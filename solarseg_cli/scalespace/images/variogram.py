"""Noise whose correlation depends on distance alone (after Vaughan et al. 2012)."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from solarseg_cli.errors import BadInputError

LAGS = np.array([1, 2, 3, 4, 6, 8, 12])  # pixels
MOST_PIXELS = 1 << 16  # enough for a variance to 1 %
LENGTHS = np.geomspace(0.3, 12, 190)  # pixels; steps of 2 %
NUGGETS = np.array([0, 0.003, 0.01, 0.03, 0.06, *np.arange(0.1, 0.95, 0.05)])  # the share of the noise that is white
SHAPES = {"gaussian": 2, "exponential": 1}  # the power of the distance


def robust_mean(squares: np.ndarray, limit: float = 25) -> float:
    """The mean of squared normal deviates, with outliers pulled in. A median would fail on whole numbers."""
    squares = squares[np.isfinite(squares)]
    if not squares.size:
        return math.nan
    mean = float(squares.mean())
    for _ in range(8):
        mean, before = float(np.minimum(squares, limit * mean).mean()), mean
        if mean > 0.99 * before:
            break
    return mean


def thinning(image: np.ndarray) -> int:
    return max(image.size // MOST_PIXELS, 1)


@dataclass(frozen=True)
class Correlation:
    """(1 - nugget) exp(-(r / length)^power), between different pixels."""

    shape: str
    length: float
    nugget: float

    def at(self, distance: np.ndarray) -> np.ndarray:
        return np.where(distance, (1 - self.nugget) * np.exp(-((distance / self.length) ** SHAPES[self.shape])), 1)

    @property
    def table(self) -> np.ndarray:
        """By lag in rows and columns, with no lag in the middle."""
        reach = math.ceil(self.length * 12 ** (1 / SHAPES[self.shape]))
        lags = np.arange(-reach, reach + 1)
        return self.at(np.hypot(lags, lags[:, None]))

    def gains(self, shape: tuple[int, int]) -> np.ndarray:
        """The factors on an image's cosine coefficients that give white noise this correlation."""
        table = self.table
        lags = np.arange(len(table)) - len(table) // 2
        rows, columns = (np.cos(np.outer(np.arange(size) * (np.pi / size), lags)) for size in shape)
        return np.sqrt(np.maximum(rows @ table @ columns.T, 0)).astype(np.float32)

    def colour(self, white: np.ndarray) -> np.ndarray:
        """White noise, given this correlation."""
        return fft.irfft2(fft.rfft2(white) * _root_power(self, white.shape[-2:]), white.shape[-2:])


@lru_cache(maxsize=1)
def _root_power(model: Correlation, shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (np.minimum(np.arange(size), size - np.arange(size)) for size in shape)
    return np.sqrt(np.maximum(fft.rfft2(model.at(np.hypot(rows[:, None], columns))).real, 0)).astype(np.float32)


def variogram(image: np.ndarray) -> np.ndarray:
    """The variance of second differences at each lag, over 6. A tilt adds nothing to it."""
    lines = [side[:: thinning(image)] for side in (image, image.T)]

    def at(lag: int) -> float:
        bends = [(one[:, 2 * lag :] - 2 * one[:, lag:-lag] + one[:, : -2 * lag]).ravel() for one in lines]
        return robust_mean(np.concatenate(bends) ** 2, 9) / (6 * 0.995)  # that limit takes 0.5 % off a normal's

    return np.array([at(lag) if 4 * lag <= max(image.shape) else np.nan for lag in LAGS])


def levels_off(measured: np.ndarray) -> bool:
    """That of blurred noise does, and that of a scene goes on rising."""
    return bool(measured[-1] < 1.25 * measured[-2])


def fit(measured: np.ndarray) -> tuple[float, Correlation]:
    """The variance and correlation that best match the variogram's logarithm."""
    known = measured > 0
    if known.sum() < 4:
        raise BadInputError("there is too little noise, or too small a region, to fit its correlation")
    lags, fits = LAGS[known] / LENGTHS[:, None], []
    for shape, power in SHAPES.items():
        lost = (4 * np.exp(-(lags**power)) - np.exp(-((2 * lags) ** power))) / 3
        errors = np.log(measured[known] / (1 - np.multiply.outer(1 - NUGGETS, lost)))
        misfit = errors.var(axis=-1)
        # Of fits that are as good, the shortest: the variogram says nothing of lengths beyond its lags.
        best = np.unravel_index(np.argmin(misfit + 2e-6 * LENGTHS**2), misfit.shape)
        model = Correlation(shape, float(LENGTHS[best[1]]), float(NUGGETS[best[0]]))
        fits.append((misfit[best] + 2e-6 * model.length**2, math.exp(errors[best].mean()), model))
    return min(fits, key=lambda one: one[0])[1:]
