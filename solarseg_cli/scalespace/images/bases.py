"""Bases in which the roughness penalty is diagonal: cosines on a plane, and harmonics on a sphere."""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.penalty import shrinkage

CELLS_PER_WIDTH, LEAST_CELLS = 3, 24  # our choice: a draw's maximum on this lattice is within 0.02 sd of its own
MAX_DEGREE = 256

Filter = Callable[[np.ndarray], np.ndarray]


class Plane:
    per_pixel = 1.0  # the unit of length in which a penalty is a width to the fourth power

    def __init__(self, shape: cosines.Shape) -> None:
        self.shape, self.roughness = shape, cosines.roughness(shape)

    def forward(self, images: np.ndarray) -> np.ndarray:
        return cosines.forward(images)

    def energy(self, coefficients: np.ndarray) -> np.ndarray:
        return (coefficients * cosines.orthonormal(self.shape)) ** 2

    def cells(self, width: float, least: int = LEAST_CELLS) -> cosines.Shape:
        """For what holds nothing finer than that."""
        return cosines.lattice(self.shape, max(width / CELLS_PER_WIDTH, 1), least)

    def filter(self, multiplier: Filter, cells: cosines.Shape) -> Filter:
        """``multiplier`` is a function of the roughness."""
        factors = multiplier(self.roughness[: cells[0], : cells[1]])
        single = factors.astype(np.float32)
        single[np.abs(single) < 1e-12] = 0  # subnormal numbers are slow

        def filtered(batch: np.ndarray) -> np.ndarray:
            own = single if batch.dtype == np.float32 else factors
            return cosines.inverse(batch[:, : cells[0], : cells[1]] * own, cells)

        return filtered


def _legendre(order: int, degree: int, sines: np.ndarray) -> np.ndarray:
    """(latitude, degree from ``order`` up), each to a factor, by the recurrence of the normalised functions."""
    columns = [np.zeros_like(sines), (1 - sines**2) ** (order / 2)]
    before = math.inf
    for n in range(order + 1, degree + 1):
        factor = math.sqrt((4 * n * n - 1) / (n * n - order * order))
        columns.append(factor * (sines * columns[-1] - columns[-2] / before))
        before = factor
    return np.column_stack(columns[1:])


class Sphere:
    """Rows run from pole to pole, evenly in latitude or in its sine, and columns go once round.

    Coefficients are (order, degree), complex, and fitted with the cells' areas as weights.
    """

    def __init__(self, shape: cosines.Shape, degree: int | None, sine_latitude: bool) -> None:
        rows, columns = self.shape = shape
        degree = min(degree or 90, MAX_DEGREE, rows - 1, (columns - 1) // 2)
        edges, middles = np.linspace(-1, 1, rows + 1), (2 * np.arange(rows) + 1) / rows - 1
        if not sine_latitude:
            edges, middles = np.sin(edges * np.pi / 2), np.sin(middles * np.pi / 2)
        roots = np.sqrt(np.diff(edges) / 2)[:, None]
        self.degree, self.per_pixel = degree, 2 * np.pi / columns
        self._values = np.zeros((degree + 1, rows, degree + 1))
        for order in range(degree + 1):
            self._values[order, :, order:] = np.linalg.qr(roots * _legendre(order, degree, middles))[0] / roots
        self._fitters = np.ascontiguousarray((self._values * roots**2).transpose(0, 2, 1))
        degrees = np.arange(degree + 1.0)
        self.roughness = np.tile((degrees * (degrees + 1)) ** 2, (degree + 1, 1))

    @staticmethod
    def _by_order(matrices: np.ndarray, batch: np.ndarray) -> np.ndarray:
        """(order, out, in) times complex (draw, order, in)."""
        parts = np.ascontiguousarray(batch.transpose(1, 2, 0), complex).view(float)
        return (matrices @ parts).view(complex).transpose(2, 0, 1)

    def forward(self, images: np.ndarray) -> np.ndarray:
        waves = fft.rfft(images.reshape(-1, *self.shape), norm="forward")[..., : self.degree + 1]
        return self._by_order(self._fitters, waves.transpose(0, 2, 1)).reshape(
            *images.shape[:-2], *self.roughness.shape
        )

    def energy(self, coefficients: np.ndarray) -> np.ndarray:
        return np.abs(coefficients) ** 2 * np.where(np.arange(self.degree + 1), 2, 1)[:, None]

    def cells(self, width: float, least: int = 0) -> cosines.Shape:
        return self.shape

    def filter(self, multiplier: Filter, cells: cosines.Shape) -> Filter:
        factors = multiplier(self.roughness)
        return lambda batch: fft.irfft(
            self._by_order(self._values, batch * factors).transpose(0, 2, 1), self.shape[1], norm="forward"
        )


Basis = Plane | Sphere


def smoother(name: str, weight: float) -> Filter:
    """The multiplier for a penalty of that weight, or for the heat kernel of the same width. Infinite is the mean."""
    if math.isinf(weight):
        return lambda roughness: (roughness == 0).astype(float)
    if name == "heat":
        return lambda roughness: np.exp(-np.sqrt(weight * roughness) / 2)
    return lambda roughness: shrinkage(roughness, weight)
