"""k-means for millions of points: many starts on a small weighted sample, the best refined on larger ones.

The samples are coresets: a point is drawn more often the further it lies from a
rough first fit, and weighted down to match. Rare, unusual points are thus always present.
"""

from dataclasses import dataclass

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.segmentation import lloyd
from solarseg_cli.threads import in_parallel, spans

CHUNK = 1 << 15  # points per task; their features fit the second-level cache
OVERSHOOT = 1.8  # our choice, measured on AIA sets: about half the steps of plain Lloyd
MAX_STEPS = 300
SAME_POINT = 1e-5  # relative distance below which points differ only by float32 rounding in earlier steps


@dataclass(frozen=True)
class Round:
    """One round of the search. The sizes were measured against scikit-learn on AIA sets (docs/speed.md)."""

    points_per_centre: int
    min_points: int
    tolerance: float
    survivors: int

    def size(self, k: int) -> int:
        return max(self.points_per_centre * k, self.min_points)


ROUNDS = (Round(200, 6_000, 3e-4, 4), Round(1_000, 40_000, 5e-5, 1), Round(4_000, 250_000, 2e-5, 1))


def default_starts(k: int) -> int:
    """Starts differ less from one another as k grows, and cost more."""
    return int(np.clip(480 // k, 6, 24))


def seeding_trials(k: int) -> int:
    """Candidates per centre in greedy k-means++; the same number as scikit-learn tries."""
    return 2 + int(np.log(k))


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (features, n) points: the index of the nearest centre, and the squared distance to it."""
    labels, distances = np.empty(points.shape[1], np.int32), np.empty(points.shape[1], np.float32)
    lloyd.find_nearest(np.ascontiguousarray(points), centres, lloyd.axes_of(points), labels, distances)
    return labels, distances


def nearest_in_parallel(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parts = in_parallel(lambda span: nearest(points[:, span], centres), spans(points.shape[1], CHUNK))
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


@dataclass(frozen=True)
class _Sample:
    points: np.ndarray
    weights: np.ndarray

    def seed(self, uniforms: np.ndarray) -> np.ndarray:
        centres = np.empty((len(uniforms), len(self.points)), np.float32)
        lloyd.seed_centres(self.points, self.weights, uniforms, lloyd.axes_of(self.points), centres)
        return centres

    def refine(self, centres: np.ndarray, tolerance: float) -> float:
        labels = np.empty(len(self.weights), np.int32)
        axes = lloyd.axes_of(self.points)
        return lloyd.refine(self.points, self.weights, centres, axes, labels, MAX_STEPS, tolerance, OVERSHOOT)


def _draw(points: np.ndarray, running_odds: np.ndarray, size: int, rng: np.random.Generator) -> _Sample:
    """About ``size`` points by systematic sampling, weighted so that sums over them are unbiased."""
    if 2 * size >= points.shape[1]:
        return _Sample(points, np.ones(points.shape[1], np.float32))
    step = running_odds[-1] / size
    marks = np.searchsorted(running_odds[1:-1], (np.arange(size) + rng.random(size)) * step, side="right")
    chosen, times = np.unique(marks, return_counts=True)
    weights = times * step / (running_odds[chosen + 1] - running_odds[chosen])
    return _Sample(points.take(chosen, axis=1), weights.astype(np.float32))


def _running_odds(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """From 0, the running sum of each point's odds of being drawn: half equal, half by distance from a rough fit."""
    n = points.shape[1]
    chosen = rng.integers(n, size=ROUNDS[0].size(k))
    pilot = _Sample(points.take(chosen, axis=1), np.ones(len(chosen), np.float32))
    centres = pilot.seed(rng.random((k, seeding_trials(k))))
    odds = np.zeros(n + 1)
    odds[1:] = nearest_in_parallel(points, centres)[1]
    odds[1:] += odds.mean() or 1.0
    return np.cumsum(odds, out=odds)


def _require_distinct(centres: np.ndarray) -> None:
    limits = SAME_POINT * np.linalg.norm(centres, axis=1)
    gaps = (np.linalg.norm(centres[:c] - centres[c], axis=1).min() for c in range(1, len(centres)))
    distinct = 1 + sum(gap > limit for gap, limit in zip(gaps, limits[1:], strict=True))
    if distinct < len(centres):
        raise BadInputError(f"k = {len(centres)} is above the number of distinct pixels ({distinct})")


def fit_centres(points: np.ndarray, k: int, *, starts: int | None = None, seed: int = 0) -> np.ndarray:
    """The (k, features) centres of (features, n) float32 points."""
    if k > points.shape[1]:
        raise BadInputError(f"k = {k} is above the number of usable pixels ({points.shape[1]})")
    rng = np.random.default_rng(seed)
    odds = _running_odds(points, k, rng)
    samples = [_draw(points, odds, stage.size(k), rng) for stage in ROUNDS]
    candidates = in_parallel(samples[0].seed, rng.random((starts or default_starts(k), k, seeding_trials(k))))
    for stage, sample in zip(ROUNDS, samples, strict=True):
        objectives = in_parallel(lambda centres: sample.refine(centres, stage.tolerance), candidates)  # noqa: B023
        candidates = [candidates[i] for i in np.argsort(objectives, kind="stable")[: stage.survivors]]
    _require_distinct(candidates[0])
    return candidates[0]
