"""Bases in which the roughness penalty is diagonal: cosines on a plane, and harmonics on a sphere."""

import math
from collections.abc import Callable

import numpy as np
from scipy import fft

from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.penalty import shrinkage

CELLS_PER_WIDTH, LEAST_CELLS = 3, 24  # our choice: a draw's maximum on this lattice is within 0.02 sd of its own
USUAL_DEGREE, MAX_DEGREE = 90, 256
CELLS_PER_WAVE = 8  # our choice: of the lattice on a sphere, for the shortest wave

Filter = Callable[[np.ndarray], np.ndarray]


class Plane:
    per_pixel = 1.0  # the unit of length in which a penalty is a width to the fourth power

    def __init__(self, shape: cosines.Shape) -> None:
        self.shape = shape

    @property
    def roughness(self) -> np.ndarray:
        return cosines.roughness(self.shape)

    def forward(self, images: np.ndarray) -> np.ndarray:
        return cosines.forward(images)

    def energy(self, coefficients: np.ndarray) -> np.ndarray:
        return (coefficients * cosines.orthonormal(self.shape)) ** 2

    def cells(self, width: float, least: int = LEAST_CELLS) -> cosines.Shape:
        """For what holds nothing finer than that."""
        return cosines.lattice(self.shape, max(width / CELLS_PER_WIDTH, 1), least)

    def factors(self, multiplier: Filter, cells: cosines.Shape) -> np.ndarray:
        """``multiplier`` is a function of the roughness."""
        return multiplier(cosines.roughness(self.shape, cells))

    def filter(self, factors: np.ndarray, cells: cosines.Shape) -> Filter:
        return lambda coefficients: cosines.inverse(coefficients, factors, cells)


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
        degree = min(degree or USUAL_DEGREE, MAX_DEGREE, rows - 1, (columns - 1) // 2)
        edges, middles = np.linspace(-1, 1, rows + 1), (2 * np.arange(rows) + 1) / rows - 1
        if not sine_latitude:
            edges, middles = np.sin(edges * np.pi / 2), np.sin(middles * np.pi / 2)
        roots = np.sqrt(np.diff(edges) / 2)[:, None]
        self.degree, self.per_pixel = degree, 2 * np.pi / columns
        self._values = np.zeros((degree + 1, rows, degree + 1))
        for order in range(degree + 1):
            self._values[order, :, order:] = np.linalg.qr(roots * _legendre(order, degree, middles))[0] / roots
        self._areas, self._on_lattice = roots**2, {shape: self._values}
        degrees = np.arange(degree + 1.0)
        self.roughness = np.tile((degrees * (degrees + 1)) ** 2, (degree + 1, 1))

    @staticmethod
    def _by_order(matrices: np.ndarray, batch: np.ndarray) -> np.ndarray:
        """(order, out, in) times complex (draw, order, in)."""
        parts = np.ascontiguousarray(batch.transpose(1, 2, 0), complex).view(float)
        return (matrices @ parts).view(complex).transpose(2, 0, 1)

    def forward(self, images: np.ndarray) -> np.ndarray:
        waves = fft.rfft(images.reshape(-1, *self.shape), norm="forward")[..., : self.degree + 1] * self._areas
        fitted = self._by_order(self._values.transpose(0, 2, 1), waves.transpose(0, 2, 1))
        return fitted.reshape(*images.shape[:-2], *self.roughness.shape)

    def energy(self, coefficients: np.ndarray) -> np.ndarray:
        return np.abs(coefficients) ** 2 * np.where(np.arange(self.degree + 1), 2, 1)[:, None]

    def cells(self, width: float, least: int = LEAST_CELLS) -> cosines.Shape:
        return cosines.lattice(self.shape, max(self.shape[1] / (CELLS_PER_WAVE * (self.degree + 1)), 1), least)

    def factors(self, multiplier: Filter, cells: cosines.Shape) -> np.ndarray:
        return multiplier(self.roughness)

    def filter(self, factors: np.ndarray, cells: cosines.Shape) -> Filter:
        if cells not in self._on_lattice:
            self._on_lattice[cells] = np.array([cosines.resized(one, (cells[0], one.shape[1])) for one in self._values])
        first = cosines.centres(self.shape[1], cells[1])[0] * self.per_pixel  # the longitude of the first cell
        turned = factors * np.exp(1j * first * np.arange(self.degree + 1))[:, None]
        return lambda batch: fft.irfft(
            self._by_order(self._on_lattice[cells], batch * turned).transpose(0, 2, 1), cells[1], norm="forward"
        )


Basis = Plane | Sphere


def smoother(name: str, weight: float) -> Filter:
    """The multiplier for a penalty of that weight, or for the heat kernel of the same width. Infinite is the mean."""
    if math.isinf(weight):
        return lambda roughness: (roughness == 0).astype(float)
    if name == "heat":
        return lambda roughness: np.exp(-np.sqrt(weight * roughness) / 2)
    return lambda roughness: shrinkage(roughness, weight)
