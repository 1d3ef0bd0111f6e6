"""The effective dimension of a cloud of points, scale by scale (after Wang and Marron 2008)."""

import math
from functools import lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images.clouds import complete_rows
from solarseg_cli.scalespace.images.scene import checked_widths
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, Axis, ScaleSpace

LEGEND = {DOWN: "at most this dimension", UNDECIDED: "undecided", SPARSE: "too sparse"}
MOST_POINTS, ANCHORS, MAX_DIMENSION = 2000, 200, 12  # a larger cloud is sampled; neighbours are sought round so many
SCALES, WIDEST_SHARE, RESAMPLES = 8, 0.125, 40


class _Neighbours:
    def __init__(self, points: np.ndarray) -> None:
        anchors, squares = points[:ANCHORS], (points**2).sum(axis=1)
        apart = np.maximum(squares[: len(anchors), None] + squares - 2 * anchors @ points.T, 0).astype(np.float32)
        apart[np.arange(len(anchors)), np.arange(len(anchors))] = 0
        # Positive floats sort as their bits do, so one sort gives the distances and whose they are.
        keys = np.sort(
            apart.view(np.uint32).astype(np.uint64) << np.uint64(32) | np.arange(len(points), dtype=np.uint64)
        )
        self.points, self.order = points, (keys[:, 1:] & np.uint64(0xFFFFFFFF)).astype(np.intp)
        self.distances = np.sqrt((keys[:, 1:] >> np.uint64(32)).astype(np.uint32).view(np.float32))

    def radii(self, shares: ArrayLike) -> np.ndarray:
        """Within which those shares of all pairs lie."""
        ordered = np.sort(self.distances, axis=None)
        return ordered[(np.asarray(shares) * (len(ordered) - 1)).astype(np.intp)].astype(float)

    def angles(self, radii: np.ndarray, most: int) -> np.ndarray:
        """(radius, k from 1): the mean angle between the span of the first k neighbours beyond it, and the next."""
        first = np.array([np.searchsorted(row, radii.astype(np.float32), "right") for row in self.distances]).T
        enough = first + most < self.order.shape[1]
        ranks = np.minimum(first[..., None] + np.arange(most + 1), self.order.shape[1] - 1)
        anchors = np.arange(len(self.order))[:, None]
        vectors = self.points[self.order[anchors, ranks]] - self.points[anchors]
        vectors /= np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-300
        sines = np.abs(np.diagonal(np.linalg.qr(vectors.swapaxes(-1, -2), "r"), axis1=-2, axis2=-1))[..., 1:]
        with np.errstate(invalid="ignore"):
            return (np.arcsin(np.minimum(sines, 1)) * enough[..., None]).sum(axis=1) / enough.sum(axis=1)[:, None]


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
    checks.one_of("threshold", threshold, ("simulate-global", "simulate-row"))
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
        shares = np.array([float(f"{np.mean(cloud.distances <= radius):.2g}") for radius in radii])

    angles = cloud.angles(radii, d - 1)
    nulls = [_null(len(points), k, tuple(shares.tolist()), resamples, seed) for k in range(1, d)]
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
