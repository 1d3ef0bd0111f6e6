"""BMulA: posterior smoothing of an image under a Markov random field prior (after Thon et al. 2012)."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from solarseg_cli.progress import progress
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines, limits
from solarseg_cli.scalespace.images.gaussian import CELLS_PER_WIDTH, LEAST_CELLS
from solarseg_cli.scalespace.images.layers import Canvas
from solarseg_cli.scalespace.images.relief import Relief
from solarseg_cli.scalespace.images.scene import Options, Scene, as_image, make_scene
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.penalty import shrinkage
from solarseg_cli.scalespace.result import ScaleSpace

TILE_PX, TILES = 64, 100  # the draws behind a threshold
TILE = TILE_PX, TILE_PX
NEIGHBOURS = np.s_[:-2], np.s_[1:-1], np.s_[2:]  # in an axis that has one more pixel at each end
RULES = ("simulate-global", "simulate-row")

Columns = slice | np.ndarray


def _frequencies(shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    return 2 * np.pi * fft.fftfreq(shape[0])[:, None], 2 * np.pi * fft.fftfreq(shape[1])


def _roughness(shape: Sequence[int]) -> np.ndarray:
    down, across = _frequencies(shape)
    return (4 - 2 * np.cos(down) - 2 * np.cos(across)) ** 2


@lru_cache(maxsize=256)
def exact_variances(shape: tuple[int, ...], penalty: float) -> tuple[float, float, float]:
    """For unit noise on a periodic image: of the differences in y and in x, and the Hessian's squared scale."""
    down, across = (one.ravel() for one in _frequencies(shape))
    rows, columns = (
        np.array([w**0, np.sin(w) ** 2, 2 - 2 * np.cos(w), (2 - 2 * np.cos(w)) ** 2]) for w in (down, across)
    )
    means = rows @ shrinkage(_roughness(shape), penalty) @ columns.T / math.prod(shape)
    return (
        float(means[1, 0]),
        float(means[0, 1]),
        float(means[3, 0] / 3 + means[1, 1] + means[0, 3] / 3 + means[2, 2]) / 4,
    )


def differences(
    above: np.ndarray, middle: np.ndarray, below: np.ndarray, left: Columns, centre: Columns, right: Columns
) -> list[np.ndarray]:
    """In y, x, yy, xy and xx, from rows and from the indices of columns, each with its two neighbours."""
    rise = (below - above) / 2
    west, east = middle[..., left], middle[..., right]
    return [
        rise[..., centre],
        (east - west) / 2,
        (above + below - 2 * middle)[..., centre],
        (rise[..., right] - rise[..., left]) / 2,
        east + west - 2 * middle[..., centre],
    ]


def _shape(fields: Sequence[np.ndarray], variances: Sequence[float], noise: np.ndarray, width: float) -> Shape:
    dy, dx, dyy, dxy, dxx = (one * width**order for one, order in zip(fields, (1, 1, 2, 2, 2), strict=True))
    wald = (dy * dy / variances[0] + dx * dx / variances[1]) / (noise * width**2)
    return Shape(dy, dx, dyy, dxy, dxx, wald, np.sqrt(noise * (variances[2] * width**4)))


@lru_cache(maxsize=1)
def _white(seed: int) -> np.ndarray:
    return fft.rfft2(np.random.default_rng(seed).standard_normal((TILES, TILE_PX, TILE_PX)).astype(np.float32))


