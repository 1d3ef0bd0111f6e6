"""From a gradient and a Hessian to the classes of S³ (Godtliebsen, Marron and Chaudhuri 2002, 2004)."""

from dataclasses import dataclass, fields
from functools import cached_property

import cv2
import numpy as np

from solarseg_cli.scalespace.result import SPARSE, UNDECIDED

SLOPE, HOLE, VALLEY, SADDLE, RIDGE, PEAK = 1, 11, 12, 13, 14, 15
LEGEND = {
    UNDECIDED: "undecided",
    SLOPE: "slope",
    SPARSE: "not tested",
    HOLE: "hole",
    VALLEY: "valley",
    SADDLE: "saddle",
    RIDGE: "ridge",
    PEAK: "peak",
}
DIRECTIONS = 180  # steps of two degrees, which fit a byte
# By 1 for a slope, plus 2 for each eigenvalue above the threshold, plus 6 for each below its negative.
_BY_COUNTS = np.array([UNDECIDED, SLOPE, *np.repeat([VALLEY, HOLE, RIDGE, SADDLE, 0, PEAK], 2), *[0] * 242], np.uint8)


@dataclass(frozen=True)
class Shape:
    """Derivatives times the width to their order, the gradient's Wald statistic, and the Hessian's scale."""

    dy: np.ndarray
    dx: np.ndarray
    dyy: np.ndarray
    dxy: np.ndarray
    dxx: np.ndarray
    wald: np.ndarray
    sd: np.ndarray

    def rows(self, part: slice) -> "Shape":
        return Shape(*(getattr(self, field.name)[part] for field in fields(self)))

    @cached_property
    def eigenvalues(self) -> tuple[np.ndarray, np.ndarray]:
        """The larger and the smaller, over ``sd``."""
        half = 0.5 / self.sd
        mean, gap, twist = self.dxx + self.dyy, self.dxx - self.dyy, self.dxy + self.dxy
        for part in (mean, gap, twist):
            part *= half
        gap *= gap
        gap += np.square(twist, out=twist)
        np.sqrt(gap, out=gap)
        return np.add(mean, gap, out=twist), np.subtract(mean, gap, out=mean)

    @cached_property
    def statistic(self) -> np.ndarray:
        upper, lower = self.eigenvalues
        return np.maximum(upper, negated := -lower, out=negated)

    @property
    def curvature(self) -> np.ndarray:
        """The eigenvalue that is the larger in size."""
        return np.copysign(self.statistic, self.dxx + self.dyy) * self.sd

    def classes(self, gradient_limit: float, curvature_limit: float) -> np.ndarray:
        classes = (self.wald > gradient_limit).view(np.int8)
        for one in self.eigenvalues:
            classes += (one > curvature_limit).view(np.int8) * 2 + (one < -curvature_limit).view(np.int8) * 6
        return cv2.LUT(classes.view(np.uint8), _BY_COUNTS).view(np.int8)


def directions(dy: np.ndarray, dx: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """0 where not flagged, and otherwise 1 + half the uphill angle in degrees, from +x towards +y."""
    codes, cells = np.zeros(flagged.shape, np.uint8), np.flatnonzero(flagged)
    turns = np.arctan2(dy.ravel()[cells], dx.ravel()[cells]) * np.float32(DIRECTIONS / (2 * np.pi))
    codes.reshape(-1)[cells] = np.rint(turns).astype(np.int16) % DIRECTIONS + 1
    return codes
