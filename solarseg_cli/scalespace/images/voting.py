"""Classification by densities at many pairs of scales (after Ghosh, Chaudhuri and Sengupta 2006; with Murthy 2005)."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images.clouds import complete_rows, distances_to, strays
from solarseg_cli.threads import in_parallel, spans

SCALES = {  # in deviations within the classes, each kernel being the square of the next; and in neighbours
    "kernel": np.sqrt(2) ** np.arange(-6.0, 3),
    "knn": np.array([1.0, 2, 3, 5, 8, 13, 21, 34, 55]),
}
MAX_CLASSES, MOST_PER_CLASS, RIVALS = 200, 2000, 3
CHUNK_QUERIES, CHUNK_PAIRS, SHORTLIST_PAIRS = 1 << 16, 1 << 16, 2e8
FAINT = np.float32(1e-9)  # a kernel is held above this, so that its fourth power is no slow subnormal number


def _densities(queries: np.ndarray, points: np.ndarray, base: str, own: bool = False) -> np.ndarray:
    """(estimate, variance and effective size; scale; query). ``own`` queries are the points, each left out."""
    scales, n, d = SCALES[base], len(points) - own, points.shape[1]
    sums, squared = np.zeros((len(scales) + 1, len(queries)), np.float32), distances_to(points)
    ones, parts = np.ones(len(points), np.float32), spans(len(queries), CHUNK_PAIRS // len(points))
    floor = np.full((parts[0].stop, len(points)), FAINT)  # numpy's maximum is far quicker with this than with a scalar
    for part in parts:
        kernel = squared(queries[part])
        if own:
            np.fill_diagonal(kernel[:, part], np.inf)
        if base == "knn":
            sums[1:, part] = np.sort(kernel)[:, np.minimum(scales, n).astype(int) - 1].T
            continue
        kernel *= np.float32(-0.5 / scales[-1] ** 2)
        np.exp(kernel, out=kernel)
        for row in range(len(scales), -1, -1):
            np.matmul(kernel, ones, out=sums[row, part])
            if row % 2:
                np.maximum(kernel, floor[: len(kernel)], out=kernel)
            np.square(kernel, out=kernel)
    sums = np.maximum(sums, n * FAINT**2, dtype=float)
    if base == "knn":
        counts = np.minimum(scales, n)[:, None]
        density = counts / n / np.clip(sums[1:], 1e-6, 1e6) ** min(d / 2, 20)
        return np.array([density, density**2 / counts, np.broadcast_to(counts, density.shape)])
    mean, height = np.where(sums[1:] > 2 * n * FAINT**2, sums[1:], 0) / n, scales[:, None] ** -min(d, 100)
    return np.array([mean * height, np.maximum(sums[:-1] / n - mean**2, 1e-6 * mean**2) / n * height**2, sums[1:]])


@dataclass(frozen=True)
class _Duel:
    """Two classes. ``weights`` is by the scale of the first and of the second."""

    priors: tuple[float, float]
    error: np.ndarray
    weights: np.ndarray

    def z(self, first: np.ndarray, second: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        a, b = self.priors
        return (a * first[0][rows] - b * second[0][columns]) / np.sqrt(
            a * a * first[1][rows] + b * b * second[1][columns] + 1e-300
        )

    def decide(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted posterior of the first class, and the weighted evidence for it. Failing both, its prior."""
        rows, columns = np.nonzero(self.weights)
        evidence = ndtr(self.z(first, second, rows, columns).astype(np.float32))
        weights = np.abs(evidence - 0.5) * self.weights[rows, columns, None]
        one, other = self.priors[0] * first[0][rows], self.priors[1] * second[0][columns]
        total = weights.sum(axis=0) + 1e-30
        posterior = np.einsum("cq,cq->q", weights, one / (one + other + 1e-300))
        return (posterior + 1e-30 * self.priors[0]) / total, (np.einsum("cq,cq->q", weights, evidence) + 5e-31) / total


