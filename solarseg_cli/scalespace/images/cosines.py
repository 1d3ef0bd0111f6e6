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

THREADED_CELLS = 1 << 18  # a smaller transform is quicker on one thread
SPARE_COLUMNS = 16  # rows that lie a power of two apart evict each other from the cache
FEWEST_CELLS = 8  # of a lattice, along its shorter side


def _workers(array: np.ndarray) -> int:
    return thread_count() if array.size > THREADED_CELLS else 1


def forward(images: np.ndarray) -> np.ndarray:
    return fft.dctn(images, axes=(-2, -1), norm="forward", workers=_workers(images))


def _summed(terms: np.ndarray, axis: int, odd: bool) -> np.ndarray:
    return (fft.idst if odd else fft.idct)(terms, axis=axis, norm="forward", overwrite_x=True, workers=_workers(terms))


def down(coefficients: np.ndarray, factors: np.ndarray, rows: int, odd: bool = False) -> np.ndarray:
    """The first half of an inverse: the series times the factors, at the centres of so many rows.

    ``odd`` takes sines in place of cosines.
    """
    *batch, count, columns = coefficients.shape
    terms = np.zeros((*batch, rows, columns + SPARE_COLUMNS), coefficients.dtype)[..., :columns]
    np.multiply(coefficients[..., odd:, :], factors[odd:], out=terms[..., : count - odd, :])
    return _summed(terms, -2, odd)


def across(half: np.ndarray, factors: np.ndarray | None, columns: int, odd: bool = False) -> np.ndarray:
    """The second half, which can be had for a few rows at a time."""
    terms = np.zeros((*half.shape[:-1], columns), half.dtype)
    np.multiply(half[..., odd:], 1 if factors is None else factors[odd:], out=terms[..., : half.shape[-1] - odd])
    return _summed(terms, -1, odd)


def inverse(coefficients: np.ndarray, factors: np.ndarray, cells: Shape) -> np.ndarray:
    """Of as many coefficients as there are factors, times those."""
    kept = coefficients[..., : len(factors), : factors.shape[1]]
    return across(down(kept, factors, cells[0]), None, cells[1])


def orthonormal(shape: Shape) -> np.ndarray:
    """The factors from these coefficients to those in which white noise stays white."""
    rows, columns = (np.sqrt(np.where(np.arange(size), 2.0 * size, size)) for size in shape)
    return np.outer(rows, columns)


def roughness(shape: Shape, count: Shape | None = None) -> np.ndarray:
    """The eigenvalues of the squared Laplacian, or only the first so many of each axis."""
    rows, columns = (
        4 * np.sin(np.pi * np.arange(kept) / (2 * size)) ** 2 for size, kept in zip(shape, count or shape, strict=True)
    )
    return np.square(sums := np.add.outer(rows, columns), out=sums)


def response(taps: np.ndarray, size: int, count: int, odd: bool = False) -> np.ndarray:
    """What convolution with an even or odd kernel does to the first ``count`` terms of an axis."""
    lags = np.arange(len(taps)) - len(taps) // 2
    spectrum = fft.rfft(np.bincount(lags % (2 * size), taps, 2 * size))[:count]
    return -spectrum.imag if odd else spectrum.real


def lattice(shape: Shape, step: float, least: int) -> Shape:
    """Nearly square cells of at most ``step`` pixels that span the image, ``least`` or more along its longer side."""
    step = min(step, max(shape) / least)
    rows, columns = (
        min(fft.next_fast_len(max(math.ceil(size / step - 1e-9), FEWEST_CELLS), real=True), size) for size in shape
    )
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
