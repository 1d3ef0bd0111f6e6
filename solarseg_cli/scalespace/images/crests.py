"""Which of the significantly curved cells make a feature to list: peaks, holes, and the crests of lines."""

import cv2
import numpy as np

from solarseg_cli.scalespace.images.shapes import HOLE, PEAK, RIDGE, VALLEY, Shape
from solarseg_cli.scalespace.images.tracking import Kind

# A Gaussian blob of height 1 has a largest h² curvature of 1/4, at h = sd; a line 0.385, at h = sd √2.
KINDS = {
    1: Kind("peak", compact=True),
    -1: Kind("hole", compact=True),
    2: Kind("ridge", 0.5**0.5, least_length=3),
    -2: Kind("valley", 0.5**0.5, least_length=3),
}
HEIGHT_PER_CURVATURE = {1: 4.0, 2: 2.6}
HOLLOW = -3  # a mark for a convex cell that is no minimum, until it is known whether its region has one
ELONGATED = 0.25  # our choice: the ratio of the curvatures below which a feature is a line
CREST_SLOPE = 0.4  # our choice: the most that the gradient on a crest may be, in units of the curvature across it
CREST_FALL = 0.55  # likewise, the least fall within two widths on both sides; that of a thin line is 0.86
NEAR_CELLS = 0.75  # how far from a cell's centre the slope may vanish, for it to hold a crest or a minimum


def _on_crest(shape: Shape, cells: np.ndarray, smooth: np.ndarray, top: int, step: float) -> np.ndarray:
    """Those of these ridge or valley cells that lie on the line itself: not on a flank, in a peak's skirt, or at the
    foot of something else."""
    dy, dx, dyy, dxy, dxx = (one.ravel()[cells] for one in (shape.dy, shape.dx, shape.dyy, shape.dxy, shape.dxx))
    mean, gap = (dxx + dyy) / 2, np.sqrt(((dxx - dyy) / 2) ** 2 + dxy**2)
    bend = np.copysign(np.abs(mean) + gap, mean)
    flat = np.flatnonzero(dx * dx + dy * dy < (CREST_SLOPE * bend) ** 2)
    cells, dy, dx, bend = cells[flat], dy[flat], dx[flat], bend[flat]
    across = np.arctan2(2 * dxy[flat], dxx[flat] - dyy[flat]) / 2 + np.pi / 2 * (bend < 0)
    sine, cosine = np.sin(across), np.cos(across)
    rows, columns = np.divmod(cells + top * smooth.shape[1], smooth.shape[1])
    kept = np.abs(dy * sine + dx * cosine) < NEAR_CELLS * step * np.abs(bend)
    for away in (2 / step, -2 / step):
        places = zip((rows + away * sine, columns + away * cosine), smooth.shape, strict=True)
        side = smooth[tuple(np.rint(at).astype(np.intp).clip(0, size - 1) for at, size in places)]
        kept &= (side - smooth[rows, columns]) / bend > CREST_FALL
    return cells[kept]


def marks_of(shape: Shape, classes: np.ndarray, smooth: np.ndarray, top: int, step: float) -> np.ndarray:
    """The keys of ``KINDS``, for the rows of ``smooth`` from ``top`` on. ``step`` is a cell's side in widths.

    In a strong signal even a slight curvature along a line is significant, and the line is a chain of peaks and
    saddles. So it is told by its shape.
    """
    marks, cells = np.zeros(classes.size, np.int8), np.flatnonzero(classes >= HOLE)
    if not len(cells):
        return marks.reshape(classes.shape)
    kinds = classes.ravel()[cells]
    upper, lower, larger = (one.ravel()[cells] for one in (*shape.eigenvalues, shape.statistic))
    ratio = np.abs(upper / larger * lower / larger)
    marks[cells[(kinds == PEAK) & (ratio >= ELONGATED)]] = 1
    holes = cells[(kinds == HOLE) & (ratio >= ELONGATED)]
    dy, dx, larger, sd = (one.ravel()[holes] for one in (shape.dy, shape.dx, shape.statistic, shape.sd))
    marks[holes] = np.where(np.hypot(dx, dy) < NEAR_CELLS * step * (larger * sd), -1, HOLLOW)
    lines = (ratio < ELONGATED) | ((ratio < 2 * ELONGATED) & ((kinds == RIDGE) | (kinds == VALLEY)))
    crest = _on_crest(shape, cells[lines], smooth, top, step)
    marks[crest] = np.where(shape.dxx.ravel()[crest] + shape.dyy.ravel()[crest] < 0, 2, -2)
    return marks.reshape(classes.shape)


def settle_hollows(marks: np.ndarray) -> None:
    """The foot of anything bright is convex too. A region is a hole only if the smooth has a minimum in it."""
    if not len(cells := np.flatnonzero(convex := (marks == -1) | (marks == HOLLOW))):
        return
    count, labels = cv2.connectedComponents(convex.view(np.uint8))
    owners = labels.ravel()[cells]
    minima = np.bincount(owners[marks.ravel()[cells] == -1], minlength=count)
    marks.reshape(-1)[cells] = np.where(minima[owners], -1, 0)
