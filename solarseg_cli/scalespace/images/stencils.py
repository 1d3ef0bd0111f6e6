"""The finite differences of BMulA's posterior: their exact variances, and thresholds from its centred draws."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import fft

from solarseg_cli.scalespace.images import limits
from solarseg_cli.scalespace.images.gaussian import DX, DY, HESSIAN_SCALE, Covariances
from solarseg_cli.scalespace.images.scene import Scene
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.penalty import shrinkage

TILE_PX, TILES = 64, 100  # the draws behind a threshold
TILE = TILE_PX, TILE_PX
NEIGHBOURS = np.s_[:-2], np.s_[1:-1], np.s_[2:]  # in an axis that has one more pixel at each end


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


def differences(rows: Sequence[np.ndarray], columns: Sequence[slice | np.ndarray]) -> list[np.ndarray]:
    """In y, x, yy, xy and xx, from some rows and the indices of some columns, each between its two neighbours."""
    (above, middle, below), (left, centre, right) = rows, columns
    rise = (below - above) / 2
    west, east = middle[..., left], middle[..., right]
    return [
        rise[..., centre],
        (east - west) / 2,
        (above + below - 2 * middle)[..., centre],
        (rise[..., right] - rise[..., left]) / 2,
        east + west - 2 * middle[..., centre],
    ]


def shape_from(fields: Sequence[np.ndarray], variances: Sequence[float], noise: np.ndarray, width: float) -> Shape:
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
    return differences([tiles[:, part] for part in NEIGHBOURS], NEIGHBOURS)


@lru_cache(maxsize=256)
def _gumbel(penalty: float, seed: int) -> np.ndarray:
    """(statistic, location and scale) of the maxima over a tile. Curvature is squared, to give it such a tail."""
    shape = shape_from(centred_draws(penalty, seed), exact_variances(TILE, penalty), np.ones(1, np.float32), 1.0)
    maxima = np.array([shape.wald.max(axis=(1, 2)), shape.statistic.max(axis=(1, 2)) ** 2], float)
    scale = maxima.std(axis=1, ddof=1) * math.sqrt(6) / math.pi
    return np.column_stack([maxima.mean(axis=1) - np.euler_gamma * scale, scale])


def thresholds(scene: Scene, significance: float, whole: bool, seed: int) -> list[np.ndarray]:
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
