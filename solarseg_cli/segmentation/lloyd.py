"""Weighted k-means, compiled: seeds, and Lloyd's algorithm. ``steps`` describes the arguments."""

import numpy as np
from numba import uint64

from solarseg_cli.jit import kernel, step
from solarseg_cli.segmentation.seeding import SCRATCH_ROWS, draw, seed_from
from solarseg_cli.segmentation.steps import BLOCK, Axes, Pair, place, squared_distance, weighted_total

EMPTY = 1e-6  # weights are about 1 or more; what is left of a cluster's below this is rounding


def axes_of(points: np.ndarray) -> Axes:
    return (0,) * len(points)


@step
def _visit(
    points: np.ndarray, span: Pair, centres: np.ndarray, c: int, axes: Axes, labels: np.ndarray, distances: np.ndarray
) -> None:
    """Offer centre c and the next to some points. Two a visit halve the loads of points and the stores of results."""
    other = min(c + 1, len(centres) - 1)
    for i in range(uint64(span[0]), uint64(span[1])):
        best, label = (distances[i], labels[i]) if c else (np.float32(np.inf), np.int32(0))
        one = squared_distance(points, i, centres, c, axes)
        two = squared_distance(points, i, centres, other, axes)
        label = np.int32(c) if one < best else label
        best = one if one < best else best
        labels[i] = np.int32(other) if two < best else label
        distances[i] = two if two < best else best


@step
def assign(points: np.ndarray, centres: np.ndarray, axes: Axes, labels: np.ndarray, distances: np.ndarray) -> None:
    """Fill in each point's nearest centre (the first, in a tie) and its squared distance."""
    n = points.shape[1]
    for start in range(0, n, BLOCK):
        span = start, min(start + BLOCK, n)
        _visit(points, span, centres, 0, axes, labels, distances)
        for c in range(2, len(centres), 2):
            _visit(points, span, centres, c, axes, labels, distances)


@kernel
def find_nearest(
    points: np.ndarray, centres: np.ndarray, axes: Axes, labels: np.ndarray, distances: np.ndarray
) -> None:
    """``assign``, for Python to call."""
    assign(points, centres, axes, labels, distances)


@kernel
def seed_centres(
    points: np.ndarray, weights: np.ndarray, uniforms: np.ndarray, axes: Axes, centres: np.ndarray
) -> None:
    """k-means++, with ``uniforms[0, 0]`` choosing the first point by its weight."""
    scratch, labels = np.ones((SCRATCH_ROWS, len(weights)), np.float32), np.empty(len(weights), np.int32)
    first = draw(scratch[0], weights, uniforms[0, 0] * weighted_total(scratch[0], weights, 0, len(weights)))
    seed_from(first, points, weights, uniforms, axes, centres, labels, scratch)


@step
def _add(points: np.ndarray, i: int, weight: float, axes: Axes, totals: np.ndarray, c: int) -> None:
    for axis in range(len(axes)):
        totals[c, axis] += weight * points[axis, i]
    totals[c, len(axes)] += weight


@step
def tally(
    points: np.ndarray, weights: np.ndarray, axes: Axes, held: np.ndarray, labels: np.ndarray, totals: np.ndarray
) -> None:
    """Each cluster's weighted sums along the axes and, last, its weight. ``held`` becomes the labels."""
    totals[:] = 0
    for i in range(len(labels)):
        _add(points, i, np.float64(weights[i]), axes, totals, uint64(labels[i]))
        held[i] = labels[i]


@step
def transfer(
    points: np.ndarray, weights: np.ndarray, axes: Axes, held: np.ndarray, labels: np.ndarray, totals: np.ndarray
) -> int:
    """Move the points whose label changed between the running totals, and count them."""
    moved = np.int32(0)
    for i in range(len(labels)):
        moved = np.int32(moved + (held[i] != labels[i]))
    i = uint64(0)
    for _ in range(moved):
        while held[i] == labels[i]:
            i += uint64(1)
        _add(points, i, -np.float64(weights[i]), axes, totals, uint64(held[i]))
        _add(points, i, np.float64(weights[i]), axes, totals, uint64(labels[i]))
        held[i] = labels[i]
    return int(moved)


@step
def move_centres(
    points: np.ndarray, totals: np.ndarray, distances: np.ndarray, axes: Axes, centres: np.ndarray, stride: float
) -> float:
    """Go ``stride`` times the way to the means. Returns how much less the sum of squares is about those."""
    gain, mass = 0.0, len(axes)
    for c in range(len(centres)):
        if totals[c, mass] > EMPTY:
            per_weight = 1 / totals[c, mass]
            for axis in range(mass):
                shift = totals[c, axis] * per_weight - centres[c, axis]
                centres[c, axis] += stride * shift
                gain += totals[c, mass] * shift * shift
        else:  # an empty cluster takes over the worst-served point
            worst = 0
            for i in range(len(distances)):
                worst = i if distances[i] > distances[worst] else worst
            distances[worst] = 0
            place(centres, c, points, worst, axes)
    return gain


@kernel
def refine(
    points: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    axes: Axes,
    labels: np.ndarray,
    max_steps: int,
    tolerance: float,
    overshoot: float,
) -> float:
    """Lloyd's algorithm, in place. Returns the weighted sum of squares of ``labels`` about their means.

    It stops when no label changes or a step gains less than ``tolerance`` of the sum. All steps but the last go
    ``overshoot`` times the way to the mean; any factor below 2 still descends, in fewer steps.
    """
    n = points.shape[1]
    distances, held, totals = np.empty(n, np.float32), np.empty(n, np.int32), np.empty((len(centres), len(axes) + 1))
    previous, objective, at_means = np.inf, np.inf, False
    for count in range(max_steps):
        assign(points, centres, axes, labels, distances)
        if count == 0:
            tally(points, weights, axes, held, labels, totals)
        moved = transfer(points, weights, axes, held, labels, totals) if count else n
        objective = weighted_total(distances, weights, 0, n)
        last = (moved == 0 and at_means) or previous - objective < tolerance * objective or count == max_steps - 1
        previous = objective
        at_means = last or moved == 0 or overshoot == 1
        objective -= move_centres(points, totals, distances, axes, centres, 1.0 if at_means else overshoot)
        if last:
            break
    return max(objective, 0.0)
