"""The compiled steps of weighted k-means.

Points are float32 planes of shape (features, n), so that inner loops run along memory and vectorise. The
``axes`` argument is any tuple with one item per feature: numba knows a tuple's length when it compiles, and
unrolls the loops over it. Unsigned indices spare those loops numba's test for negative ones.
"""

import numpy as np
from numba import uint64

from solarseg_cli.jit import kernel, summing_kernel

BLOCK = 512  # points that stay in the first-level cache while every centre visits them

Axes = tuple[int, ...]


def axes_of(points: np.ndarray) -> Axes:
    return (0,) * len(points)


@kernel
def _distance(points: np.ndarray, i: int, centres: np.ndarray, c: int, axes: Axes) -> np.float32:
    total = np.float32(0)
    for axis in range(len(axes)):
        gap = points[axis, i] - centres[c, axis]
        total += gap * gap
    return total


@kernel
def find_nearest(
    points: np.ndarray, centres: np.ndarray, axes: Axes, labels: np.ndarray, distances: np.ndarray
) -> None:
    """Fill in each point's nearest centre (the first, in a tie) and its squared distance."""
    n, k = points.shape[1], len(centres)
    for start in range(0, n, BLOCK):
        first, stop = uint64(start), uint64(min(start + BLOCK, n))
        for i in range(first, stop):
            distances[i] = np.inf
            labels[i] = 0
        # Two centres a visit halve the loads of points and the stores of results.
        for c in range(0, k, 2):
            other = min(c + 1, k - 1)
            for i in range(first, stop):
                best, label = distances[i], labels[i]
                one = _distance(points, i, centres, c, axes)
                two = _distance(points, i, centres, other, axes)
                label = np.int32(c) if one < best else label
                best = one if one < best else best
                labels[i] = np.int32(other) if two < best else label
                distances[i] = two if two < best else best


@summing_kernel
def _weighted_total(values: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * weights[i]
    return total


@kernel
def _draw(closest: np.ndarray, weights: np.ndarray, target: float) -> int:
    """The point at which the running sum of weight x distance passes ``target``."""
    start = 0
    while start + BLOCK < len(closest):
        block = _weighted_total(closest[start : start + BLOCK], weights[start : start + BLOCK])
        if block > target:
            break
        target -= block
        start += BLOCK
    for i in range(uint64(start), uint64(len(closest))):
        target -= closest[i] * weights[i]
        if target < 0:
            return np.int64(i)  # type: ignore[return-value]
    return len(closest) - 1


@kernel
def seed_centres(
    points: np.ndarray, weights: np.ndarray, uniforms: np.ndarray, axes: Axes, centres: np.ndarray
) -> None:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007). ``uniforms`` has a row per centre, a column per trial."""
    n = points.shape[1]
    scratch = np.empty((3, n), np.float32)
    closest, trial, best = scratch[0], scratch[1], scratch[2]
    for i in range(n):
        closest[i] = 1
    potential = _weighted_total(closest, weights)
    for c in range(len(centres)):
        lowest, chosen = np.inf, 0
        for attempt in range(uniforms.shape[1] if c else 1):
            candidate = _draw(closest, weights, uniforms[c, attempt] * potential)
            for axis in range(len(axes)):
                centres[c, axis] = points[axis, candidate]
            for i in range(n):
                distance = _distance(points, i, centres, c, axes)
                trial[i] = distance if c == 0 or distance < closest[i] else closest[i]
            total = _weighted_total(trial, weights)
            if total < lowest:
                lowest, chosen = total, candidate
                trial, best = best, trial
        for axis in range(len(axes)):
            centres[c, axis] = points[axis, chosen]
        closest, best, potential = best, closest, lowest


@kernel
def _transfer(
    points: np.ndarray, weights: np.ndarray, axes: Axes, held: np.ndarray, labels: np.ndarray, totals: np.ndarray
) -> int:
    """Move the points whose label changed between the running totals, and count them."""
    moved = 0
    for i in range(len(labels)):
        old, new = uint64(held[i]), uint64(labels[i])
        if old != new:
            weight = np.float64(weights[i])
            for axis in range(len(axes)):
                totals[old, axis] -= weight * points[axis, i]
                totals[new, axis] += weight * points[axis, i]
            totals[old, len(axes)] -= weight
            totals[new, len(axes)] += weight
            held[i] = labels[i]
            moved += 1
    return moved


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
    n, k, mass = points.shape[1], len(centres), len(axes)
    distances = np.empty(n, np.float32)
    held = np.full(n, k, np.int32)  # row k of the totals stands for "no centre yet"
    totals = np.zeros((k + 1, mass + 1))
    previous, objective, at_means = np.inf, np.inf, False
    for step in range(max_steps):
        find_nearest(points, centres, axes, labels, distances)
        moved = _transfer(points, weights, axes, held, labels, totals)
        objective = _weighted_total(distances, weights)
        last = (moved == 0 and at_means) or previous - objective < tolerance * objective or step == max_steps - 1
        previous = objective
        at_means = last or moved == 0 or overshoot == 1
        for c in range(k):
            if totals[c, mass] > 1e-6:  # weights are about 1 or more; what is left below this is rounding
                for axis in range(mass):
                    shift = totals[c, axis] / totals[c, mass] - centres[c, axis]
                    centres[c, axis] += shift if at_means else overshoot * shift
                    objective -= totals[c, mass] * shift * shift
            else:  # an empty cluster takes over the worst-served point
                worst = 0
                for i in range(n):
                    worst = i if distances[i] > distances[worst] else worst
                distances[worst] = 0
                for axis in range(mass):
                    centres[c, axis] = points[axis, worst]
        if last:
            break
    return max(objective, 0.0)
