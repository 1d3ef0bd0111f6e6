"""From a gradient and a Hessian to the classes of S³ (Godtliebsen, Marron and Chaudhuri 2002, 2004)."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from solarseg_cli.scalespace.result import SPARSE, UNDECIDED
from solarseg_cli.threads import spans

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
CHUNK_CELLS = 1 << 16  # temporaries stay in the cache
ELONGATED = 0.25  # our choice: the ratio of the curvatures below which a feature is a line
CREST_SLOPE = 0.4  # our choice: the most that the gradient on a crest may be, in units of the curvature across it
CREST_FALL = 0.55  # likewise, the least fall within two widths on both sides; that of a thin line is 0.86


@dataclass(frozen=True)
class Shape:
    """Derivatives times the width to their order, the gradient's Wald statistic, and the Hessian's scale."""

    dy: np.ndarray
    dx: np.ndarray
    dyy: np.ndarray
    dxy: np.ndarray
    dxx: np.ndarray
    wald: np.ndarray
    sd: np.ndarray | float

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

    def curvature(self) -> np.ndarray:
        """The eigenvalue that is the larger in size."""
        return np.copysign(self.statistic, self.dxx + self.dyy) * self.sd

    def classes(self, gradient_limit: float, curvature_limit: float) -> np.ndarray:
        classes = (self.wald > gradient_limit).view(np.int8)
        for one in self.eigenvalues:
            classes += (one > curvature_limit).view(np.int8) * 2 + (one < -curvature_limit).view(np.int8) * 6
        return cv2.LUT(classes.view(np.uint8), _BY_COUNTS).view(np.int8)

    def on_crest(self, cells: np.ndarray, smooth: np.ndarray, step: float) -> np.ndarray:
        """Those of these ridge or valley cells that lie on the line itself: not on a flank, in a peak's skirt, or
        at the foot of something else. ``step`` is a cell's side in widths."""
        dy, dx, dyy, dxy, dxx = (one.ravel()[cells] for one in (self.dy, self.dx, self.dyy, self.dxy, self.dxx))
        mean, gap = (dxx + dyy) / 2, np.sqrt(((dxx - dyy) / 2) ** 2 + dxy**2)
        bend = np.copysign(np.abs(mean) + gap, mean)
        flat = np.flatnonzero(dx * dx + dy * dy < (CREST_SLOPE * bend) ** 2)
        cells, dy, dx, bend = cells[flat], dy[flat], dx[flat], bend[flat]
        across = np.arctan2(2 * dxy[flat], dxx[flat] - dyy[flat]) / 2 + np.pi / 2 * (bend < 0)
        sine, cosine, (rows, columns) = np.sin(across), np.cos(across), np.divmod(cells, smooth.shape[1])
        kept = np.abs(dy * sine + dx * cosine) < 0.75 * step * np.abs(bend)
        for away in (2 / step, -2 / step):
            places = zip((rows + away * sine, columns + away * cosine), smooth.shape, strict=True)
            side = smooth[tuple(np.rint(at).astype(np.intp).clip(0, size - 1) for at, size in places)]
            kept &= (side - smooth[rows, columns]) / bend > CREST_FALL
        return cells[kept]

    def marks(self, classes: np.ndarray, smooth: np.ndarray, step: float) -> np.ndarray:
        """For the tracker: ±1 in peaks and holes, and ±2 along ridges and valleys.

        In a strong signal even a slight curvature along a line is significant, and the line is a chain of peaks and
        saddles. So it is told by its shape.
        """
        marks, cells = np.zeros(classes.shape, np.int8), np.flatnonzero(classes >= HOLE)
        for part in spans(len(cells), CHUNK_CELLS):
            own, kinds = cells[part], classes.ravel()[cells[part]]
            upper, lower, larger = (one.ravel()[own] for one in (*self.eigenvalues, self.statistic))
            ratio = np.abs(upper / larger * lower / larger)
            marks.reshape(-1)[own] = ((kinds == PEAK).view(np.int8) - (kinds == HOLE)) * (ratio >= ELONGATED)
            lines = (ratio < ELONGATED) | ((ratio < 0.5) & ((kinds == RIDGE) | (kinds == VALLEY)))
            crest = self.on_crest(own[lines], smooth, step)
            marks.reshape(-1)[crest] = np.where(self.dxx.ravel()[crest] + self.dyy.ravel()[crest] < 0, 2, -2)
        self._drop_hollows(marks, step)
        return marks

    def _drop_hollows(self, marks: np.ndarray, step: float) -> None:
        """The foot of anything bright is convex too. A hole is listed only if the smooth has a minimum in it."""
        if not len(cells := np.flatnonzero(holes := marks == -1)):
            return
        count, labels = cv2.connectedComponents(holes.view(np.uint8))
        bend = self.statistic.ravel()[cells] * (np.ravel(self.sd)[cells] if np.ndim(self.sd) else self.sd)
        level = np.hypot(self.dx.ravel()[cells], self.dy.ravel()[cells]) < 0.75 * step * bend
        owners = labels.ravel()[cells]
        marks.reshape(-1)[cells[np.bincount(owners[level], minlength=count)[owners] == 0]] = 0


def directions(dy: np.ndarray, dx: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """0 where not flagged, and otherwise 1 + half the uphill angle in degrees, from +x towards +y."""
    codes, cells = np.zeros(flagged.shape, np.uint8), np.flatnonzero(flagged)
    turns = np.arctan2(dy.ravel()[cells], dx.ravel()[cells]) * np.float32(DIRECTIONS / (2 * np.pi))
    codes.reshape(-1)[cells] = np.rint(turns).astype(np.int16) % DIRECTIONS + 1
    return codes
