"""k-means for millions of points: starts on a small weighted sample, then the best improved on larger ones.

The samples are coresets: a point is drawn more often the further it lies from a
rough first fit, and weighted down to match. Rare, unusual points are thus always present.
"""

from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.segmentation import lloyd
from solarseg_cli.threads import in_parallel, spans

CHUNK = 1 << 16  # points per task; smaller tasks lose more to the GIL than they gain in cache
OVERSHOOT = 1.8  # our choice, measured on AIA sets: about half the steps of plain Lloyd
MAX_STEPS = 300
SAME_POINT = 1e-5  # relative distance below which points differ only by float32 rounding in earlier steps


@dataclass(frozen=True)
class Round:
    """One round of the search. The figures were tuned against scikit-learn's objective on three AIA sets."""

    points_per_centre: int
    min_points: int
    tolerance: float  # the relative gain of a Lloyd step below which it stops

    def size(self, k: int) -> int:
        return max(self.points_per_centre * k, self.min_points)


STARTING = Round(200, 6_000, 3e-4)
SWAPPING = Round(1_000, 40_000, 1e-4)
FINISHING = Round(4_000, 250_000, 2e-5)
FINALISTS = 2  # starts that go on to the swaps
SWAPS = 4  # for each finalist
ROUGH_TOLERANCE = 1e-3  # enough to see which centres a swap should drop


def default_starts(k: int) -> int:
    """Starts differ less from one another as k grows, and cost more."""
    return int(np.clip(240 // k, 4, 12))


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

    def improve(self, centres: np.ndarray, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """Lloyd's steps cannot carry a centre across the data, so try moving some to where the error is largest."""
        k = len(centres)
        objective = self.refine(centres, SWAPPING.tolerance)
        for _ in range(SWAPS if objective > 0 else 0):
            trial = np.vstack([centres, self._poorly_served(centres, max(k // 8, 2), rng)])
            self.refine(trial, ROUGH_TOLERANCE)
            trial = _merged(trial, np.bincount(nearest(self.points, trial)[0], self.weights, len(trial)), k)
            if (reached := self.refine(trial, SWAPPING.tolerance)) < objective:
                objective, centres = reached, trial
        return objective, centres

    def _poorly_served(self, centres: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points drawn by their error from the clusters with the most error."""
        labels, distances = nearest(self.points, centres)
        errors = distances * self.weights
        worst = np.argsort(np.bincount(labels, errors, len(centres)))[-2 * count :]
        running = np.cumsum(errors * np.isin(labels, worst), dtype=float)
        return self.points[:, _systematic(running, count, rng)].T


def _merged(centres: np.ndarray, masses: np.ndarray, k: int) -> np.ndarray:
    """Down to k centres, each time joining the two whose union adds the least error (Ward's criterion)."""
    masses = masses + 1e-9
    while len(centres) > k:
        costs = sum((axis[:, None] - axis) ** 2 for axis in centres.T) / (1 / masses[:, None] + 1 / masses)
        np.fill_diagonal(costs, np.inf)
        pair = list(np.unravel_index(costs.argmin(), costs.shape))
        centres[pair[0]], masses[pair[0]] = np.average(centres[pair], 0, masses[pair]), masses[pair].sum()
        centres, masses = np.delete(centres, pair[1], axis=0), np.delete(masses, pair[1])
    return centres


def _systematic(running_odds: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """One draw from each of ``size`` equal parts of a running sum of odds, as indices."""
    marks = (np.arange(size) + rng.random(size)) * (running_odds[-1] / size)
    return np.searchsorted(running_odds[:-1], marks, side="right")


def _draw(points: np.ndarray, running_odds: np.ndarray, size: int, rng: np.random.Generator) -> _Sample:
    """About ``size`` points by systematic sampling, weighted so that sums over them are unbiased."""
    if 2 * size >= points.shape[1]:
        return _Sample(points, np.ones(points.shape[1], np.float32))
    step = running_odds[-1] / size
    chosen, times = np.unique(_systematic(running_odds[1:], size, rng), return_counts=True)
    weights = times * step / (running_odds[chosen + 1] - running_odds[chosen])
    return _Sample(points.take(chosen, axis=1), weights.astype(np.float32))


def _running_odds(points: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """From 0, the running sum of each point's odds of being drawn: half equal, half by distance from a rough fit."""
    n = points.shape[1]
    chosen = rng.integers(n, size=STARTING.size(k))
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
    rounds = zip((STARTING, SWAPPING, FINISHING), rng.spawn(3), strict=True)
    small, middling, large = in_parallel(lambda pair: _draw(points, odds, pair[0].size(k), pair[1]), rounds)

    def start(uniforms: np.ndarray) -> tuple[float, np.ndarray]:
        centres = small.seed(uniforms)
        return small.refine(centres, STARTING.tolerance), centres

    started = in_parallel(start, rng.random((starts or default_starts(k), k, seeding_trials(k))))
    finalists = zip(sorted(started, key=itemgetter(0)), rng.spawn(FINALISTS), strict=False)
    _, centres = min(in_parallel(lambda pair: middling.improve(pair[0][1], pair[1]), finalists), key=itemgetter(0))
    large.refine(centres, FINISHING.tolerance)
    _require_distinct(centres)
    return centres
