"""What the methods take: an image, bandwidths, and the keywords that those for images share."""

import math
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks

Window = tuple[slice, slice]  # rows, columns

MIN_SIDE_PX, MAX_PIXELS, MAX_SCALES = 10, 8192**2, 64
MIN_WIDTH_PX = 0.9  # a narrower Gaussian holds fewer than five pixels


class Options(TypedDict, total=False):
    """The keywords that the methods for images share. Lengths are in pixels, and missing pixels are NaN."""

    bandwidths: ArrayLike | None  # Gaussian standard deviations; by default 1.5 to a tenth of the side
    noise: str | None  # by default given if there is an error, and otherwise auto
    error: ArrayLike | None  # standard deviations: one number, or an image
    gain: float  # poisson noise has the variance gain * value + read_noise**2
    read_noise: float
    noise_region: Window | None  # where to estimate the noise
    mask: ArrayLike | None  # True where to test; the other pixels are still smoothed
    window: Window | None  # the part of the image that the map covers
    min_contrast: float  # of a listed feature
    planes: bool | None  # whether to keep the float planes; by default, for a small map
    seed: int


def check_size(shape: tuple[int, ...]) -> None:
    if min(shape) < MIN_SIDE_PX or math.prod(shape) > MAX_PIXELS:
        rows, columns = shape
        raise BadInputError(f"the image is {columns} x {rows}; sides start at {MIN_SIDE_PX}, and 8192² is the most")


def as_image(given: ArrayLike) -> np.ndarray:
    masked: Any = np.ma.asarray(given)
    if masked.ndim != 2 or masked.dtype.kind not in "biuf":
        hint = "; solarseg_cli.sizer() takes maps and files" * (masked.ndim == 0)
        raise BadInputError(f"an image is a 2-D array of real numbers, not {masked.ndim}-D of {masked.dtype}{hint}")
    check_size(masked.shape)
    return np.ma.filled(masked.astype(np.result_type(masked.dtype, np.float32).type, copy=False), np.nan)


def ladder(first: float, last: float, factor: float = math.sqrt(2)) -> np.ndarray:
    """Default bandwidths: the first, and those up to the last."""
    return first * factor ** np.arange(max(int(math.log(last / first, factor) + 1e-9), 0) + 1)


def checked_widths(given: ArrayLike, least: float, most: float, unit: str = " pixels") -> np.ndarray:
    widths = np.unique(checks.numbers("bandwidths", given))
    if not (0 < len(widths) <= MAX_SCALES and least <= widths[0] * (1 + 1e-9) and widths[-1] <= most):
        raise UsageError(f"there must be 1 to {MAX_SCALES} bandwidths, here from {least:.3g} to {most:.4g}{unit}")
    return widths
