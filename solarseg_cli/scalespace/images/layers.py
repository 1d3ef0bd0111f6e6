"""An image's map, put together one scale at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.arguments import Options, Window
from solarseg_cli.scalespace.images.scene import Scene
from solarseg_cli.scalespace.images.tracking import Kind, Tracker
from solarseg_cli.scalespace.result import PLANES, SPARSE, Axis, Columns, ScaleSpace

PLANE_CELLS, MAX_PLANE_CELLS, MAX_CLASS_CELLS = 4_000_000, 70_000_000, 1_400_000_000
PREVIEW_SIDE_PX = 512


@dataclass(frozen=True)
class Canvas:
    """What is analysed, which part of that the map covers, and the factor back to the data's units."""

    shape: cosines.Shape
    window: Window
    shown: np.ndarray | None = None
    unit: float = 1.0
    least_level: float = 1e-30  # against which a contrast is taken: the noise of a pixel, where that is known

    @classmethod
    def whole(cls, shape: cosines.Shape, **units: Any) -> Self:
        return cls(shape, (slice(0, shape[0]), slice(0, shape[1])), **units)

    @classmethod
    def of(cls, scene: Scene) -> Self:
        return cls(scene.shape, scene.window, scene.shown, scene.unit, scene.noise.typical_sd)

    def counted(self, usable: np.ndarray) -> np.ndarray:
        """Those of a lattice's usable cells that the map shows."""
        return usable if self.shown is None else usable & cosines.resized(self.shown, (len(usable), usable.shape[1]))


def signs_beyond(estimate: np.ndarray, limit: np.ndarray) -> np.ndarray:
    return (estimate > limit).view(np.int8) - (estimate < -limit).view(np.int8)


class Layers:
    def __init__(
        self, canvas: Canvas, widths: np.ndarray, kinds: Mapping[int, Kind], options: Options, *, sphere: bool = False
    ) -> None:
        self.canvas, self.widths, self.min_contrast = canvas, widths, options.get("min_contrast", 0.0)
        rows, columns = (part.stop - part.start for part in canvas.window)
        cells, wanted = len(widths) * rows * columns, options.get("planes")
        if cells > (most := MAX_PLANE_CELLS if wanted else MAX_CLASS_CELLS):
            remedy = "--planes no, " if wanted else ""
            raise UsageError(f"{cells:,} cells are past the limit of {most:,}; use {remedy}a cutout or fewer scales")
        self.keeps_planes = cells <= PLANE_CELLS if wanted is None else wanted
        self.classes = np.empty((len(widths), rows, columns), np.int8)
        step = math.ceil(max(rows, columns) / PREVIEW_SIDE_PX)
        self.preview_shape = math.ceil(rows / step), math.ceil(columns / step)
        self.planes: dict[str, np.ndarray] = {}
        self.tracker = Tracker(canvas.shape, kinds, sphere=sphere)
        self._hidden = None if canvas.shown is None else ~canvas.shown[canvas.window]

    def _in_window(self, plane: np.ndarray) -> np.ndarray:
        return cosines.resized(plane, self.canvas.shape)[self.canvas.window]

    def store(self, name: str, row: int, plane: np.ndarray, factor: float = 1) -> None:
        if name not in self.planes:
            dtype = np.uint8 if plane.dtype == np.uint8 else np.float32
            self.planes[name] = np.empty((len(self.widths), *plane.shape), dtype)
        np.multiply(plane, factor, out=self.planes[name][row], casting="unsafe")

    def keep(self, row: int, factor: float = 1, **planes: np.ndarray) -> None:
        for name, plane in planes.items() if self.keeps_planes else ():
            self.store(name, row, self._in_window(plane), factor)

    def set_classes(self, row: int, classes: np.ndarray, usable: np.ndarray) -> None:
        """Marks what is not tested, in place too."""
        np.copyto(classes, SPARSE, where=~usable)
        self.classes[row] = self._in_window(classes)
        if self._hidden is not None:
            np.copyto(self.classes[row], SPARSE, where=self._hidden)
            np.copyto(classes, SPARSE, where=~self.canvas.counted(usable))

    def add_levels(
        self,
        row: int,
        classes: np.ndarray,
        usable: np.ndarray,
        estimate: np.ndarray,
        sd: np.ndarray,
        reference: np.ndarray | None,
        *,
        tracked: bool = True,
    ) -> None:
        """``reference`` is the brightness, on the same lattice, against which contrasts are taken."""
        self.set_classes(row, classes, usable)
        z = estimate / sd
        self.keep(row, self.canvas.unit, estimate=estimate, sd=sd)
        self.keep(row, statistic=z)
        np.abs(z, out=z)

        def measure(cells: np.ndarray, mark: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            change = estimate.ravel()[cells].astype(float)
            level = 0 if reference is None else np.abs(reference.ravel()[cells])
            contrast = np.abs(change) / np.maximum(level, self.canvas.least_level)
            return change * self.canvas.unit, contrast, z.ravel()[cells]

        if tracked:
            self.tracker.add(float(self.widths[row]), classes, z, measure)

    def preview(self, image: np.ndarray) -> np.ndarray:
        """For drawing: the window of an image in the canvas's units, in block means if it is large."""
        return (cosines.resized(image[self.canvas.window], self.preview_shape) * self.canvas.unit).astype(np.float32)

    def result(self, method: str, features: Columns | None = None, **fields: Any) -> ScaleSpace:
        """Positions count from the window's corner, and features are in order of contrast."""
        table = self.tracker.table() if features is None else features
        for name, part in zip("yx", self.canvas.window, strict=True):
            table[name] = table[name] - part.start
        order = np.argsort(-table["contrast"], kind="stable")
        order = order[table["contrast"][order] >= self.min_contrast]
        sides = zip("yx", self.classes.shape[1:], strict=True)
        planes: dict[str, Any] = {name: plane for name, plane in self.planes.items() if name in PLANES}
        arrays = {name: plane for name, plane in self.planes.items() if name not in PLANES} | fields.pop("arrays", {})
        return ScaleSpace(
            method,
            self.classes,
            Axis("bandwidth", self.widths, "pixel", log=True),
            tuple(Axis(name, np.arange(size, dtype=float), "pixel") for name, size in sides),
            features={name: column[order] for name, column in table.items()},
            arrays=arrays,
            **planes,
            **fields,
        )
