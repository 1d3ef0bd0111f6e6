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
from solarseg_cli.scalespace.images.arguments import Options, as_image
from solarseg_cli.scalespace.images.gaussian import CELLS_PER_WIDTH, DX, DY, HESSIAN_SCALE, LEAST_CELLS, Covariances
from solarseg_cli.scalespace.images.layers import Canvas
from solarseg_cli.scalespace.images.relief import Relief
from solarseg_cli.scalespace.images.scene import Scene, make_scene
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.penalty import shrinkage
from solarseg_cli.scalespace.result import ScaleSpace

TILE_PX, TILES = 64, 100  # the draws behind a threshold
TILE = TILE_PX, TILE_PX
NEIGHBOURS = np.s_[:-2], np.s_[1:-1], np.s_[2:]  # in an axis that has one more pixel at each end

Columns = slice | np.ndarray


def _frequencies(shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    return 2 * np.pi * fft.fftfreq(shape[0])[:, None], 2 * np.pi * fft.fftfreq(shape[1])


def _roughness(shape: Sequence[int]) -> np.ndarray:
    down, across = _frequencies(shape)
    return (4 - 2 * np.cos(down) - 2 * np.cos(across)) ** 2


@lru_cache(maxsize=256)
def exact_variances(shape: tuple[int, ...], penalty: float) -> tuple[float, float, float]:
    """For unit noise on a periodic image: of the differences in y and in x, and the Hessian's squared scale."""
    spread = shrinkage(_roughness(shape), penalty) / math.prod(shape)
    down, across = ((np.ones(w.size), np.sin(w.ravel()), 2 - 2 * np.cos(w.ravel())) for w in _frequencies(shape))

    def variance(terms: Covariances) -> float:
        sums = ((down[a[0]] * down[b[0]]) @ spread @ (across[a[1]] * across[b[1]]) for a, b in terms)
        return float(np.dot(list(sums), list(terms.values())))

    return variance({(DY, DY): 1}), variance({(DX, DX): 1}), variance(HESSIAN_SCALE)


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


def _blurred(coefficients: np.ndarray, shape: cosines.Shape, cells: cosines.Shape, width: float) -> np.ndarray:
    """By a Gaussian, on a lattice."""
    rows, columns = (
        np.exp(
            -np.minimum(2 * (width * np.sin(np.pi * np.arange(count) / (2 * size))) ** 2, 30), dtype=coefficients.dtype
        )
        for size, count in zip(shape, cells, strict=True)
    )
    return cosines.across(
        cosines.down(coefficients[: cells[0], : cells[1]], rows[:, None], cells[0]), columns, cells[1]
    )


def bmula(
    image: ArrayLike, *, significance: float = 0.05, threshold: str = limits.SIMULATED[0], **options: Unpack[Options]
) -> ScaleSpace:
    """The classes of ``s3``, from the exact posterior. A width h is the prior's weight h⁴."""
    checks.one_of("threshold", threshold, limits.SIMULATED)
    checks.share("significance", significance)
    scene = make_scene(as_image(image), options)
    found = _thresholds(scene, significance, threshold == limits.SIMULATED[0], options.get("seed", 0))
    relief, noise = Relief(Canvas.of(scene), scene.widths, found, options), scene.noise.per_pixel()
    if scene.noise.correlation:  # white noise with as much power at the scales that are kept
        noise = noise * float(scene.noise.correlation.table.sum())
    noises, dtype = cosines.forward(noise) if isinstance(noise, np.ndarray) else None, scene.residual.dtype
    # Second differences of a wide smooth need double precision.
    coefficients, roughness = cosines.forward(scene.residual.astype(float)), cosines.roughness(scene.shape)
    plain = coefficients.astype(dtype)

    def add_scale(row: int, width: float) -> None:
        smooth = cosines.inverse(coefficients, shrinkage(roughness, width**4), scene.shape)
        cells = cosines.lattice(scene.shape, width / CELLS_PER_WIDTH, LEAST_CELLS)
        near = np.full(cells, noise, dtype) if noises is None else _blurred(noises, scene.shape, cells, width)
        shape_of = partial(_shape_of_rows, scene, smooth, np.maximum(near, scene.noise.floor, out=near), width)
        rows, columns = _nearest(scene.shape, cells)
        level = scene.tilted(smooth[rows].take(columns, 1).astype(dtype), cells)
        witness = scene.tilted(_blurred(plain, scene.shape, cells, width), cells)
        relief.add(row, level, shape_of, scene.usable(cells, width), witness=witness)

    with progress(len(scene.widths), "scale") as advance:
        for row, width in enumerate(scene.widths.tolist()):
            add_scale(row, width)
            advance(1)
    return relief.finished("bmula", scene.levels(), **scene.describe(), threshold=threshold, significance=significance)
