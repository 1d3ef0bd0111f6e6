"""From counts to the points that k-means groups (Stein, van Dyk and Kashyap 2016, eqs. 6 and 10)."""

from dataclasses import dataclass

import numpy as np
from numba import uint64

from solarseg_cli.jit import kernel

TINY = np.float32(1e-30)  # stands for 0 in a ratio, so that a pixel with no counts gets equal shares


@kernel
def _gather(planes: np.ndarray, index: np.ndarray, scales: np.ndarray, floor: np.float32, out: np.ndarray) -> None:
    for band in range(len(planes)):
        plane, line, scale = planes[band], out[band], scales[band]
        for i in range(len(index)):
            line[i] = max(plane[uint64(index[i])] * scale, floor)


@kernel
def _shares_of_largest(points: np.ndarray, gamma: np.float32) -> None:
    """(y + gamma) over its largest band, which the norm cancels: no power of that can overflow."""
    largest = np.zeros(points.shape[1], np.float32)
    for band in range(len(points)):
        line = points[band]
        for i in range(len(line)):
            line[i] = max(line[i] + gamma, TINY)
            largest[i] = max(largest[i], line[i])
    for i in range(len(largest)):
        largest[i] = np.float32(1) / largest[i]
    for band in range(len(points)):
        line = points[band]
        for i in range(len(line)):
            line[i] *= largest[i]


@kernel
def _normalise(points: np.ndarray) -> None:
    scale = np.zeros(points.shape[1], np.float32)
    for band in range(len(points)):
        line = points[band]
        for i in range(len(line)):
            scale[i] += line[i] * line[i]
    for i in range(len(scale)):
        scale[i] = np.float32(1) / np.sqrt(scale[i])
    for band in range(len(points)):
        line = points[band]
        for i in range(len(line)):
            line[i] *= scale[i]


@dataclass(frozen=True)
class Transform:
    """``cosine``: (max(y, 0) + gamma)^beta at unit length. ``euclidean``: y as it is."""

    beta: float
    gamma: float
    metric: str = "cosine"

    def points(self, planes: np.ndarray, index: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The points of columns ``index`` of (band, n) float32 counts, each band first multiplied by its scale."""
        out = np.empty((len(planes), len(index)), np.float32)
        floor = np.float32(0 if self.metric == "cosine" else -np.inf)
        _gather(planes, index, scales.astype(np.float32), floor, out)
        if self.metric == "cosine":
            _shares_of_largest(out, np.float32(self.gamma))
            # numpy vectorises exp and log on more processors than it does power.
            np.log(out, out=out)
            out *= np.float32(self.beta)
            np.exp(out, out=out)
            _normalise(out)
        return out

    def shares(self, centres: np.ndarray) -> np.ndarray:
        """For (k, band) centres, each band's share of the counts (pseudo-counts included) that they stand for."""
        counts = np.maximum(centres.astype(float), float(TINY))
        counts /= counts.max(axis=1, keepdims=True)
        if self.metric == "cosine":
            counts **= 1 / self.beta
        return counts / counts.sum(axis=1, keepdims=True)
