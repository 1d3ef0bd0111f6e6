"""How safe each label is against noise.

The border between two centres is a plane. Noise, carried through the transform to first order, is Gaussian across it.
"""

import math

import numpy as np

from solarseg_cli.jit import summing_kernel
from solarseg_cli.segmentation.transform import TINY, Transform


@summing_kernel
def _chances(
    points: np.ndarray, spreads: np.ndarray, own: np.ndarray, centres: np.ndarray, on_sphere: bool
) -> np.ndarray:
    """The chance of crossing neither of the two nearest borders, which are taken as independent."""
    chances = np.empty(len(points), np.float32)
    for i in range(len(points)):
        x, a, first, second = points[i], centres[own[i]], np.inf, np.inf
        for rival in range(len(centres)):
            b, margin, along, variance = centres[rival], 0.0, 0.0, 1e-60
            for band in range(len(x)):
                margin += (a[band] - b[band]) * (x[band] - (a[band] + b[band]) / 2)
                along += (a[band] - b[band]) * x[band] * on_sphere  # normalising removes noise along the point
            for band in range(len(x)):
                variance += ((a[band] - b[band] - along * x[band]) * spreads[i, band]) ** 2
            z = max(margin, 0.0) / math.sqrt(variance) if rival != own[i] else np.inf
            first, second = min(z, first), min(max(z, first), second)
        chances[i] = math.erfc(-first / math.sqrt(2)) * math.erfc(-second / math.sqrt(2)) / 4
    return chances


def label_confidence(
    counts: np.ndarray, errors: np.ndarray, own: np.ndarray, transform: Transform, centres: np.ndarray
) -> np.ndarray:
    """For (n, band) counts with their errors, the chance that fresh noise leaves each nearest to centre ``own``."""
    if transform.metric != "cosine":
        return _chances(counts, errors, own, centres, False)
    unit = np.maximum(counts + errors, 0).max(axis=1, keepdims=True) + transform.gamma + TINY  # so no power overflows
    low, middle, high = (
        ((np.maximum(values, 0) + transform.gamma) / unit) ** transform.beta
        for values in (counts - errors, counts, counts + errors)
    )
    norm = np.linalg.norm(middle, axis=1, keepdims=True) + TINY
    return _chances(middle / norm, (high - low) / (2 * norm), own, centres, True)
