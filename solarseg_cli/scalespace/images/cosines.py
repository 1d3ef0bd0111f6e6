"""Images as cosine series, which mirror them at their borders. The last two axes are (row, column).

A smooth image needs only its first coefficients, and those alone give its values on a coarser lattice. So a wide
kernel costs less than a narrow one.
"""

import math

import cv2
import numpy as np
from scipy import fft

from solarseg_cli.threads import thread_count

Shape = tuple[int, int]


def forward(images: np.ndarray) -> np.ndarray:
    return fft.dctn(images, axes=(-2, -1), norm="forward", workers=thread_count())


def along(coefficients: np.ndarray, size: int, axis: int, odd: bool = False) -> np.ndarray:
    """The series at the centres of ``size`` cells of one axis; ``odd`` takes sines. This overwrites its argument."""
    if odd:
        coefficients = np.moveaxis(np.moveaxis(coefficients, axis, 0)[1:size], 0, axis)
    transform = fft.idst if odd else fft.idct
    return transform(coefficients, n=size, axis=axis, norm="forward", overwrite_x=True, workers=thread_count())


def inverse(coefficients: np.ndarray, shape: Shape) -> np.ndarray:
    """This overwrites its argument."""
    return along(along(coefficients, shape[0], -2), shape[1], -1)


def orthonormal(shape: Shape) -> np.ndarray:
    """The factors from these coefficients to those in which white noise stays white."""
    rows, columns = (np.sqrt(np.where(np.arange(size), 2.0 * size, size)) for size in shape)
    return np.outer(rows, columns)


def roughness(shape: Shape) -> np.ndarray:
    """The eigenvalues of the squared Laplacian."""
    rows, columns = (4 * np.sin(np.pi * np.arange(size) / (2 * size)) ** 2 for size in shape)
    return np.add.outer(rows, columns) ** 2


def response(taps: np.ndarray, size: int, count: int, odd: bool = False) -> np.ndarray:
    """What convolution with an even or odd kernel does to the first ``count`` terms of an axis."""
    reach = len(taps) // 2
    angles = np.outer(np.arange(count) * (np.pi / size), np.arange(1, reach + 1))
    return 2 * (np.sin if odd else np.cos)(angles) @ taps[reach + 1 :] + taps[reach]


def lattice(shape: Shape, step: float, least: int) -> Shape:
    """Cells of at most ``step`` pixels that span the image, and no fewer than ``least`` a side."""
    rows, columns = (min(fft.next_fast_len(max(math.ceil(size / step), least), real=True), size) for size in shape)
    return rows, columns


def centres(size: int, cells: int) -> np.ndarray:
    """In pixels."""
    return (np.arange(cells) + 0.5) * (size / cells) - 0.5


def resized(plane: np.ndarray, shape: Shape) -> np.ndarray:
    """On another lattice: floats are interpolated or averaged, and bytes taken from the nearest cell."""
    if plane.shape == shape:
        return plane
    if plane.itemsize == 1:
        nearest = cv2.resize(plane.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return nearest.view(plane.dtype)
    return cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA if shape < plane.shape else cv2.INTER_LINEAR)
