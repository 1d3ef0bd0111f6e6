"""From modal regions to distinct modes. Noise can break one region into several, which must not count as two."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from solarseg_cli.scalespace.result import Columns

DIP = 3  # our choice: the standard errors by which the density must fall between two modes
MOST_REGIONS = 200  # at one scale


@dataclass
class _Mode:
    place: np.ndarray  # at its finest scale
    last: np.ndarray
    density: float
    scale_min: float
    scale_max: float


def _joined(high: np.ndarray, cell: tuple[int, ...], others: Sequence[tuple[int, ...]]) -> bool:
    box = ndimage.find_objects(high.view(np.uint8))[0]
    hills, corner = ndimage.label(high[box])[0], [part.start for part in box]
    own, *theirs = (hills[tuple(np.subtract(one, corner))] for one in (cell, *others))
    return own in theirs


class Summits:
    def __init__(
        self, nodes: Sequence[np.ndarray], units: np.ndarray, inside: Callable[[np.ndarray], np.ndarray] | None
    ) -> None:
        self.nodes, self.units, self.inside = nodes, units, inside
        self.modes: list[_Mode] = []
        self.counts: list[int] = []  # by scale
        self.regions: list[int] = []  # likewise, before they are merged

    def _place(self, cell: tuple[int, ...]) -> np.ndarray:
        return np.array([axis[index] for axis, index in zip(self.nodes, cell, strict=True)])

    def _cut_apart(self, one: np.ndarray, other: np.ndarray) -> bool:
        return self.inside is not None and not self.inside(np.linspace(one, other, 32)).all()

    def _distinct(self, density: np.ndarray, modal: np.ndarray, ess_per_density: float) -> list[tuple[int, ...]]:
        box, cells = ndimage.find_objects(modal.view(np.uint8))[0], np.flatnonzero(modal)
        labels = ndimage.label(modal[box], np.ones((3,) * modal.ndim))[0][modal[box]]
        order = np.argsort(-density.ravel()[cells], kind="stable")
        tops = cells[order[np.sort(np.unique(labels[order], return_index=True)[1])][:MOST_REGIONS]]
        self.regions[-1] = len(tops)
        # The root of a density has the same variance everywhere; this is the error of a difference of two.
        error = math.sqrt(2 / (4 * 2 ** (density.ndim / 2) * ess_per_density))
        kept: list[tuple[int, ...]] = []
        for top in (tuple(map(int, np.unravel_index(cell, density.shape))) for cell in tops):
            if any(self._cut_apart(self._place(one), self._place(top)) for one in kept):
                continue
            if kept and _joined(density >= max(math.sqrt(density[top]) - DIP * error, 0) ** 2, top, kept):
                continue
            kept.append(top)
        return kept

    def add(self, width: float, density: np.ndarray, modal: np.ndarray, ess_per_density: float) -> None:
        """The next coarser scale. A mode there continues the nearest earlier one that lies on its hill."""
        self.regions.append(0)
        tops = self._distinct(density, modal, ess_per_density) if modal.any() else []
        self.counts.append(len(tops))
        places, earlier = np.array([self._place(top) for top in tops]), list(self.modes)
        apart = np.array([np.linalg.norm((places - one.last) / self.units, axis=1) for one in earlier if tops])
        for index, top in enumerate(tops):
            own = [k for k in range(len(apart)) if apart[k].argmin() == index]
            if own:
                mode = earlier[min(own, key=lambda k: apart[k, index])]
                mode.last, mode.scale_max = places[index], width
            else:
                self.modes.append(_Mode(places[index], places[index], float(density[top]), width, width))

    def table(self) -> tuple[np.ndarray, Columns]:
        modes = sorted(self.modes, key=lambda mode: -mode.density)
        columns = {
            name: np.array([getattr(one, name) for one in modes], float)
            for name in ("density", "scale_min", "scale_max")
        }
        return np.reshape([one.place for one in modes], (-1, len(self.nodes))), columns