class Classifier:
    """``shares`` are the classes' priors, in the order of their sorted labels; by default, as in the training set.

    Each column is measured in its own deviation within the classes, or with ``one_unit`` all in the same.
    """

    def __init__(
        self,
        points: ArrayLike,
        labels: ArrayLike,
        base: str,
        seed: int,
        shares: ArrayLike | None = None,
        one_unit: bool = False,
    ):
        checks.one_of("base", base, SCALES)
        self.labels, codes = np.unique(np.asarray(labels), return_inverse=True)
        points, codes = complete_rows(points, codes)
        groups = [points[codes == code] for code in range(len(self.labels))]
        if not 2 <= len(groups) <= MAX_CLASSES or min(map(len, groups)) < 2:
            raise BadInputError(f"there must be 2 to {MAX_CLASSES} classes, each with two complete rows or more")
        self.base, self.shares = base, np.array([len(g) for g in groups] if shares is None else shares, float)
        usual = [group[~strays(group)] for group in groups]
        points = np.concatenate(usual)
        within = np.sqrt(np.average([g.var(axis=0) for g in usual], axis=0, weights=self.shares))
        within = np.full_like(within, np.sqrt(np.mean(within**2))) if one_unit else within
        self._centre, self._unit = points.mean(axis=0), np.maximum(within, 1e-3 * points.std(axis=0))
        random = np.random.default_rng(seed)
        self.groups = [(random.permutation(g)[:MOST_PER_CLASS] - self._centre) / self._unit for g in groups]
        self._own = [_densities(group, group, base, own=True)[0] for group in self.groups]
        self._duels: dict[tuple[int, int], _Duel] = {}

    def duel(self, a: int, b: int) -> _Duel:
        if (a, b) not in self._duels:
            prior = float(self.shares[a] / (self.shares[a] + self.shares[b]))
            ours, theirs = prior * self._own[a], (1 - prior) * self._own[b]
            at_ours = (1 - prior) * _densities(self.groups[a], self.groups[b], self.base)[0]
            at_theirs = prior * _densities(self.groups[b], self.groups[a], self.base)[0]
            error = prior * (ours[:, None] <= at_ours).mean(axis=-1)
            error += (1 - prior) * (theirs <= at_theirs[:, None]).mean(axis=-1)
            n = len(self.groups[a]) + len(self.groups[b])
            least = min(max(error.min(), 1 / n), 0.5)
            excess = np.maximum(error - least, 0) / math.sqrt(least * (1 - least) / n)
            weights = np.exp(-(excess**2) / 2) * (excess <= 3) * (error < min(prior, 1 - prior))
            self._duels[a, b] = _Duel((prior, 1 - prior), error, weights)
        return self._duels[a, b]

    def _shortlist(self, queries: np.ndarray, total: int) -> np.ndarray:
        """(rank, query): the classes with the nearest training points, of which many queries get only some."""
        count = max(int(SHORTLIST_PAIRS / total / len(self.groups)), 16)
        nearest = np.empty((len(queries), len(self.groups)), np.float32)
        for code, some in enumerate(group[:count] for group in self.groups):
            for part in spans(len(queries), CHUNK_PAIRS // len(some)):
                nearest[part, code] = distances_to(queries[part])(some).min(axis=0)
        return np.argsort(nearest, axis=1)[:, :RIVALS].T

    def _vote(self, queries: np.ndarray, total: int) -> np.ndarray:
        rivals = self._shortlist(queries, total)
        densities = np.empty((2, len(SCALES[self.base]), *rivals.shape))
        for code in np.unique(rivals):
            ranks, own = np.nonzero(rivals == code)
            densities[:, :, ranks, own] = _densities(queries[own], self.groups[code], self.base)[:2]
        wins, evidence = np.zeros((2, len(rivals), *rivals.shape)) + 1
        for i, j in combinations(range(len(rivals)), 2):
            low, high = np.where(rivals[i] < rivals[j], [[i], [j]], [[j], [i]])
            pairs = np.minimum(rivals[i], rivals[j]) * len(self.groups) + np.maximum(rivals[i], rivals[j])
            for pair in np.unique(pairs).tolist():
                own = np.flatnonzero(pairs == pair)
                a, b = low[own], high[own]
                duel = self.duel(*divmod(pair, len(self.groups)))
                wins[a, b, own], evidence[a, b, own] = duel.decide(densities[:, :, a, own], densities[:, :, b, own])
                wins[b, a, own], evidence[b, a, own] = 1 - wins[a, b, own], 1 - evidence[a, b, own]
        votes = (wins > 0.5).sum(axis=1) + wins.min(axis=1) / 2
        # A query that no density reaches goes to the nearest class.
        best, each = np.where(densities[0].any(axis=(0, 1)), votes.argmax(axis=0), 0), np.arange(len(queries))
        closest = (wins[best, :, each] + np.eye(len(rivals))[best]).argmin(axis=1)
        return np.array(
            [rivals[best, each], rivals[closest, each], wins[best, closest, each], evidence[best, closest, each]]
        )

    def scaled(self, queries: ArrayLike) -> np.ndarray:
        array = np.asarray(queries, float)
        if array.ndim != 2 or array.shape[1] != len(self._unit) or not len(array) or not np.isfinite(array).all():
            raise BadInputError(f"the queries must be complete rows of {len(self._unit)} numbers")
        return ((array - self._centre) / self._unit).clip(-1e9, 1e9)

    def predict(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The index of each query's class and of its closest rival, and the posterior and the evidence against that."""
        parts = in_parallel(
            lambda part: self._vote(self.scaled(queries[part]), len(queries)), spans(len(queries), CHUNK_QUERIES)
        )
        chosen, rival, posterior, evidence = np.concatenate(parts, axis=1)
        return chosen.astype(np.intp), rival.astype(np.intp), posterior, evidence

    def evidence_map(self, query: np.ndarray, chosen: int, rival: int) -> np.ndarray:
        """(posterior, z, effective size, error) by the chosen class's scale and then its rival's."""
        a, b = sorted((chosen, rival))
        first, second = (_densities(self.scaled([query]), self.groups[code], self.base)[..., 0] for code in (a, b))
        duel, (rows, columns) = self.duel(a, b), np.indices((first.shape[1],) * 2)
        one, other = duel.priors[0] * first[0][rows], duel.priors[1] * second[0][columns]
        share, z = (one + 5e-301) / (one + other + 1e-300), duel.z(first, second, rows, columns)
        ess = (
            np.minimum(first[2][rows], second[2][columns])
            if self.base == "knn"
            else first[2][rows] + second[2][columns]
        )
        return np.array([share, z, ess, duel.error] if chosen == a else [1 - share.T, -z.T, ess.T, duel.error.T])
