"""BMulA: posterior smoothing of an image under a Markov random field prior (after Thon et al. 2012)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Unpack

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.special import logsumexp

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines, limits
from solarseg_cli.scalespace.images.layers import SHAPE_KINDS, Canvas, Layers
from solarseg_cli.scalespace.images.scene import Options, Scene, as_image, make_scene
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.penalty import shrinkage
from solarseg_cli.scalespace.result import ScaleSpace

TILE_PX, TILES = 64, 100  # the draws behind a threshold
RULES = ("simulate-global", "simulate-row")


def _frequencies(shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    return 2 * np.pi * fft.fftfreq(shape[0])[:, None], 2 * np.pi * fft.fftfreq(shape[1])


def _roughness(shape: Sequence[int]) -> np.ndarray:
    down, across = _frequencies(shape)
    return (4 - 2 * np.cos(down) - 2 * np.cos(across)) ** 2


def exact_variances(shape: Sequence[int], penalty: float) -> tuple[float, float, float]:
    """For unit noise on a periodic image: of the differences in y and in x, and the Hessian's squared scale."""
    (down, across), spread = _frequencies(shape), shrinkage(_roughness(shape), penalty)
    yy, xx, y2, x2 = 2 - 2 * np.cos(down), 2 - 2 * np.cos(across), np.sin(down) ** 2, np.sin(across) ** 2
    hessian = (yy * yy / 3 + y2 * x2 + xx * xx / 3 + yy * xx) / 4
    return float((y2 * spread).mean()), float((x2 * spread).mean()), float((hessian * spread).mean())


def shape_of(padded: np.ndarray, variances: Sequence[float], noise: np.ndarray | float, width: float) -> Shape:
    """Central and second differences of images that have one more pixel all round."""
    rows = padded[..., 2:, :] - padded[..., :-2, :]
    middle = 2 * padded[..., 1:-1, 1:-1]
    dy, dx = rows[..., 1:-1] * (width / 2), (padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]) * (width / 2)
    return Shape(
        dy,
        dx,
        (padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1] - middle) * width**2,
        (rows[..., 2:] - rows[..., :-2]) * (width**2 / 4),
        (padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2] - middle) * width**2,
        (dy * dy / variances[0] + dx * dx / variances[1]) / (noise * width**2),
        (noise * variances[2]) ** 0.5 * width**2,
    )


def centred_draws(shape: cosines.Shape, penalty: float, count: int, seed: int) -> np.ndarray:
    """For unit noise, less the mean over the image, and wrapped round by one pixel."""
    sd = np.sqrt(shrinkage(_roughness(shape), penalty))[:, : shape[1] // 2 + 1]
    sd[0, 0] = 0
    white = np.random.default_rng(seed).standard_normal((count, *shape))
    return np.pad(fft.irfft2(fft.rfft2(white) * sd, shape), ((0, 0), (1, 1), (1, 1)), "wrap")


@lru_cache(maxsize=256)
def _gumbel(penalty: float, seed: int) -> np.ndarray:
    """(statistic, location and scale) of the maxima over a tile. Curvature is squared, to give it such a tail."""
    tile = TILE_PX, TILE_PX
    shape = shape_of(centred_draws(tile, penalty, TILES, seed), exact_variances(tile, penalty), 1.0, 1.0)
    maxima = np.array([shape.wald.max(axis=(1, 2)), shape.statistic.max(axis=(1, 2)) ** 2])
    scale = maxima.std(axis=1, ddof=1) * math.sqrt(6) / math.pi
    return np.column_stack([maxima.mean(axis=1) - np.euler_gamma * scale, scale])


def _thresholds(scene: Scene, significance: float, whole: bool, seed: int) -> list[np.ndarray]:
    """A larger image is so many tiles. Their fields are no smoother than its own, so this errs on the safe side."""
    fits = np.array([_gumbel(width**4, seed) for width in scene.widths.tolist()])
    tiles = np.array([max(limits.tested_area(scene, width) / TILE_PX**2, 0.25) for width in scene.widths])
    allowed, found = math.log(-math.log1p(-significance / (2 if whole else 1))), []
    for location, scale in fits.transpose(1, 2, 0):

        def expected(level: float, location: np.ndarray = location, scale: np.ndarray = scale) -> float:
            return float(logsumexp((location - level) / scale, b=tiles))

        by_row = location + scale * (np.log(tiles) - allowed)
        found.append(np.full(len(tiles), limits.where_falls_to(expected, allowed)) if whole else by_row)
    return [found[0], np.sqrt(found[1])]


def bmula(
    image: ArrayLike, *, significance: float = 0.05, threshold: str = RULES[0], **options: Unpack[Options]
) -> ScaleSpace:
    """The classes of ``s3``, from the exact posterior. A width h is the prior's weight h⁴."""
    checks.one_of("threshold", threshold, RULES)
    checks.share("significance", significance)
    scene = make_scene(as_image(image), options)
    layers = Layers(Canvas.of(scene), scene.widths, SHAPE_KINDS, options)
    found = _thresholds(scene, significance, threshold == RULES[0], options.get("seed", 0))
    # Second differences of a wide smooth need double precision.
    coefficients, roughness = cosines.forward(scene.residual.astype(float)), cosines.roughness(scene.shape)
    noise, plane = scene.noise.per_pixel(), scene.plane(scene.shape)
    if scene.noise.correlation:  # white noise with as much power at the scales that are kept
        noise = noise * float(scene.noise.correlation.table.sum())
    noises = None if isinstance(noise, float) else cosines.forward(noise)
    for row, width in enumerate(scene.widths.tolist()):
        smooth = cosines.inverse(coefficients * shrinkage(roughness, width**4), scene.shape)
        if noises is not None:
            near = np.exp(-np.minimum(np.sqrt(roughness) * width**2 / 2, 30)).astype(noises.dtype)
            noise = np.maximum(cosines.inverse(noises * near, scene.shape), scene.noise.floor)
        padded = cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REFLECT)
        padded += np.add.outer(*(rise * np.arange(n + 2) for rise, n in zip(scene.tilt[1:], scene.shape, strict=True)))
        mirrored = [min(2 * side, max(256, round(8 * width))) for side in scene.shape]  # beyond, the variances settle
        shape = shape_of(padded, exact_variances(mirrored, width**4), noise, width)
        usable = scene.usable(scene.shape, width)
        layers.add_shapes(row, smooth + plane, shape, usable, (float(found[0][row]), float(found[1][row])))
    info = scene.describe() | {"threshold": threshold, "significance": significance}
    return layers.shape_result("bmula", found, scene.residual + plane, **info)