def centred_draws(penalty: float, seed: int) -> list[np.ndarray]:
    """The differences of periodic tiles, for unit noise."""
    sd = np.sqrt(shrinkage(_roughness(TILE), penalty))[:, : TILE_PX // 2 + 1].astype(np.float32)
    sd[0, 0] = 0
    tiles = np.pad(fft.irfft2(_white(seed) * sd, TILE), ((0, 0), (1, 1), (1, 1)), "wrap")
    return differences(*(tiles[:, part] for part in NEIGHBOURS), *NEIGHBOURS)  # type: ignore[call-arg]


@lru_cache(maxsize=256)
def _gumbel(penalty: float, seed: int) -> np.ndarray:
    """(statistic, location and scale) of the maxima over a tile. Curvature is squared, to give it such a tail."""
    shape = _shape(centred_draws(penalty, seed), exact_variances(TILE, penalty), np.ones(1, np.float32), 1.0)
    maxima = np.array([shape.wald.max(axis=(1, 2)), shape.statistic.max(axis=(1, 2)) ** 2], float)
    scale = maxima.std(axis=1, ddof=1) * math.sqrt(6) / math.pi
    return np.column_stack([maxima.mean(axis=1) - np.euler_gamma * scale, scale])


def _thresholds(scene: Scene, significance: float, whole: bool, seed: int) -> list[np.ndarray]:
    """A larger image is so many tiles. Their fields are no smoother than its own, so this errs on the safe side."""
    fits = np.array([_gumbel(width**4, seed) for width in scene.widths.tolist()])
    tiles = np.array([max(limits.tested_area(scene, width) / TILE_PX**2, 0.25) for width in scene.widths])
    allowed, found = math.log(-math.log1p(-significance / (2 if whole else 1))), []
    for location, scale in fits.transpose(1, 2, 0):

        def expected(level: float, location: np.ndarray = location, scale: np.ndarray = scale) -> float:
            return float(np.logaddexp.reduce((location - level) / scale + np.log(tiles)))

        by_row = location + scale * (np.log(tiles) - allowed)
        found.append(np.full(len(tiles), limits.where_falls_to(expected, allowed)) if whole else by_row)
    return [found[0], np.sqrt(found[1])]


def _shape_of_rows(scene: Scene, smooth: np.ndarray, noise: np.ndarray, width: float, part: slice) -> Shape:
    """At the pixels nearest to the cells of the lattice that ``noise`` is on. The borders are mirrors."""
    rows, columns = _nearest(scene.shape, noise.shape)
    near = (np.pad(smooth.take(rows[part] + k, 0, mode="clip"), ((0, 0), (1, 1)), "edge") for k in (-1, 0, 1))
    beside = NEIGHBOURS if len(columns) == scene.shape[1] else (columns, columns + 1, columns + 2)
    fields = [one.astype(noise.dtype, order="C") for one in differences(*near, *beside)]  # type: ignore[call-arg]
    fields[0] += scene.tilt[1]
    fields[1] += scene.tilt[2]
    mirrored = [min(2 * side, max(256, round(8 * width))) for side in scene.shape]  # beyond, the variances settle
    return _shape(fields, exact_variances(tuple(mirrored), width**4), noise[part], width)


def _nearest(shape: Sequence[int], cells: Sequence[int]) -> list[np.ndarray]:
    return [np.rint(cosines.centres(*sizes)).astype(np.intp) for sizes in zip(shape, cells, strict=True)]


def _noise_near(scene: Scene, coefficients: np.ndarray | float, width: float) -> np.ndarray:
    """The mean variance within about a width, on that width's lattice."""
    cells = cosines.lattice(scene.shape, width / CELLS_PER_WIDTH, LEAST_CELLS)
    if not isinstance(coefficients, np.ndarray):
        return np.full(cells, coefficients, scene.residual.dtype)
    bell = np.exp(
        -np.minimum(np.sqrt(cosines.roughness(scene.shape, cells), dtype=coefficients.dtype) * width**2 / 2, 30)
    )
    return np.maximum(cosines.inverse(coefficients, bell, cells), scene.noise.floor)


def bmula(
    image: ArrayLike, *, significance: float = 0.05, threshold: str = RULES[0], **options: Unpack[Options]
) -> ScaleSpace:
    """The classes of ``s3``, from the exact posterior. A width h is the prior's weight h⁴."""
    checks.one_of("threshold", threshold, RULES)
    checks.share("significance", significance)
    scene = make_scene(as_image(image), options)
    found = _thresholds(scene, significance, threshold == RULES[0], options.get("seed", 0))
    relief, noise = Relief(Canvas.of(scene), scene.widths, found, options), scene.noise.per_pixel()
    if scene.noise.correlation:  # white noise with as much power at the scales that are kept
        noise = noise * float(scene.noise.correlation.table.sum())
    noises = cosines.forward(noise) if isinstance(noise, np.ndarray) else noise
    # Second differences of a wide smooth need double precision.
    coefficients, roughness = cosines.forward(scene.residual.astype(float)), cosines.roughness(scene.shape)
    with progress(len(scene.widths), "scale") as advance:
        for row, width in enumerate(scene.widths.tolist()):
            smooth = cosines.inverse(coefficients, shrinkage(roughness, width**4), scene.shape)
            near = _noise_near(scene, noises, width)
            cells, (rows, columns) = (len(near), near.shape[1]), _nearest(scene.shape, near.shape)
            level = scene.tilted(smooth[rows].take(columns, 1).astype(near.dtype), cells)
            relief.add(row, level, partial(_shape_of_rows, scene, smooth, near, width), scene.usable(cells, width))
            del smooth
            advance(1)
    return relief.finished("bmula", scene.levels(), **scene.describe(), threshold=threshold, significance=significance)
