"""A map of the classes of S³. Each scale is worked through in strips of rows, which stay in the processor's cache."""

from collections.abc import Callable
from typing import Any

import numpy as np

from solarseg_cli.scalespace.images import cosines, crests, shapes
from solarseg_cli.scalespace.images.arguments import Options
from solarseg_cli.scalespace.images.layers import Canvas, Layers
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.result import Columns, ScaleSpace
from solarseg_cli.threads import in_parallel, spans

STRIP_CELLS = 1 << 17


class Relief(Layers):
    """``limits`` holds the thresholds of the gradient and those of the curvature, by row."""

    def __init__(self, canvas: Canvas, widths: np.ndarray, limits: list[np.ndarray], options: Options) -> None:
        super().__init__(canvas, widths, crests.KINDS, options)
        self.limits = limits

    def _under_pixels(self, cells: tuple[int, ...]) -> list[np.ndarray]:
        """The rows and columns of a lattice under the window's pixels or, if no planes are kept, its preview's."""
        shape = self.classes.shape[1:] if self.keeps_planes else self.preview_shape
        axes = zip(self.canvas.window, shape, cells, self.canvas.shape, strict=True)
        return [
            ((part.start + 0.5 + cosines.centres(part.stop - part.start, n)) * k / size).astype(np.intp)
            for part, n, k, size in axes
        ]

    def _survey(
        self, row: int, ground: crests.Ground, shape_of: Callable[[slice], Shape], counted: np.ndarray
    ) -> Columns:
        gradient_limit, curvature_limit = (float(one[row]) for one in self.limits)
        smooth = ground.smooth
        rows, columns = self._under_pixels(smooth.shape)
        names = ("statistic", "sd", *(("dx", "dy", "wald", "curvature") if self.keeps_planes else ()))
        found = {name: np.empty(smooth.shape, smooth.dtype) for name in names}
        classes, marks = np.empty((2, *smooth.shape), np.int8)
        direction = np.empty((len(rows), len(columns)), np.uint8)

        def strip(part: slice) -> None:
            shape, own = shape_of(part), slice(*np.searchsorted(rows, [part.start, part.stop]))
            classes[part] = shape.classes(gradient_limit, curvature_limit)
            marks[part] = crests.marks_of(shape, classes[part] * counted[part], ground, part.start * smooth.shape[1])
            slopes = shape.dy, shape.dx, counted[part] & (shape.wald > gradient_limit)
            direction[own] = shapes.directions(*(one[rows[own] - part.start].take(columns, 1) for one in slopes))
            for name, plane in found.items():
                plane[part] = getattr(shape, name)

        in_parallel(strip, spans(len(smooth), STRIP_CELLS // smooth.shape[1]))
        crests.settle_hollows(marks)
        return found | {"classes": classes, "marks": marks, "direction": direction}

    def add(
        self,
        row: int,
        smooth: np.ndarray,
        shape_of: Callable[[slice], Shape],
        usable: np.ndarray,
        *,
        witness: np.ndarray | None = None,
        echoes: np.ndarray | None = None,
    ) -> None:
        """``shape_of`` gives any rows of the lattice that ``smooth`` and ``usable`` are on.

        The keywords are for a smoother that rings: see ``Ground``, and the cells that may be only its ringing.
        """
        width, unit = float(self.widths[row]), self.canvas.unit
        ground = crests.Ground(smooth, witness, self.canvas.shape[0] / len(smooth) / width)
        found = self._survey(row, ground, shape_of, self.canvas.counted(usable))
        self.set_classes(row, found["classes"], usable)
        self.store("direction", row, found["direction"])
        if echoes is not None:
            crests.drop_echoes(found["marks"], echoes)

        def measure(cells: np.ndarray, mark: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            strength, sd, level = (one.ravel()[cells] for one in (found["statistic"], found["sd"], smooth))
            height = crests.HEIGHT_PER_CURVATURE[abs(mark)] * strength * sd
            brighter = np.maximum(np.abs(level + height / 2 * (mark < 0)), self.canvas.least_level)
            # Less two deviations, so that a scale at which it is barely seen does not win by its noise.
            return np.sign(mark) * height.astype(float) * unit, height / brighter, height * (1 - 2 / strength)

        self.tracker.add(width, found["marks"], found["statistic"], measure)
        if self.keeps_planes:
            self.keep(row, unit, smooth=smooth)
            self.keep(row, unit / width, gradient_x=found["dx"], gradient_y=found["dy"])
            self.keep(row, unit / width**2, estimate=found["curvature"], sd=found["sd"])
            self.keep(row, statistic=found["statistic"], gradient_statistic=found["wald"])

    def finished(self, method: str, image: np.ndarray, **info: Any) -> ScaleSpace:
        info["gradient_threshold"] = self.limits[0].tolist()
        arrays = {"image": self.preview(image)}
        return self.result(method, threshold=self.limits[1], legend=shapes.LEGEND, arrays=arrays, info=info)
