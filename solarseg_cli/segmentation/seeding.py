"""The compiled steps of weighted k-means++. ``steps`` describes their arguments."""

import numpy as np
from numba import uint64

from solarseg_cli.jit import step, summing_step
from solarseg_cli.segmentation.steps import BLOCK, Axes, Pair, place, squared_distance, weighted_total

SCRATCH_ROWS = 4


@step
def _skip(closest: np.ndarray, weights: np.ndarray, start: int, target: float, size: int) -> tuple[int, float]:
    """Pass over the runs of ``size`` points that do not reach ``target``."""
    while start + size < len(closest):
        run = weighted_total(closest, weights, start, size)
        if run > target:
            break
        start, target = start + size, target - run
    return start, target


@step
def draw(closest: np.ndarray, weights: np.ndarray, target: float) -> int:
    """The point at which the running sum of weight x distance passes ``target``."""
    start, target = _skip(closest, weights, 0, target, BLOCK)
    start, target = _skip(closest, weights, start, target, 8)
    return _skip(closest, weights, start, target, 1)[0]


@summing_step
def _begin(points: np.ndarray, weights: np.ndarray, seed: int, axes: Axes, closest: np.ndarray) -> float:
    total = np.float32(0)
    for i in range(uint64(len(closest))):
        closest[i] = squared_distance(points, i, points.T, uint64(seed), axes)
        total += closest[i] * weights[i]
    return float(total)


@summing_step
def _try_two(
    points: np.ndarray,
    weights: np.ndarray,
    seeds: Pair,
    axes: Axes,
    closest: np.ndarray,
    one: np.ndarray,
    two: np.ndarray,
) -> tuple[float, float]:
    """What ``closest`` and its weighted total would become with either of two further seeds."""
    with_one = with_two = np.float32(0)
    for i in range(uint64(len(closest))):
        to_one = squared_distance(points, i, points.T, uint64(seeds[0]), axes)
        to_two = squared_distance(points, i, points.T, uint64(seeds[1]), axes)
        one[i] = to_one if to_one < closest[i] else closest[i]
        two[i] = to_two if to_two < closest[i] else closest[i]
        with_one += one[i] * weights[i]
        with_two += two[i] * weights[i]
    return float(with_one), float(with_two)


@step
def seed_from(
    first: int,
    points: np.ndarray,
    weights: np.ndarray,
    uniforms: np.ndarray,
    axes: Axes,
    centres: np.ndarray,
    labels: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Greedy k-means++ (Arthur and Vassilvitskii 2007) from point ``first``, and, for k > 1, each point's nearest seed.

    ``uniforms`` has a row per centre and a column per trial. ``scratch`` is (SCRATCH_ROWS, n) float32.
    """
    closest, best, one, two = 0, 1, 2, 3  # rows of the scratch
    trials = uniforms.shape[1]
    place(centres, 0, points, first, axes)
    potential = _begin(points, weights, first, axes, scratch[closest])
    for c in range(1, len(centres)):
        lowest, chosen = np.inf, 0
        for trial in range(0, trials, 2):
            seeds = (
                draw(scratch[closest], weights, uniforms[c, trial] * potential),
                draw(scratch[closest], weights, uniforms[c, min(trial + 1, trials - 1)] * potential),
            )
            totals = _try_two(points, weights, seeds, axes, scratch[closest], scratch[one], scratch[two])
            if totals[0] < lowest:
                lowest, chosen, best, one = totals[0], seeds[0], one, best
            if totals[1] < lowest:
                lowest, chosen, best, two = totals[1], seeds[1], two, best
        place(centres, c, points, chosen, axes)
        for i in range(len(labels)):
            held = labels[i] if c > 1 else np.int32(0)
            labels[i] = np.int32(c) if scratch[best, i] < scratch[closest, i] else held
        closest, best, potential = best, closest, lowest
