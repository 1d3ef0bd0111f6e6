"""Engine G for images: the Gaussian derivatives at one scale, and their variances.

A derivative of order k is multiplied by the width to that power, so that all have the units of the image.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.scene import Scene

Order = tuple[int, int]  # of the derivative along rows (y) and along columns (x)
Covariances = Mapping[tuple[Order, Order], float]  # a weighted sum of them
Field = Callable[[slice], np.ndarray]  # makes those rows of a plane, so that a large one need never be held whole

WHOLE = np.s_[:]
LEVEL, DY, DX, DYY, DXY, DXX = (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)
SHAPE_ORDERS = (DY, DX, DYY, DXY, DXX)
# The Hessian's one scale (Godtliebsen, Marron and Chaudhuri 2004).
HESSIAN_SCALE: Covariances = {(DYY, DYY): 1 / 12, (DXY, DXY): 1 / 4, (DXX, DXX): 1 / 12, (DYY, DXX): 1 / 4}

REACH = 7  # widths in space, and their inverse in frequency, beyond which a second derivative is under 2e-9
CELLS_PER_WIDTH, LEAST_CELLS = 2.5, 512  # our choice: of the lattice on which a wide smooth is tested


def kernels(width: float, reach: int | None = None) -> np.ndarray:
    """(order, lag), for the orders 0 to 3."""
    reach = math.ceil(REACH * width) if reach is None else reach
    u = np.arange(-reach, reach + 1) / width
    bell = np.exp(-u * u / 2)
    bell /= bell.sum()
    return np.array([bell, -u * bell, (u * u - 1) * bell, (3 - u * u) * u * bell])


class Smoother:
    """The transforms of a scene, which all scales share."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.coefficients = cosines.forward(scene.residual)

    @cached_property
    def variance_coefficients(self) -> np.ndarray:
        return cosines.forward(np.asarray(self.scene.noise.for_smooths()))


class Scale:
    def __init__(self, smoother: Smoother, width: float) -> None:
        self.smoother, self.scene, self.width = smoother, smoother.scene, width
        self.cells = cosines.lattice(self.scene.shape, width / CELLS_PER_WIDTH, LEAST_CELLS)
        self.kernels = kernels(width)
        self.kernels[2] -= self.kernels[2].sum() * self.kernels[0]

    def _response(self, taps: np.ndarray, axis: int, width: float, odd: bool = False) -> np.ndarray:
        size = self.scene.shape[axis]
        count = min(math.ceil(REACH * size / (math.pi * width)) + 2, self.cells[axis])
        return cosines.response(taps, size, count, odd).astype(self.scene.residual.dtype)

    def derivatives(self, orders: Sequence[Order], coefficients: np.ndarray) -> list[Field]:
        """Of any image of the scene's shape, on this scale's cells."""
        down = {y: self._response(self.kernels[y], 0, self.width, y == 1) for y in {y for y, _ in orders}}
        across = {x: self._response(self.kernels[x], 1, self.width, x == 1) for x in {x for _, x in orders}}
        kept = coefficients[: len(down[orders[0][0]]), : len(across[orders[0][1]])]
        halves = {y: cosines.down(kept, factors[:, None], self.cells[0], y == 1) for y, factors in down.items()}

        def field(y: int, x: int) -> Field:
            return lambda rows: cosines.across(halves[y][rows], across[x], self.cells[1], x == 1)

        return [field(*order) for order in orders]

    def of_scene(self, orders: Sequence[Order]) -> list[Field]:
        """With the plane that was taken off the image."""
        rises = {DY: self.width * self.scene.tilt[1], DX: self.width * self.scene.tilt[2]}

        def tilted(order: Order, field: Field) -> Field:
            if order == LEVEL:
                return lambda rows: self.scene.tilted(field(rows), self.cells, rows)
            return (lambda rows: field(rows) + rises[order]) if order in rises else field

        return list(map(tilted, orders, self.derivatives(orders, self.smoother.coefficients)))

    def _for_unit_noise(self, terms: Covariances, correlated: bool = True) -> float:
        model = self.scene.noise.correlation if correlated else None
        table = model.table if model else np.ones((1, 1))
        padded = np.pad(self.kernels, ((0, 0), (len(table) // 2,) * 2))
        total = 0.0
        for (one, other), weight in terms.items():
            down, across = (np.correlate(padded[a], self.kernels[b]) for a, b in zip(one, other, strict=True))
            total += weight * down @ table @ across
        return float(total)

    @property
    def noise_width(self) -> float:
        """The width that would make white noise as smooth as this noise's curvature is."""
        if self.scene.noise.correlation is None:
            return self.width
        second, third = (self._for_unit_noise({((0, k), (0, k)): 1}) for k in (2, 3))
        return self.width * math.sqrt(2.5 * second / third)

    def variance(self, terms: Covariances) -> Field:
        """Where the noise both varies and is correlated, it is taken to vary slowly."""
        noise, gain = self.scene.noise, self._for_unit_noise(terms)
        if isinstance(noise.variance, float):
            return np.broadcast_to(self.scene.residual.dtype.type(noise.variance * gain), self.cells).__getitem__
        narrow = self.width / math.sqrt(2)  # a squared kernel

        def response(one: Order, other: Order, axis: int) -> np.ndarray:
            return self._response(self.kernels[one[axis]] * self.kernels[other[axis]], axis, narrow)

        down = np.array([weight * response(*pair, 0) for pair, weight in terms.items()])
        if noise.correlation:
            down *= gain / self._for_unit_noise(terms, correlated=False)
        across = np.array([response(*pair, 1) for pair in terms])
        kept = self.smoother.variance_coefficients[: down.shape[1], : across.shape[1]]
        # One term is a product of a factor for each axis; several need a factor for each coefficient.
        first, second = (down.T, across[0]) if len(terms) == 1 else (down.T @ across, None)
        half = cosines.down(kept, first, self.cells[0])
        return lambda rows: np.maximum(cosines.across(half[rows], second, self.cells[1]), noise.floor * gain)
