"""Which of the significantly curved cells make a feature to list: peaks, holes, and the crests of lines."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Ground:
    """A smooth over the whole lattice, whose cells are ``step`` widths a side.

    A kernel that dips below zero rings a strong peak with a valley. A ``witness`` is a smooth by one that does not.
    """

    smooth: np.ndarray
    witness: np.ndarray | None
    step: float

    def follows(self, cells: np.ndarray, angle: np.ndarray | float, bend: np.ndarray) -> np.ndarray:
        """Whether it goes the way that it bends, two widths to both sides of these cells."""
        kept, (rows, columns) = np.ones(len(cells), bool), np.divmod(cells, self.smooth.shape[1])
        for away in (2 / self.step, -2 / self.step):
            places = zip((rows + away * np.sin(angle), columns + away * np.cos(angle)), self.smooth.shape, strict=True)
            side = tuple(np.rint(at).astype(np.intp).clip(0, size - 1) for at, size in places)
            for plane, least in ((self.smooth, CREST_FALL), (self.witness, CREST_FALL / 2)):
                if plane is not None:
                    kept &= (plane[side] - plane[rows, columns]) / bend > least
        return kept


def _on_crest(shape: Shape, cells: np.ndarray, ground: Ground, first: int) -> np.ndarray:
    """Those of these ridge or valley cells that lie on the line itself: not on a flank, in a peak's skirt, or at the
    foot of something else."""
    dy, dx, dyy, dxy, dxx = (one.ravel()[cells] for one in (shape.dy, shape.dx, shape.dyy, shape.dxy, shape.dxx))
    mean, gap = (dxx + dyy) / 2, np.sqrt(((dxx - dyy) / 2) ** 2 + dxy**2)
    bend = np.copysign(np.abs(mean) + gap, mean)
    flat = np.flatnonzero(dx * dx + dy * dy < (CREST_SLOPE * bend) ** 2)
    cells, dy, dx, bend = cells[flat], dy[flat], dx[flat], bend[flat]
    across = np.arctan2(2 * dxy[flat], dxx[flat] - dyy[flat]) / 2 + np.pi / 2 * (bend < 0)
    near = np.abs(dy * np.sin(across) + dx * np.cos(across)) < NEAR_CELLS * ground.step * np.abs(bend)
    return cells[near][ground.follows(cells[near] + first, across[near], bend[near])]


def marks_of(shape: Shape, classes: np.ndarray, ground: Ground, first: int) -> np.ndarray:
    """The keys of ``KINDS``, for the rows of the ground from its cell ``first`` on.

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
    lowest = np.hypot(dx, dy) < NEAR_CELLS * ground.step * (larger * sd)
    for angle in (0, np.pi / 2) if ground.witness is not None else ():
        lowest &= ground.follows(holes + first, angle, ELONGATED * larger * sd)
    marks[holes] = np.where(lowest, -1, HOLLOW)
    lines = (ratio < ELONGATED) | ((ratio < 2 * ELONGATED) & ((kinds == RIDGE) | (kinds == VALLEY)))
    crest = _on_crest(shape, cells[lines], ground, first)
    marks[crest] = np.where(shape.dxx.ravel()[crest] + shape.dyy.ravel()[crest] < 0, 2, -2)
    return marks.reshape(classes.shape)


def _keep_regions(marks: np.ndarray, inside: np.ndarray, seeds: np.ndarray, mark: int) -> None:
    """The connected regions of ``inside`` get the mark if they hold a seed, and otherwise none."""
    if not len(cells := np.flatnonzero(inside)):
        return
    count, labels = cv2.connectedComponents(inside.view(np.uint8))
    owners = labels.ravel()[cells]
    seeded = np.bincount(owners[seeds.ravel()[cells]], minlength=count)
    marks.reshape(-1)[cells] = np.where(seeded[owners], mark, 0)


def settle_hollows(marks: np.ndarray) -> None:
    """The foot of anything bright is convex too. A region is a hole only if the smooth has a minimum in it."""
    minima = marks == -1
    _keep_regions(marks, minima | (marks == HOLLOW), minima, -1)


def drop_echoes(marks: np.ndarray, echoes: np.ndarray) -> None:
    """The regions that consist of nothing else."""
    for mark in KINDS:
        _keep_regions(marks, marks == mark, ~echoes, mark)
