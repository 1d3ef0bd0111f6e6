"""Missing pixels: what stands in for them, and how far their influence reaches."""

import cv2
import numpy as np

from solarseg_cli.scalespace.images import cosines

REACH = 3  # bandwidths from a border or gap within which nothing is tested
BRIDGED = 1 / 3  # our choice: a gap is filled, and not avoided, if it is no deeper than this many bandwidths


def filled(image: np.ndarray, good: np.ndarray) -> np.ndarray:
    """Each missing pixel takes the mean of the smallest neighbourhood that has data."""

    def fill(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if weights.min() > 0.25 or max(sums.shape) == 1:
            return sums / weights
        coarse = fill(cv2.pyrDown(sums), cv2.pyrDown(weights))
        lack = np.maximum(0.25 - weights, 0)
        return (sums + lack * cv2.pyrUp(coarse, dstsize=sums.shape[::-1])) / (weights + lack)

    return fill(np.where(good, image, 0), good.astype(image.dtype))


def distance_to(places: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~places).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)


def variance_factor(depth: np.ndarray) -> np.ndarray:
    """A filled pixel repeats its neighbours' noise, which adds more to a smooth than its own would have.

    A missing column adds 2.5 times as much, and each doubling of the depth brings in another ring.
    """
    factor, missing = np.ones_like(depth), depth > 0
    factor[missing] = 3 + 1.5 * np.log2(depth[missing])
    return factor


def clear_of_borders(shape: cosines.Shape, cells: cosines.Shape, width: float) -> np.ndarray:
    rows, columns = (
        np.abs(cosines.centres(size, count) - (size - 1) / 2) <= size / 2 - REACH * width
        for size, count in zip(shape, cells, strict=True)
    )
    return rows[:, None] & columns


def clear_of_gaps(depth: np.ndarray, cells: cosines.Shape, width: float) -> np.ndarray:
    """``depth`` is each pixel's distance from the data."""
    step = depth.shape[0] / cells[0]
    deep = depth >= max(BRIDGED * width, 1)
    if not deep.any():
        return np.ones(cells, bool)
    if deep.shape != cells:
        rows, columns = np.divmod(np.flatnonzero(deep), deep.shape[1])
        deep = np.zeros(cells, bool)
        deep[rows * cells[0] // depth.shape[0], columns * cells[1] // depth.shape[1]] = True
    return distance_to(deep) * step > (REACH + BRIDGED) * width - 0.5
