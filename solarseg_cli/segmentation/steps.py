"""What the compiled steps of k-means share.

Points are float32 planes of shape (features, n), so that inner loops run along memory and vectorise. The
``axes`` argument is any tuple with one item per feature: numba knows a tuple's length when it compiles, and
unrolls the loops over it. Unsigned indices spare those loops numba's test for negative ones.
"""

import numpy as np
from numba import uint64

from solarseg_cli.jit import step, summing_step

BLOCK = 512  # points that stay in the first-level cache while every centre visits them

Axes = tuple[int, ...]
Pair = tuple[int, int]


@step
def squared_distance(points: np.ndarray, i: int, centres: np.ndarray, c: int, axes: Axes) -> np.float32:
    total = np.float32(0)
    for axis in range(len(axes)):
        gap = points[axis, i] - centres[c, axis]
        total += gap * gap
    return total


@summing_step
def weighted_total(values: np.ndarray, weights: np.ndarray, start: int, count: int) -> float:
    total = 0.0
    for i in range(uint64(count)):
        total += values[uint64(start) + i] * weights[uint64(start) + i]
    return total


@step
def place(centres: np.ndarray, c: int, points: np.ndarray, i: int, axes: Axes) -> None:
    for axis in range(len(axes)):
        centres[c, axis] = points[axis, i]
