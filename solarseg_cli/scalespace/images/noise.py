"""The noise of an image, known or estimated. Missing pixels are NaN."""

import logging
import math
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace.images import cosines, gaps, variogram
from solarseg_cli.scalespace.images.variogram import Correlation, Variogram, robust_mean

log = logging.getLogger(__name__)

NAMES = ("auto", "constant", "local", "isotropic", "given", "poisson")
BLOCK_PX = 4
WIDE_BLOCKS, NARROW_BLOCKS = 3.0, 0.8  # our choice: 800 degrees of freedom, and 60 for following a step
OVERLAP = 2.25  # squared residuals per degree of freedom, as neighbours share pixels
RESAMPLED_POWER = 4  # the most that the correlations of a bilinear interpolation add up to
TYPICAL_Z2 = 24  # the square of a threshold for a whole map


@dataclass(frozen=True)
class Noise:
    """``variance`` is one number or an image. If it is ``counted``, it comes from each pixel's own value, so it is
    to be smoothed before use, and then held above ``floor``."""

    name: str
    variance: np.ndarray | float
    floor: float = 0.0
    counted: bool = False
    correlation: Correlation | None = None
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def typical_sd(self) -> float:
        sample = np.ravel(self.variance)[:: max(np.size(self.variance) // 4001, 1) | 1]
        return math.sqrt(max(float(np.median(sample)), self.floor))

    def for_smooths(self) -> np.ndarray | float:
        """A chance rise in few photons keeps its own variance, which allows for their long upper tail. A chance dip
        takes that of its surroundings."""
        if not self.counted:
            return self.variance
        near = cv2.GaussianBlur(self.variance, (9, 9), 1.5)
        around = cv2.blur(np.maximum(near, self.floor, out=near), (13, 13))
        return np.clip(around, near, 1.5 * near, out=around)

    def per_pixel(self) -> np.ndarray | float:
        """For drawing single pixels. A high count keeps its own variance, which allows for the long upper tail."""
        if not self.counted:
            return self.variance
        counted = np.asarray(self.variance)
        return np.maximum(np.maximum(counted, cv2.GaussianBlur(counted, (0, 0), 2)), self.floor)

    def draw(self, random: np.random.Generator, sd: np.ndarray | float, shape: tuple[int, ...]) -> np.ndarray:
        white = random.standard_normal(shape, np.float32)
        return (self.correlation.colour(white) if self.correlation else white) * sd


def _allowance(dof: float) -> float:
    """The factor on an estimated variance that makes Student's tail a normal one at the threshold."""
    return math.expm1(min(TYPICAL_Z2 / dof, 20)) / (TYPICAL_Z2 / dof)


def _squares(image: np.ndarray, lag: int = 1, every: int = 1) -> np.ndarray:
    """Of mixed differences, which have the variance of white noise and ignore all that is smooth."""
    down = image[lag::every] - image[:-lag:every]
    mixed = down[:, lag:] - down[:, :-lag]
    mixed *= 0.5
    return np.square(mixed, out=mixed)


def constant(image: np.ndarray) -> Noise:
    squares = _squares(image, 1, variogram.thinning(image))
    count = np.count_nonzero(np.isfinite(squares))
    if count < 20:
        raise BadInputError("there are too few neighbouring pixels to estimate the noise from")
    variance = robust_mean(squares)
    return Noise("constant", variance * _allowance(count / OVERLAP), parameters={"sd": math.sqrt(variance)})


def _block_means(squares: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """With missing values as zero, and the share that is not missing."""
    shape = (max(squares.shape[0] // side, 1), max(squares.shape[1] // side, 1))
    whole = np.s_[: shape[0] * side, : shape[1] * side]  # a whole ratio is much the faster
    if not np.isnan(means := cosines.resized(squares[whole], shape)).any():
        return means, np.ones_like(means)
    known = np.isfinite(squares[whole])
    return cosines.resized(np.where(known, squares[whole], 0), shape), cosines.resized(known.astype(means.dtype), shape)


def _local_variances(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By block: a steady estimate, one that follows steps, and where there are data."""
    sums, shares = _block_means(_squares(image), BLOCK_PX)
    if not shares.any():
        raise BadInputError("there are too few neighbouring pixels to estimate the noise from")

    def smoothed(width: float) -> np.ndarray:
        weights = cv2.GaussianBlur(shares, (0, 0), width)
        means = cv2.GaussianBlur(sums, (0, 0), width) / np.maximum(weights, 1e-9)
        return means if weights.min() > 0.05 or weights.max() <= 0.05 else gaps.filled(means, weights > 0.05)

    return smoothed(WIDE_BLOCKS), smoothed(NARROW_BLOCKS), shares > 0.5


def local(image: np.ndarray, *, unless_even: bool = False) -> Noise:
    wide, narrow, known = _local_variances(image)
    dof = min(4 * math.pi * (WIDE_BLOCKS * BLOCK_PX) ** 2, image.size) / OVERLAP
    seen = wide[known] if known.any() else wide
    if unless_even and seen.std() <= 1.5 * math.sqrt(2 / dof) * seen.mean() and seen.max() <= 1.5 * seen.mean():
        return constant(image)
    # Half the freedom, as at a border; and the noisier side of a step, which a block can straddle.
    variance = np.maximum(wide * _allowance(dof / 2), cv2.dilate(narrow, np.ones((3, 3), np.uint8)) / 1.4)
    return Noise("local", cosines.resized(variance, (image.shape[0], image.shape[1])))


def isotropic(image: np.ndarray, measured: Variogram | None = None) -> Noise:
    variance, model = (measured or Variogram.of(image)).fit()
    independent = min(np.count_nonzero(np.isfinite(image)), variogram.MOST_PIXELS) / model.table.sum()
    parameters = {"sd": math.sqrt(variance), "shape": model.shape, "length": model.length, "nugget": model.nugget}
    # A smooth's variance rests on the fitted length as well, which leaves about a quarter of the freedom.
    return Noise("isotropic", variance * _allowance(independent / 4), correlation=model, parameters=parameters)


def _by_block(image: np.ndarray, every: int) -> np.ndarray:
    """(the variance at a lag of 1, that at 2, and the level; block), of the blocks that have data."""
    level = image[1:-1:every, 1:-1]
    planes = *(_squares(image, lag, every)[: len(level), : level.shape[1]] for lag in (1, 2)), level
    sums, shares = np.stack([_block_means(plane, 16) for plane in planes], axis=1)
    known = (shares.min(axis=0) > 0.5) & (sums[0] > 0)
    return sums[:, known] / shares[:, known]


def excess_over(image: np.ndarray, gain: float, read_noise: float) -> float:
    """The variance of a pixel over that of this Poisson noise, where there is noise and nothing else; or NaN."""
    near, far, level = _by_block(image, max(image.size >> 20, 1))
    if np.count_nonzero(white := far < 1.15 * near) < max(len(near) / 10, 4):
        return math.nan
    return float(np.median(near[white] / (gain * np.maximum(level[white], 0) + read_noise**2)))


def _neighbours_agree(image: np.ndarray) -> bool:
    """Whether differences grow with the lag in three quarters of the image, and so not in its features alone."""
    near, far, _ = _by_block(image, variogram.thinning(image))
    ratios = far / near
    return len(ratios) >= 4 and bool(np.quantile(ratios, 0.25) > 1 + 0.5 / math.sqrt(len(ratios)))


def automatic(image: np.ndarray) -> Noise:
    """Constant unless it is seen to vary, and independent unless it is seen to be blurred."""
    if not _neighbours_agree(image):
        return local(image, unless_even=True)
    if (measured := variogram.of_noise_alone(image)) is None:
        log.warning("the image is smooth throughout, and its noise is taken as independent; see --noise-region")
        return local(image, unless_even=True)
    noise = isotropic(image, measured)
    if noise.correlation and (power := float(noise.correlation.table.sum())) < RESAMPLED_POWER:
        # Resampling blurs some parts of an image and not others. White noise of the same power covers both.
        noise = replace(noise, variance=noise.variance * power * 1.1, correlation=None)
    if min(image.shape) < 12 * BLOCK_PX:
        return noise
    wide, _, known = _local_variances(cosines.resized(image, (len(image) // 3, image.shape[1] // 3)))
    uneven = wide / wide[known].mean() if known.any() else np.ones_like(wide)
    if uneven.max() < 1.6:
        return noise
    return replace(noise, variance=cosines.resized(uneven * noise.variance, (image.shape[0], image.shape[1])))


def are_few_counts(image: np.ndarray) -> bool:
    """Whole numbers from zero up, many of them zero, whose variance is their mean. Their tail is far from normal."""
    some = image[:: variogram.thinning(image)]
    values = some[np.isfinite(some)]
    if not (values.any() and values.min() == 0 and np.mean(values == 0) > 0.2 and (values == np.rint(values)).all()):
        return False
    squares = _squares(some)
    return bool(np.isfinite(squares).any() and 0.6 < np.nanmean(squares) / values.mean() < 1.25)


ESTIMATORS = {"auto": automatic, "constant": constant, "local": local, "isotropic": isotropic}
