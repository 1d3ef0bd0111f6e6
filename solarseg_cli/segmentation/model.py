"""Fitting centres to images, and labelling images with centres."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solarseg_cli.segmentation import kmeans
from solarseg_cli.segmentation.matching import best_relabelling
from solarseg_cli.segmentation.transform import Transform
from solarseg_cli.threads import in_parallel, spans

POOL_SIZE = 500_000  # pixels that a fit draws from, at least: a patch of 0.02 % still has 100 of them


@dataclass(frozen=True)
class Scene:
    """The pixels to segment. Rows come on demand, so the smoothed stack need never exist whole."""

    rows: Callable[[np.ndarray], np.ndarray]  # row numbers -> (band, row, x) float32
    selected: np.ndarray  # (y, x) bool
    scales: np.ndarray  # per band, to the units that the model was fitted in

    def points(self, transform: Transform, rows: np.ndarray, index: np.ndarray) -> np.ndarray:
        """The points at the flat positions ``index`` within ``rows``."""
        return transform.points(self.rows(rows).reshape(len(self.scales), -1), index, self.scales)

    def strips(self, rows: np.ndarray, stride: int = 1) -> list[np.ndarray]:
        """``rows`` in groups that are each one task."""
        return [rows[span] for span in spans(len(rows), kmeans.CHUNK * stride // self.selected.shape[1])]


def draw_points(scene: Scene, transform: Transform, at_least: int = POOL_SIZE) -> np.ndarray:
    """The points of all selected pixels or, if there are many more than needed, of an even lattice of them."""
    per_row = np.count_nonzero(scene.selected, axis=1)
    rows = np.flatnonzero(per_row)
    stride = max(int(np.sqrt(per_row.sum() / at_least)), 1)

    def draw(strip: np.ndarray) -> np.ndarray:
        return scene.points(transform, strip, np.flatnonzero(scene.selected[strip])[::stride].copy())

    parts = in_parallel(draw, scene.strips(rows[::stride], stride))
    return np.concatenate([np.empty((len(scene.scales), 0), np.float32), *parts], axis=1)


@dataclass(frozen=True)
class Model:
    """Centres in the space of a transform. Centre i has label i + 1."""

    transform: Transform
    centres: np.ndarray  # (k, band) float32

    def warmth(self, band_warmth: np.ndarray) -> np.ndarray:
        """For each centre, the mean of a per-band value, weighted by the bands' shares of the counts."""
        return self.transform.shares(self.centres) @ band_warmth

    def objective(self, points: np.ndarray) -> float:
        return float(kmeans.nearest(points, self.centres)[1].mean(dtype=np.float64))

    def numbered_like(self, other: "Model", points: np.ndarray) -> "Model":
        """These centres, in the order that lets most points keep the label that ``other`` gives them."""
        k = len(self.centres)
        theirs, ours = (kmeans.nearest(points, model.centres)[0].astype(np.intp) for model in (other, self))
        shared = np.bincount(theirs * k + ours, minlength=k * k).reshape(k, k)
        gaps = np.linalg.norm(other.centres[:, None] - self.centres, axis=2)
        partners = best_relabelling(shared - gaps / (1 + k * gaps.max()))  # nearness only breaks ties
        return Model(self.transform, self.centres[np.argsort(partners[1:])])

    def assign(self, scene: Scene) -> tuple[np.ndarray, float]:
        """int16 labels, 0 where not selected, and the mean squared distance of a pixel to its centre."""
        labels = np.zeros(scene.selected.shape, np.int16)

        def label(strip: np.ndarray) -> tuple[float, int]:
            window = slice(strip[0], strip[-1] + 1)
            index = np.flatnonzero(scene.selected[window])
            if not len(index):
                return 0.0, 0
            nearest, distances = kmeans.nearest(scene.points(self.transform, strip, index), self.centres)
            labels[window][scene.selected[window]] = nearest + 1
            return float(distances.sum()), len(index)

        total, pixels = np.sum(in_parallel(label, scene.strips(np.arange(len(labels)))), axis=0)
        return labels, float(total / pixels) if pixels else float("nan")


def fit(
    points: np.ndarray, transform: Transform, k: int, band_warmth: np.ndarray, *, starts: int | None, seed: int
) -> Model:
    """k-means on (band, n) points, with the centres in order of rising warmth."""
    model = Model(transform, kmeans.fit_centres(points, k, starts=starts, seed=seed))
    return Model(transform, model.centres[np.argsort(model.warmth(band_warmth), kind="stable")])
