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


class Summits:
    def __init__(
        self, nodes: Sequence[np.ndarray], units: np.ndarray, inside: Callable[[np.ndarray], np.ndarray] | None
    ) -> None:
        self.nodes, self.units, self.inside = nodes, units, inside
        self.modes: list[_Mode] = []
        self.counts: list[int] = []  # by scale

    def _place(self, cell: tuple[int, ...]) -> np.ndarray:
        return np.array([axis[index] for axis, index in zip(self.nodes, cell, strict=True)])

    def _cut_apart(self, one: np.ndarray, other: np.ndarray) -> bool:
        return self.inside is not None and not self.inside(np.linspace(one, other, 32)).all()

    def _distinct(self, density: np.ndarray, modal: np.ndarray, ess_per_density: float) -> list[tuple[int, ...]]:
        labels, count = ndimage.label(modal, np.ones((3,) * modal.ndim))
        cells = np.flatnonzero(modal)
        cells = cells[np.argsort(-density.ravel()[cells], kind="stable")]
        tops = cells[np.sort(np.unique(labels.ravel()[cells], return_index=True)[1])][:MOST_REGIONS]
        # The root of a density has the same variance everywhere; this is the error of a difference of two.
        error = math.sqrt(2 / (4 * 2 ** (density.ndim / 2) * ess_per_density))
        kept: list[tuple[int, ...]] = []
        for top in (tuple(map(int, np.unravel_index(cell, density.shape))) for cell in tops[:count]):
            if kept:
                hills = ndimage.label(density >= max(math.sqrt(density[top]) - DIP * error, 0) ** 2)[0]
                if any(hills[one] == hills[top] or self._cut_apart(self._place(one), self._place(top)) for one in kept):
                    continue
            kept.append(top)
        return kept

    def add(self, width: float, density: np.ndarray, modal: np.ndarray, ess_per_density: float) -> None:
        """The next coarser scale. A mode there continues the nearest earlier one that lies on its hill."""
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
