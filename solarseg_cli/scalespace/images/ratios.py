"""iBSiZer for the change of a function of two bands (after Pasanen and Holmström 2015)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Unpack

import cv2
import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import changes, cosines, gaps, posteriors
from solarseg_cli.scalespace.images.arguments import Options, as_image
from solarseg_cli.scalespace.images.bases import Plane
from solarseg_cli.scalespace.images.credible import clear_of, credible_map
from solarseg_cli.scalespace.images.judging import Judging
from solarseg_cli.scalespace.images.layers import Canvas, Layers
from solarseg_cli.scalespace.images.levels import STEPS, level_rows
from solarseg_cli.scalespace.images.scene import Scene, make_scene
from solarseg_cli.scalespace.images.spread import Spread
from solarseg_cli.scalespace.result import ScaleSpace

TRANSFORMS = ("ratio", "normalised-difference")
BLUR_PX = 1.0  # of each band before the transform, in place of a prior: a twelfth of the variance is left
BLUR_TAPS, BLURRED_PIXELS = 7, 4 * np.pi * BLUR_PX**2
LEAST_SIGNAL = 8  # our choice: deviations by which a denominator must clear zero


class _Band:
    """One band at one date, lightly blurred, in the data's units."""

    def __init__(self, scene: Scene, unit: float) -> None:
        if scene.noise.correlation:
            raise UsageError("--transform takes independent noise; use --noise constant or local")
        factor = np.float32(scene.unit / unit)
        self.sd = np.sqrt(scene.noise.per_pixel()).astype(np.float32) * factor
        self.mean = _blurred(scene.levels().astype(np.float32)) * factor
        pixel = np.broadcast_to(self.sd**2, scene.shape).astype(np.float32)
        self.variance = _blurred(pixel) / np.float32(BLURRED_PIXELS)

    def draw(self, random: np.random.Generator) -> np.ndarray:
        return self.mean + _blurred(random.standard_normal(self.mean.shape, np.float32) * self.sd)


def _blurred(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (BLUR_TAPS, BLUR_TAPS), BLUR_PX, borderType=cv2.BORDER_REFLECT)


def _transformed(name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if name == "ratio" else (a - b) / (a + b)


def _unbiased(name: str, a: _Band, b: _Band) -> tuple[np.ndarray, np.ndarray]:
    """The transform less its bias to second order, and where its denominator cannot be zero."""
    if name == "ratio":
        below, variance, excess = b.mean, b.variance, a.mean * b.variance
    else:
        below, variance = a.mean + b.mean, a.variance + b.variance
        excess = 2 * (a.mean * b.variance - b.mean * a.variance)
    # Judged on a wider smooth as well, so that a pixel is not chosen for its own noise.
    least = np.minimum(cv2.GaussianBlur(below, (0, 0), 4 * BLUR_PX), 1.6 * below)
    return _transformed(name, a.mean, b.mean) - excess / below**3, least > LEAST_SIGNAL * np.sqrt(variance)


def _variance(name: str, a: _Band, b: _Band) -> np.ndarray:
    """Of the transform, to first order."""
    below, factor = (b.mean, 1) if name == "ratio" else (a.mean + b.mean, 4)
    return factor * (a.variance * (b.mean / below) ** 2 + b.variance * (a.mean / below) ** 2) / below**2


def _spread(name: str, bands: Sequence[_Band], sound: np.ndarray) -> Spread:
    with np.errstate(all="ignore"):
        variance = BLURRED_PIXELS * (_variance(name, *bands[:2]) + _variance(name, *bands[2:]))
    taps = cv2.getGaussianKernel(BLUR_TAPS, BLUR_PX).ravel()
    gains = np.outer(*(cosines.response(taps, size, size).astype(np.float32) for size in sound.shape))
    return Spread((len(sound), sound.shape[1]), gaps.filled(variance, sound), gains)


def ibsizer_transform(
    images: Sequence[ArrayLike],
    *,
    transform: str = "ratio",
    noises: Sequence[Options] | None = None,
    rule: str | Sequence[str] = "band",
    credibility: float = 0.95,
    draws: int | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where a / b, or (a - b) / (a + b), has changed between two dates.

    ``images`` are a and b before, then a and b after. ``noises`` holds any options that differ among them.
    """
    checks.one_of("transform", transform, TRANSFORMS)
    asked = Judging.checked(rule, credibility, draws)
    arrays = [as_image(image) for image in images]
    if len(arrays) != 4 or len({array.shape for array in arrays}) > 1:
        raise BadInputError("a transform needs four images of one shape: two bands at each of two dates")
    noises = noises or [Options()] * 4
    scenes = (make_scene(array, options | own, steps=STEPS) for array, own in zip(arrays, noises, strict=True))
    first = next(scenes)
    bands = [_Band(scene, first.unit) for scene in chain([first], scenes)]
    with np.errstate(all="ignore"):
        (before, sound), (after, also) = _unbiased(transform, *bands[:2]), _unbiased(transform, *bands[2:])
    sound &= also & np.logical_and.reduce([np.isfinite(array[first.crop]) for array in arrays])
    if not (shown := sound if first.shown is None else sound & first.shown).any():
        raise BadInputError(f"the denominator of the {transform} is nowhere clear of its noise")

    def change(values: Sequence[np.ndarray]) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.where(sound, _transformed(transform, *values[2:]) - _transformed(transform, *values[:2]), 0)

    mean = np.where(sound, after - before, 0)
    centre = 2 * change([band.mean for band in bands]) - mean  # the draws have the same bias once more

    def sample(random: np.random.Generator, size: int) -> np.ndarray:
        return cosines.forward(np.array([change([band.draw(random) for band in bands]) for _ in range(size)]) - centre)

    deviations = posteriors.seeded(sample, mean.size, options.get("seed", 0))
    drawn = posteriors.Draws(cosines.forward(mean.astype(float)), deviations, _spread(transform, bands, sound))
    layers = Layers(Canvas(first.shape, first.window, shown), first.widths, changes.KINDS, options)
    level = np.where(sound, (before + after) / 2, 0) if transform == "ratio" else np.ones_like(mean)
    usable, info = clear_of(gaps.distance_to(sound)), {"noise": first.noise.name, "transform": transform}
    level = gaps.filled(level, sound)
    rows = level_rows(first.widths)
    found = credible_map("ibsizer", layers, Plane(first.shape), drawn, rows, usable, asked, level, info)
    pictures = {"image": layers.preview(bands[0].mean * first.unit), "change": layers.preview(mean)}
    return replace(found, arrays={**found.arrays, **pictures})
