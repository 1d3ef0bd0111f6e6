"""Noise whose correlation depends on distance alone (after Vaughan et al. 2012)."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import fft

from solarseg_cli.errors import BadInputError

LAGS, USUAL_LAGS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24]), 7  # pixels; the last two are for a heavy blur
FLAT, SMOOTH = (
    0.55,
    5.5,
)  # our choices of slopes: on a plateau; and of fourth differences, out of 8, with no white noise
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


@dataclass(frozen=True)
class Variogram:
    """The variance of differences of this order at the first ``LAGS``, over that which white noise would give."""

    order: int
    values: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, order: int = 2, count: int = USUAL_LAGS) -> Self:
        lines = [side[:: thinning(image)] for side in (image, image.T)]

        def at(lag: int) -> float:
            bends = lines
            for _ in range(order):
                bends = [one[:, lag:] - one[:, :-lag] for one in bends]
            mean = robust_mean(np.concatenate([one.ravel() for one in bends]) ** 2, 9)
            return mean / (math.comb(2 * order, order) * 0.995)  # that limit takes 0.5 % off a normal's

        return cls(
            order, np.array([at(lag) if 2 * order * lag <= max(image.shape) else np.nan for lag in LAGS[:count]])
        )

    @property
    def slopes(self) -> np.ndarray:
        """In logarithms, from each lag to the next."""
        with np.errstate(all="ignore"):
            return np.diff(np.log(self.values)) / np.diff(np.log(LAGS[: len(self.values)]))

    def up_to_plateau(self, count: int) -> Self | None:
        """If it rises and then levels off within so many lags. A smooth scene may take over after that."""
        flat = np.flatnonzero(self.slopes[: count - 1] < FLAT)
        rises = self.slopes[0] > 2 * FLAT
        return replace(self, values=self.values[: max(flat[-1] + 2, 4)]) if rises and len(flat) else None

    def fit(self) -> tuple[float, Correlation]:
        """The variance and correlation that best match its logarithm."""
        known, k = np.flatnonzero(self.values > 0), self.order
        if len(known) < 4:
            raise BadInputError("there is too little noise, or too small a region, to fit its correlation")
        lags, fits = LAGS[known] / LENGTHS[:, None], []
        weights = {j: -2 * (-1) ** j * math.comb(2 * k, k + j) / math.comb(2 * k, k) for j in range(1, k + 1)}
        for shape, power in SHAPES.items():
            lost = sum(weight * np.exp(-((j * lags) ** power)) for j, weight in weights.items())
            errors = np.log(self.values[known] / (1 - np.multiply.outer(1 - NUGGETS, lost)))
            # Of fits that are as good, the shortest: the variogram says nothing of lengths beyond its lags.
            misfit = errors.var(axis=-1) + 2e-6 * LENGTHS**2
            best = np.unravel_index(np.argmin(misfit), misfit.shape)
            model = Correlation(shape, float(LENGTHS[best[1]]), float(NUGGETS[best[0]]))
            fits.append((misfit[best], math.exp(errors[best].mean()), model))
        return min(fits, key=lambda one: one[0])[1:]


def of_noise_alone(image: np.ndarray) -> Variogram | None:
    """Blurred noise levels off, and a scene goes on rising. Fourth differences ignore much of a smooth scene."""
    second = Variogram.of(image, 2, len(LAGS))
    if second.slopes[USUAL_LAGS - 2] < FLAT:
        return replace(second, values=second.values[:USUAL_LAGS])
    fourth = Variogram.of(image, 4)
    # With any white noise in the image, a late plateau is that of a crowded scene.
    count = len(LAGS) if fourth.slopes[0] > SMOOTH else USUAL_LAGS - 1
    return second.up_to_plateau(count) or fourth.up_to_plateau(count)
