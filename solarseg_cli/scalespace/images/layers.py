"""An image's map, put together one scale at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace.images import cosines, shapes
from solarseg_cli.scalespace.images.scene import Options, Scene, Window
from solarseg_cli.scalespace.images.tracking import Kind, Tracker
from solarseg_cli.scalespace.result import PLANES, SPARSE, Axis, Columns, ScaleSpace

PLANE_CELLS, MAX_PLANE_CELLS, MAX_CLASS_CELLS = 4_000_000, 70_000_000, 1_400_000_000
PREVIEW_SIDE_PX = 512

# A Gaussian blob of height 1 has a largest h² curvature of 1/4, at h = sd; a line 0.385, at h = sd √2.
SHAPE_KINDS = {
    1: Kind("peak", compact=True),
    -1: Kind("hole", compact=True),
    2: Kind("ridge", math.sqrt(0.5), least_length=3),
    -2: Kind("valley", math.sqrt(0.5), least_length=3),
}
HEIGHT_PER_CURVATURE = {1: 4.0, 2: 2.6}


@dataclass(frozen=True)
class Canvas:
    """What is analysed, which part of that the map covers, and the factor back to the data's units."""

    shape: cosines.Shape
    window: Window
    shown: np.ndarray | None = None
    unit: float = 1.0
    noise_sd: float = 0.0  # of a pixel: the least level against which a contrast is taken

    @classmethod
    def whole(cls, shape: cosines.Shape, noise_sd: float = 0.0) -> Self:
        return cls(shape, (slice(0, shape[0]), slice(0, shape[1])), noise_sd=noise_sd)

    @classmethod
    def of(cls, scene: Scene) -> Self:
        return cls(scene.shape, scene.window, scene.shown, scene.unit, scene.noise.typical_sd)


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

    def _sampled(self, cells: tuple[int, ...]) -> tuple[Any, ...]:
        """The cells of a lattice under the window's pixels, or if no planes are kept, under those of its preview."""
        shape = self.classes.shape[1:] if self.keeps_planes else self.preview_shape
        if cells == shape == self.canvas.shape:
            return np.s_[:, :]
        axes = zip(self.canvas.window, shape, cells, self.canvas.shape, strict=True)
        places = (
            (part.start + 0.5 + cosines.centres(part.stop - part.start, n)) * k / size for part, n, k, size in axes
        )
        return np.ix_(*(place.astype(np.intp) for place in places))

    def _store(self, name: str, row: int, plane: np.ndarray, factor: float = 1) -> None:
        if name not in self.planes:
            dtype = np.uint8 if plane.dtype == np.uint8 else np.float32
            self.planes[name] = np.empty((len(self.widths), *plane.shape), dtype)
        np.multiply(plane, factor, out=self.planes[name][row], casting="unsafe")

    def keep(self, row: int, factor: float = 1, **planes: np.ndarray | float) -> None:
        for name, plane in planes.items() if self.keeps_planes else ():
            whole = self._in_window(np.asarray(plane)) if np.ndim(plane) else np.float32(plane)
            self._store(name, row, np.broadcast_to(whole, self.classes.shape[1:]), factor)

    def set_classes(self, row: int, classes: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """Marks what is not tested, in place too. Returns where the lattice is tested."""
        np.copyto(classes, SPARSE, where=~usable)
        self.classes[row] = self._in_window(classes)
        if self.canvas.shown is not None and self._hidden is not None:
            np.copyto(self.classes[row], SPARSE, where=self._hidden)
            usable = usable & cosines.resized(self.canvas.shown, (len(usable), usable.shape[1]))
            np.copyto(classes, SPARSE, where=~usable)
        return usable

    def add_shapes(
        self, row: int, smooth: np.ndarray, shape: shapes.Shape, usable: np.ndarray, limits: tuple[float, float]
    ) -> None:
        """``limits`` are those of the gradient and the curvature."""
        width, unit = float(self.widths[row]), self.canvas.unit
        classes = shape.classes(*limits)
        usable = self.set_classes(row, classes, usable)

        def measure(cells: np.ndarray, mark: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            strength, level = shape.statistic.ravel()[cells], smooth.ravel()[cells]
            sd = np.ravel(shape.sd)[cells] if np.ndim(shape.sd) else shape.sd
            height = HEIGHT_PER_CURVATURE[abs(mark)] * strength * sd
            brighter = np.maximum(np.abs(level + height / 2 * (mark < 0)), self.canvas.noise_sd or 1e-30)
            # Less two deviations, so that a scale at which it is barely seen does not win by its noise.
            return np.sign(mark) * height.astype(float) * unit, height / brighter, height * (1 - 2 / strength)

        step = self.canvas.shape[0] / len(classes) / width
        self.tracker.add(width, shape.marks(classes, smooth, step), shape.statistic, measure)
        at = self._sampled(classes.shape)
        self._store(
            "direction", row, shapes.directions(shape.dy[at], shape.dx[at], usable[at] & (shape.wald[at] > limits[0]))
        )
        if self.keeps_planes:
            self.keep(row, unit, smooth=smooth)
            self.keep(row, unit / width, gradient_x=shape.dx, gradient_y=shape.dy)
            self.keep(row, unit / width**2, estimate=shape.curvature(), sd=shape.sd)
            self.keep(row, statistic=shape.statistic, gradient_statistic=shape.wald)

    def add_levels(
        self,
        row: int,
        classes: np.ndarray,
        usable: np.ndarray,
        estimate: np.ndarray,
        sd: np.ndarray | float,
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
            contrast = np.abs(change) / np.maximum(level, self.canvas.noise_sd or 1e-30)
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

    def shape_result(self, method: str, limits: list[np.ndarray], image: np.ndarray, **info: Any) -> ScaleSpace:
        info["gradient_threshold"] = limits[0].tolist()
        arrays = {"image": self.preview(image)}
        return self.result(method, threshold=limits[1], legend=shapes.LEGEND, arrays=arrays, info=info)
