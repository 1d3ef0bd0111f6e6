"""Flagged regions, followed from fine scales to coarse, so that each feature is listed once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from solarseg_cli.scalespace.images.cosines import Shape
from solarseg_cli.scalespace.result import Columns

_BEST = ("y", "x", "size", "amplitude", "contrast", "area", "scale", "score")  # at the scale where it is clearest
_LAST = ("last_y", "last_x", "last_score", "last_strength", "scale_max")
TRACK = np.dtype([("mark", np.int8), *((name, float) for name in (*_BEST, *_LAST, "strength", "length", "scale_min"))])
_RING = np.exp(2j * np.pi * np.arange(8) / 8)
SEARCH = np.concatenate([[0], _RING / 3, 2 * _RING / 3, _RING])  # in widths, as x + iy, nearest first
BRIDGED = 1.2  # our choice: in widths, the longest break within one line
FADED = 0.8  # our choice: a track that has fallen below this share of its best is past its own scale


@dataclass(frozen=True)
class Kind:
    name: str
    size: float = 1.0  # a Gaussian feature's standard deviation over the width at which it is clearest
    least_length: float = 0.0  # in widths, of a line that is listed
    compact: bool = False  # so that two which lie apart are two, even if they merge at the next scale


# For the cells given: the amplitude, the contrast, and a score that is highest at the feature's own scale.
Measure = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray, np.ndarray]]


def _joined_round_sphere(labels: np.ndarray, count: int) -> tuple[int, np.ndarray]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    poles = [(row, np.full_like(row, row.max())) for row in (labels[0], labels[-1])]
    one, other = np.concatenate([(labels[:, 0], labels[:, -1]), *poles], axis=1)
    both = (one > 0) & (other > 0)
    count, names = connected_components(coo_array((np.ones(both.sum()), (one[both], other[both])), (count, count)))
    return count, names[labels]


class Tracker:
    """Marks are signed: features of one sign may be the same thing, seen at different scales."""

    def __init__(self, shape: Shape, kinds: Mapping[int, Kind], *, sphere: bool = False) -> None:
        self.shape, self.kinds, self.sphere = shape, kinds, sphere
        self.live = np.zeros(0, TRACK)
        self.ended: list[np.ndarray] = []

    def _regions(
        self, inside: np.ndarray, mark: int, width: float, strength: np.ndarray, measure: Measure
    ) -> tuple[np.ndarray, np.ndarray]:
        joined = inside.view(np.uint8)
        if self.kinds[mark].least_length:  # noise breaks a line here and there
            reach = max(round(BRIDGED * width * len(inside) / self.shape[0] / 2), 1)
            joined = cv2.dilate(joined, np.ones((2 * reach + 1,) * 2, np.uint8))
        count, labels = cv2.connectedComponents(joined)
        if self.sphere:
            count, labels = _joined_round_sphere(labels, count)
        cells = np.flatnonzero(inside)
        owners, values = labels.ravel()[cells] - 1, strength.ravel()[cells]
        highest, best = np.zeros(count - 1, values.dtype), np.zeros(count - 1, np.intp)
        np.maximum.at(highest, owners, values)
        top = values == highest[owners]
        best[owners[top]] = cells[top]

        found, steps = np.zeros(count - 1, TRACK), np.divide(self.shape, inside.shape)
        for name, index, step in zip("yx", np.divmod(best, inside.shape[1]), steps, strict=True):
            found[name] = found[f"last_{name}"] = (index + 0.5) * step - 0.5
        found["amplitude"], found["contrast"], found["score"] = measure(best, mark)
        found["mark"], found["size"], found["area"] = mark, self.kinds[mark].size * width, np.bincount(owners)
        found["length"] = found["area"] * steps[0] / width  # of a line, in widths, at its longest
        found["area"] *= steps.prod()
        found["last_score"], found["strength"], found["last_strength"] = found["score"], highest, highest
        found["scale"] = found["scale_min"] = found["scale_max"] = width
        return found, labels

    def _parents(self, tracks: np.ndarray, labels: np.ndarray, width: float) -> np.ndarray:
        """The region at or near each track's end, or -1."""
        parents, steps = np.full(len(tracks), -1), np.divide(self.shape, labels.shape)
        places = np.array([tracks["last_y"], tracks["last_x"]]) + 0.5
        for offset in SEARCH * width:
            if not len(open_ := np.flatnonzero(parents < 0)):
                break
            rows, columns = ((places[:, open_] + [[offset.imag], [offset.real]]) // steps[:, None]).astype(np.intp)
            parents[open_] = labels[rows.clip(0, len(labels) - 1), columns.clip(0, labels.shape[1] - 1)] - 1
        return parents

    def _continue(self, tracks: np.ndarray, regions: np.ndarray, parents: np.ndarray, kind: Kind) -> np.ndarray:
        """Give each region the history of its clearest child. Returns which tracks are thereby accounted for."""
        linked = np.flatnonzero(parents >= 0)
        linked = linked[np.argsort(tracks["last_score"][linked], kind="stable")]
        heirs = np.full(len(regions), -1)
        heirs[parents[linked]] = linked
        child, parent, heir = tracks[linked], regions[parents[linked]], tracks[heirs[parents[linked]]]
        reborn = (child["last_score"] < FADED * child["score"]) & (parent["score"] > 1.1 * child["last_score"])
        goes_on = (heirs[parents[linked]] == linked) & ~reborn
        apart = np.hypot(child["last_y"] - heir["last_y"], child["last_x"] - heir["last_x"]) > 2 * parent["scale"]
        fragment = _still_rising(child, parent) & ~((apart | (child["score"] > child["last_score"])) & kind.compact)

        child, parent = child[goes_on], parent[goes_on]
        earlier = child["score"] > parent["score"]
        for name in _BEST:
            parent[name][earlier] = child[name][earlier]
        parent["scale_min"], parent["strength"] = child["scale_min"], np.maximum(child["strength"], parent["strength"])
        parent["length"] = np.maximum(child["length"], parent["length"])
        regions[parents[linked[goes_on]]] = parent
        done = np.zeros(len(tracks), bool)
        done[linked[goes_on | fragment]] = True
        return done

    def add(self, width: float, marks: np.ndarray, strength: np.ndarray, measure: Measure) -> None:
        """The next coarser scale, on any lattice that spans the image."""
        done, found = np.zeros(len(self.live), bool), []
        for mark, kind in self.kinds.items() if marks.any() else ():
            if not (inside := marks == mark).any():
                continue
            regions, labels = self._regions(inside, mark, width, strength, measure)
            own = np.flatnonzero(self.live["mark"] == mark)
            done[own] |= self._continue(self.live[own], regions, self._parents(self.live[own], labels, width), kind)
            if kind.compact:  # a short ridge becomes a peak, and is no feature of its own
                lines = np.flatnonzero(self.live["mark"] == 2 * mark)
                parents = self._parents(self.live[lines], labels, width)
                short = self.live["length"][lines] < 6
                done[lines] |= (parents >= 0) & short & _still_rising(self.live[lines], regions[parents])
            found.append(regions)
        self.ended.append(self.live[~done])
        self.live = np.concatenate([self.live[:0], *found])

    def table(self) -> Columns:
        tracks = np.concatenate([*self.ended, self.live])
        for mark, kind in self.kinds.items():
            tracks = tracks[(tracks["mark"] != mark) | (tracks["length"] >= kind.least_length)]
        names = np.array([self.kinds.get(mark, Kind("")).name for mark in range(-2, 3)])
        kept = ("x", "y", "size", "area", "amplitude", "contrast", "strength", "scale", "scale_min", "scale_max")
        return {"kind": names[tracks["mark"] + 2]} | {name: tracks[name] for name in kept}


def _still_rising(child: np.ndarray, parent: np.ndarray) -> Any:
    """Then the child was only the first part of its parent to show."""
    return (child["last_strength"] >= FADED * child["strength"]) & (parent["last_strength"] > child["last_strength"])
