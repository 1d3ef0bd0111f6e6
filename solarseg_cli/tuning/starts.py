"""The best of several k-means++ starts on one small image, from the steps that ``segment`` uses."""

from typing import NamedTuple

import numpy as np

from solarseg_cli.jit import step, summing_step
from solarseg_cli.segmentation import lloyd
from solarseg_cli.segmentation.kmeans import MAX_STEPS
from solarseg_cli.segmentation.seeding import SCRATCH_ROWS, seed_from
from solarseg_cli.segmentation.steps import Axes, weighted_total

STARTS = 5  # the paper's, section 3.3


class Workspace(NamedTuple):
    """Made once for many clusterings: at 100 pixels, allocating would cost more than the arithmetic."""

    weights: np.ndarray
    centres: np.ndarray
    scratch: np.ndarray
    labels: np.ndarray
    keys: np.ndarray  # a random number for each pixel, to hash partitions with
    totals: np.ndarray
    visited: np.ndarray  # the hashes of the partitions met so far

    @classmethod
    def of(cls, bands: int, pixels: int, k: int) -> "Workspace":
        return cls(
            np.ones(pixels, np.float32),
            np.empty((k, bands), np.float32),
            np.empty((SCRATCH_ROWS, pixels), np.float32),
            np.empty(pixels, np.int32),
            np.random.default_rng(0).integers(1 << 32, size=pixels, dtype=np.uint32),
            np.empty((k + 1, bands + 1)),
            np.empty(STARTS * MAX_STEPS, np.uint64),
        )


@step
def _fingerprint(labels: np.ndarray, keys: np.ndarray, k: int) -> np.uint64:
    """A hash of a partition that ignores how its clusters are numbered. The first point's follows from the rest."""
    mark = np.uint64(0)
    for other in range(k - 1):
        c, own = np.int32(other + (other >= labels[0])), np.uint32(0)
        for i in range(len(labels)):
            own = np.uint32(own ^ (keys[i] * np.uint32(labels[i] == c)))
        mark += np.uint64(own) * np.uint64(own)
    return mark


@summing_step
def _total(points: np.ndarray, labels: np.ndarray, c: np.int32, axes: Axes, out: np.ndarray) -> None:
    """One cluster's sums along the axes, three to a pass, and its size."""
    last = len(axes) - 1
    for first in range(0, len(axes), 3):
        second, third = min(first + 1, last), min(first + 2, last)
        size = one = two = three = np.float32(0)
        for i in range(len(labels)):
            member = np.float32(labels[i] == c)
            size += member
            one += member * points[first, i]
            two += member * points[second, i]
            three += member * points[third, i]
        out[first], out[second], out[third], out[len(axes)] = one, two, three, size


@step
def _tally(points: np.ndarray, labels: np.ndarray, axes: Axes, totals: np.ndarray) -> None:
    """As ``lloyd.tally``, given the grand total in a last row. With so few points, vector sums beat transfers."""
    k, rest = len(totals) - 1, labels[0]
    for axis in range(len(axes) + 1):
        totals[rest, axis] = totals[k, axis]
    for other in range(k - 1):
        c = np.int32(other + (other >= rest))
        _total(points, labels, c, axes, totals[c])
        for axis in range(len(axes) + 1):
            totals[rest, axis] -= totals[c, axis]


@step
def best_of_starts(points: np.ndarray, uniforms: np.ndarray, axes: Axes, work: Workspace, best: np.ndarray) -> None:
    """Fill ``best`` with the labels of least sum of squares. ``uniforms`` is (start, centre, trial).

    A partition decides all of Lloyd's steps after it, so a start that meets one of an earlier start is dropped.
    """
    weights, centres, scratch, labels, keys, totals, visited = work
    distances, least, count, n = scratch[0], np.inf, 0, len(labels)
    for i in range(n):
        best[i] = 0
    _total(points, best, np.int32(0), axes, totals[-1])
    for start in range(len(uniforms)):
        seed_from(int(uniforms[start, 0, 0] * n), points, weights, uniforms[start], axes, centres, labels, scratch)
        earlier = count
        for taken in range(MAX_STEPS):
            visited[count], met = _fingerprint(labels, keys, len(centres)), 0
            while visited[met] != visited[count]:
                met += 1
            if met < earlier:
                break
            if met < count or taken == MAX_STEPS - 1:  # converged, or out of steps
                objective = weighted_total(distances, weights, 0, n)
                if objective < least:
                    least = objective
                    for i in range(n):
                        best[i] = labels[i]
                break
            count += 1
            _tally(points, labels, axes, totals)
            lloyd.move_centres(points, totals, distances, axes, centres, 1.0)
            lloyd.assign(points, centres, axes, labels, distances)
