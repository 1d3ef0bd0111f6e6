"""A grid over points in a plane."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace.images.arguments import checked_widths
from solarseg_cli.scalespace.images.clouds import DRAWN_POINTS
from solarseg_cli.scalespace.images.cosines import Shape
from solarseg_cli.scalespace.result import Axis, ScaleSpace

MAX_CELLS_A_SIDE = 1024
LIKE_UNITS = 4  # our choice: axes whose ranges are within this factor are taken to share a unit

Limits = tuple[float, float, float, float]  # of x, then of y


@dataclass(frozen=True)
class Plot:
    """The centres of its cells. Lengths are in the unit of x; y is stretched, if need be, to make the cells square."""

    x: np.ndarray
    y: np.ndarray

    @property
    def shape(self) -> Shape:
        return len(self.y), len(self.x)

    @property
    def step(self) -> float:
        return float(self.x[1] - self.x[0])

    def in_cells(self, points: np.ndarray) -> np.ndarray:
        return (points - [self.x[0], self.y[0]]) / [self.step, self.y[1] - self.y[0]]

    def widths(self, bandwidths: ArrayLike, least: float) -> np.ndarray:
        """In cells."""
        return checked_widths(bandwidths, least * self.step, 2 * max(self.shape) * self.step, "") / self.step

    def label(self, found: ScaleSpace, points: np.ndarray, values: np.ndarray | None = None) -> ScaleSpace:
        """From cells to the data's units."""
        steps = {"x": self.step, "y": float(self.y[1] - self.y[0])}
        own = found.features | {name: getattr(self, name)[0] + found.features[name] * steps[name] for name in steps}
        own |= {name: own[name] * self.step for name in ("size", "scale", "scale_min", "scale_max")}
        own["area"] = own["area"] * steps["x"] * steps["y"]
        some = np.s_[:: math.ceil(len(points) / DRAWN_POINTS)]
        data = {"x": points[some, 0], "y": points[some, 1]} | ({} if values is None else {"value": values[some]})
        return replace(
            found,
            scale=Axis("bandwidth", found.scale.values * self.step, log=True),
            position=(Axis("y", self.y), Axis("x", self.x)),
            features=own,
            tables={"data": data},
        ).noting(points=len(points))


def plot_over(
    points: np.ndarray, side: int, margin: float, cells: tuple[int, ...] | None, limits: Limits | None
) -> Plot:
    """``cells`` is in x and in y; by default there are ``side`` along the longer, and a margin round the data."""
    if points.shape[1] != 2:
        raise BadInputError(f"points in a plane have two coordinates, not {points.shape[1]}")
    if limits is None:
        ranges = np.ptp(points, axis=0)
        low, ranges = points.min(axis=0) - margin * ranges, ranges * (1 + 2 * margin)
    else:
        low, ranges = np.array(limits[::2], float), np.subtract(limits[1::2], limits[::2], dtype=float)
    if cells is not None:
        counts = np.resize(cells, 2)
    elif ranges.max() < LIKE_UNITS * ranges.min():
        counts = np.ceil(ranges / ranges.max() * side - 1e-9).astype(int)
        low, ranges = low - (counts * ranges.max() / side - ranges) / 2, counts * ranges.max() / side
    else:
        counts = np.array([side, side])
    if not (ranges.min() > 0 and 8 <= counts.min() <= counts.max() <= MAX_CELLS_A_SIDE):
        raise UsageError(f"the limits must run from low to high, with 8 to {MAX_CELLS_A_SIDE} cells a side")
    if not ((points >= low) & (points <= low + ranges)).all(axis=1).any():
        raise BadInputError("no point lies within the limits")
    return Plot(*(low[k] + (np.arange(counts[k]) + 0.5) * ranges[k] / counts[k] for k in (0, 1)))
