"""Engine G for images: the Gaussian derivatives at one scale, and their variances.

A derivative of order k is multiplied by the width to that power, so that all have the units of the image.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.scene import Scene

Order = tuple[int, int]  # of the derivative along rows (y) and along columns (x)
Covariances = Mapping[tuple[Order, Order], float]  # a weighted sum of them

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

    def derivatives(self, orders: Sequence[Order], coefficients: np.ndarray) -> list[np.ndarray]:
        """Of any image of the scene's shape, on this scale's cells."""
        fields = {}
        across = {x: self._response(self.kernels[x], 1, self.width, x == 1) for x in {x for _, x in orders}}
        for y in {y for y, _ in orders}:
            down = self._response(self.kernels[y], 0, self.width, y == 1)
            kept = coefficients[: len(down), : len(next(iter(across.values())))]
            half = cosines.along(kept * down[:, None], self.cells[0], 0, y == 1)
            for x in (x for own, x in orders if own == y):
                fields[y, x] = cosines.along(half * across[x], self.cells[1], 1, x == 1)
        return [fields[order] for order in orders]

    def of_scene(self, orders: Sequence[Order]) -> list[np.ndarray]:
        fields, (_, down, across) = self.derivatives(orders, self.smoother.coefficients), self.scene.tilt
        for order, field in zip(orders, fields, strict=True):
            if order == LEVEL:
                field += self.scene.plane(self.cells)
            elif order in (DY, DX):
                field += self.width * (down if order == DY else across)
        return fields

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

    def variance(self, terms: Covariances) -> np.ndarray | float:
        """Where the noise both varies and is correlated, it is taken to vary slowly."""
        noise, gain = self.scene.noise, self._for_unit_noise(terms)
        if isinstance(noise.variance, float):
            return noise.variance * gain
        narrow = self.width / math.sqrt(2)  # a squared kernel

        def response(one: Order, other: Order, axis: int) -> np.ndarray:
            return self._response(self.kernels[one[axis]] * self.kernels[other[axis]], axis, narrow)

        down = np.array([weight * response(*pair, 0) for pair, weight in terms.items()])
        multiplier = down.T @ np.array([response(*pair, 1) for pair in terms])
        multiplier *= self.smoother.variance_coefficients[: len(multiplier), : multiplier.shape[1]]
        variance = cosines.inverse(multiplier, self.cells)
        if noise.correlation:
            variance *= gain / self._for_unit_noise(terms, correlated=False)
        return np.maximum(variance, noise.floor * gain, out=variance)
