"""From counts to the points that k-means groups (Stein, van Dyk and Kashyap 2016, eqs. 6 and 10)."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from solarseg_cli.elementary import exp2, log2
from solarseg_cli.jit import kernel, step
from solarseg_cli.segmentation.steps import BLOCK

TINY = np.float32(1e-30)  # stands for 0 in a ratio, so that a pixel with no counts gets equal shares
LEAST_EXPONENT = np.float32(-60)  # of a power of 2; the squares of smaller ones are subnormal, which is slow


@step
def _to_sphere(block: np.ndarray, n: int, beta: np.float32, gamma: np.float32, factors: np.ndarray) -> None:
    """Each pixel is first divided by its largest band, which the norm cancels: no power of that can overflow."""
    largest, squares, pixels = factors[0], factors[1], range(uint64(n))
    for i in pixels:
        largest[i], squares[i] = 0, 0
    for band in range(len(block)):
        for i in pixels:
            block[band, i] = max(max(block[band, i], np.float32(0)) + gamma, TINY)
            largest[i] = max(largest[i], block[band, i])
    for i in pixels:
        largest[i] = np.float32(1) / largest[i]
    for band in range(len(block)):
        for i in pixels:
            block[band, i] = max(beta * log2(block[band, i] * largest[i]), LEAST_EXPONENT)
        for i in pixels:  # two short loops overlap in the processor better than one long one
            block[band, i] = exp2(block[band, i])
            squares[i] += block[band, i] * block[band, i]
    for i in pixels:
        squares[i] = np.float32(1) / np.sqrt(squares[i])
    for band in range(len(block)):
        for i in pixels:
            block[band, i] *= squares[i]


@kernel
def _points(
    planes: np.ndarray, index: np.ndarray, scales: np.ndarray, cosine: bool, beta: float, gamma: float, out: np.ndarray
) -> None:
    block, factors = np.empty((len(planes), BLOCK), np.float32), np.empty((2, BLOCK), np.float32)
    for start in range(0, len(index), BLOCK):
        some = index[start : start + BLOCK]
        for band in range(len(planes)):
            plane, line, scale = planes[band], block[band], np.float32(scales[band])
            for i in range(len(some)):
                line[i] = plane[uint64(some[i])] * scale
        if cosine:
            _to_sphere(block, len(some), np.float32(beta), np.float32(gamma), factors)
        for band in range(len(planes)):
            line, place = block[band], out[band, start:]
            for i in range(len(some)):
                place[i] = line[i]


@dataclass(frozen=True)
class Transform:
    """``cosine``: (max(y, 0) + gamma)^beta at unit length. ``euclidean``: y as it is."""

    beta: float
    gamma: float
    metric: str = "cosine"

    def points(self, planes: np.ndarray, index: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The points of columns ``index`` of (band, n) float32 counts, each band first multiplied by its scale."""
        out = np.empty((len(planes), len(index)), np.float32)
        _points(planes, index, scales.astype(float), self.metric == "cosine", float(self.beta), float(self.gamma), out)
        return out

    def shares(self, centres: np.ndarray) -> np.ndarray:
        """For (k, band) centres, each band's share of the counts (pseudo-counts included) that they stand for."""
        counts = np.maximum(centres.astype(float), float(TINY))
        counts /= counts.max(axis=1, keepdims=True)
        if self.metric == "cosine":
            counts **= 1 / self.beta
        return counts / counts.sum(axis=1, keepdims=True)
