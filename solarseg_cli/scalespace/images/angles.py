"""The effective dimension of a cloud of points, scale by scale (after Wang and Marron 2008)."""

import math
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images.arguments import checked_widths
from solarseg_cli.scalespace.images.clouds import complete_rows, distances_to
from solarseg_cli.scalespace.images.limits import SIMULATED
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, Axis, ScaleSpace
from solarseg_cli.threads import in_parallel, spans

LEGEND = {DOWN: "at most this dimension", UNDECIDED: "undecided", SPARSE: "too sparse"}
MOST_POINTS, ANCHORS, MAX_DIMENSION = 2000, 200, 12  # a larger cloud is sampled; neighbours are sought round so many
SCALES, WIDEST_SHARE, RESAMPLES = 8, 0.125, 40
# The bits of a key: a squared distance as a float with no sign, to 1 part in 4000, and then the point's number.
DISTANCE, INDEX = np.uint32(0x7FFF_F800), np.uint32(0x7FF)
CHUNK_PAIRS = 1 << 15  # stay in the processor's cache


def _sines(vectors: np.ndarray) -> np.ndarray:
    """Of (coordinate, vector, ...): each later vector's angle to the span of those before. This overwrites them.

    Gram and Schmidt's method on all at once is five times as fast as numpy's QR of each small matrix.
    """
    lengths = np.sqrt(np.einsum("d...,d...->...", vectors, vectors)) + 1e-300
    left = lengths.copy()
    for k in range(1, vectors.shape[1]):
        unit = vectors[:, k - 1] * ((left[k - 1] > 1e-10 * lengths[k - 1]) / left[k - 1])
        vectors[:, k:] -= unit[:, None] * np.einsum("d...,dv...->v...", unit, vectors[:, k:])
        left[k] = np.sqrt(np.einsum("d...,d...->...", vectors[:, k], vectors[:, k])) + 1e-300
    return np.minimum(left[1:] / lengths[1:], 1)


class _Neighbours:
    """Of the first points. Positive floats sort as their bits do, so one sort gives distances and their owners."""

    def __init__(self, points: np.ndarray) -> None:
        squared, numbers = distances_to(points), np.arange(len(points), dtype=np.uint32)
        keys = np.empty((min(ANCHORS, len(points)), len(points)), np.uint32)
        for part in spans(len(keys), CHUNK_PAIRS // len(points)):
            np.bitwise_and(squared(points[part]).view(np.uint32), DISTANCE, out=keys[part])
            keys[part] |= numbers
        np.fill_diagonal(keys, 0)
        keys.sort()
        self.points, self.keys = points, keys[:, 1:]

    @staticmethod
    def _key(radii: np.ndarray) -> np.ndarray:
        return (radii**2).astype(np.float32).view(np.uint32) | INDEX

    def radii(self, shares: ArrayLike) -> np.ndarray:
        """Within which those shares of all pairs lie."""
        ranks = (np.asarray(shares) * (self.keys.size - 1)).astype(np.intp)
        # Only the near pairs need sorting. Half the rows have twice the largest share within this bound.
        bound = np.sort(self.keys[:, min(2 * ranks.max() // len(self.keys), self.keys.shape[1] - 1)])
        some = self.keys[self.keys <= bound[len(bound) // 2]]
        ordered = np.sort(some if len(some) > ranks.max() else self.keys, axis=None)
        return np.sqrt((ordered[ranks] & DISTANCE).view(np.float32), dtype=float)

    def within(self, radii: np.ndarray) -> np.ndarray:
        """(radius, anchor): the number of neighbours."""
        limits = self._key(radii)
        return np.array([row.searchsorted(limits, "right") for row in self.keys]).T

    def angles(self, radii: np.ndarray, most: int) -> np.ndarray:
        """(radius, k from 1): the mean angle between the span of the first k neighbours beyond it, and the next."""
        first, (count, others) = self.within(radii), self.keys.shape
        enough, ranks = first + most < others, np.minimum(np.add.outer(np.arange(most + 1), first), others - 1)
        vectors = self.points.T.take(self.keys[np.arange(count), ranks] & INDEX, axis=1)
        vectors -= self.points[:count].T[:, None, None]
        with np.errstate(invalid="ignore"):
            return ((np.arcsin(_sines(vectors)) * enough).sum(axis=-1) / enough.sum(axis=-1)).T


@lru_cache(maxsize=64)
def _null(count: int, k: int, shares: tuple[float, ...], resamples: int, seed: int) -> np.ndarray:
    """The mean and deviation of the kth angle, for so many Gaussian points in one more dimension.

    The published null is a filled ball. Against that, a Gaussian's thin outskirts pass for a lower dimension.
    """
    random, angles = np.random.default_rng([seed, k]), []
    for _ in range(resamples):
        cloud = _Neighbours(random.normal(size=(count, k + 1)))
        angles.append(cloud.angles(cloud.radii(shares), k)[:, -1])
    return np.array([np.mean(angles, axis=0), np.std(angles, axis=0, ddof=1)])


def dimension(
    points: ArrayLike,
    *,
    bandwidths: ArrayLike | None = None,
    significance: float = 0.05,
    threshold: str = "simulate-global",
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> ScaleSpace:
    """At each radius, whether the rows lie on a set of at most k dimensions. ``bandwidths`` are those radii."""
    checks.one_of("threshold", threshold, SIMULATED)
    checks.share("significance", significance)
    (given,) = complete_rows(points, least=50)
    if not 2 <= (d := given.shape[1]) <= MAX_DIMENSION:
        raise BadInputError(f"there are {d} columns, and this method takes 2 to {MAX_DIMENSION}")
    random = np.random.default_rng(seed)
    points = np.unique(given[random.permutation(len(given))[: 4 * MOST_POINTS]], axis=0)
    points = points[random.permutation(len(points))[:MOST_POINTS]]
    if len(points) < 50:
        raise BadInputError(f"there are only {len(points)} different points, and this method needs 50")
    unit = float(points.std(axis=0).max())
    cloud = _Neighbours((points - points.mean(axis=0)) / unit)
    if bandwidths is None:
        shares = np.geomspace(0.1 / len(points), WIDEST_SHARE, SCALES)
        radii = cloud.radii(shares)
    else:
        radii = checked_widths(bandwidths, 0, float(cloud.radii([0.75])[0]) * unit, "") / unit
        shares = np.array([float(f"{count:.2g}") for count in cloud.within(radii).sum(axis=1) / cloud.keys.size])

    angles = cloud.angles(radii, d - 1)
    nulls = in_parallel(lambda k: _null(len(points), k, tuple(shares.tolist()), resamples, seed), range(1, d))
    mean, sd = np.transpose(nulls, (1, 2, 0))
    level = significance / (d - 1) / (len(radii) if threshold == "simulate-global" else 1)
    limit = float(-stdtrit(resamples - 1, level) * math.sqrt(1 + 1 / resamples))
    z = (angles - mean) / sd
    classes = np.where(np.isfinite(z), DOWN * (z < -limit), SPARSE).astype(np.int8)
    effective = np.where((classes == DOWN).any(axis=1), (classes == DOWN).argmax(axis=1) + 1, d)
    runs = [list(run) for _, run in groupby(range(len(radii)), effective.__getitem__)]
    first, last = np.array([(run[0], run[-1]) for run in runs]).T
    listed = {"dimension": effective[first], "scale_min": radii[first] * unit, "scale_max": radii[last] * unit}
    return ScaleSpace(
        "dimension",
        classes,
        Axis("radius", radii * unit, log=True),
        (Axis("dimension", np.arange(1.0, d)),),
        smooth=mean,
        estimate=angles,
        sd=sd,
        statistic=z,
        threshold=np.full(len(radii), limit),
        legend=LEGEND,
        features={"kind": np.full(len(runs), "dimension")} | listed,
        info={
            "points": len(points),
            "threshold": threshold,
            "significance": significance,
            "effective": effective.tolist(),
        },
    )
