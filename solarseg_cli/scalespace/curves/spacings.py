"""Tests of a density's slope on every interval (Dümbgen and Walther 2008; Rufibach and Walther 2010)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.jit import summing_kernel
from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.features import feature_table
from solarseg_cli.scalespace.grids import make_plan
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import SLOPE, Axis, Columns, ScaleSpace

ALL_INTERVALS_POINTS = 2000  # beyond, the ends of an interval move in steps of a share of its length
STEPS_PER_LENGTH = 24
MOST_ENDS = 10_000
MAX_POINTS = 1_000_000
BLOCK_OFFSET, BLOCK_POWER = 10, 2  # group r, from the longest, has a level in proportion to (r + 10)⁻²


def _lengths(points: int) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of the intervals, in gaps between points, and for each the step from one start to the next."""
    lengths, steps, length = [], [], max(2, points // MOST_ENDS)
    while length < points:
        lengths.append(length)
        steps.append(
            1 if points <= ALL_INTERVALS_POINTS + 2 else max(length // STEPS_PER_LENGTH, points // MOST_ENDS, 1)
        )
        length += steps[-1]
    return np.array(lengths), np.array(steps)


@summing_kernel
def _statistics(x: np.ndarray, totals: np.ndarray, length: int, step: int, out: np.ndarray) -> np.ndarray:
    """How far the inner points of each interval lean to its right. ``totals`` is the running sum of x."""
    inner, count = length - 1, (len(x) - length - 1) // step + 1
    scale, right, before = math.sqrt(3 / inner), x[length:], totals[inner:]
    for i in range(count):
        j = np.uint64(i * step)
        out[i] = scale * (2 * (before[j] - totals[j] - inner * x[j]) / (right[j] - x[j]) - inner)
    return out[:count]


@summing_kernel
def _largest(x: np.ndarray, totals: np.ndarray, lengths: np.ndarray, steps: np.ndarray) -> np.ndarray:
    largest, out = np.zeros(len(lengths)), np.empty(len(x))
    for k in range(len(lengths)):
        top = 0.0
        for value in _statistics(x, totals, lengths[k], steps[k], out):
            top = max(top, abs(value))
        largest[k] = top
    return largest


def _null(points: int, resamples: int, seed: int) -> np.ndarray:
    """The largest statistic of each (uniform sample, length)."""
    random, system = np.random.default_rng(seed), _lengths(points)
    samples = (random.standard_exponential(points).cumsum() - points / 2 for _ in range(resamples))
    return np.array([_largest(x, x.cumsum(), *system) for x in samples], np.float32)


def critical_values(points: int, calibration: str, significance: float, resamples: int, seed: int) -> np.ndarray:
    """For each length."""
    null = once(("intervals", points, resamples, seed), lambda: _null(points, resamples, seed))
    lengths = _lengths(points)[0]
    if calibration != "block":
        allowance = np.sqrt(2 * np.log(math.e * (points - 1) / lengths)) * (calibration == "additive")
        return allowance + thresholds.upper_quantile((null - allowance).max(axis=1), significance)
    _, group = np.unique(np.log2((points - 1) / lengths).astype(int), return_inverse=True)
    tops = np.array([null[:, group == one].max(axis=1) for one in range(group.max() + 1)])
    shares = (np.arange(1, len(tops) + 1) + BLOCK_OFFSET)[:, None] ** -float(BLOCK_POWER)
    ranks = (np.argsort(np.argsort(-tops, axis=1), axis=1) + 1) / shares
    cut = -thresholds.upper_quantile(-ranks.min(axis=0), significance)
    return np.where(ranks >= cut, tops, 0).max(axis=1)[group].astype(float)


def _untied(x: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Rounded values are spread evenly over the step of their rounding."""
    gaps = np.diff(np.unique(x))
    if len(gaps) == len(x) - 1:
        return np.sort(x)
    values, counts = np.unique(x, return_counts=True)
    step = np.median(np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[counts > 1])
    return np.sort(np.repeat(values, counts) + step * random.uniform(-0.5, 0.5, len(x)))


def _flagged(x: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Rows of (sign, first, last, |statistic|): for each start, sign and octave of lengths, the shortest interval."""
    x = x - np.median(x)
    totals, out, rows, octave = x.cumsum(), np.empty(len(x)), [np.empty((0, 4))], 0
    for length, step, limit in zip(*_lengths(len(x)), limits, strict=True):
        if (own := int(length).bit_length()) > octave:
            octave, taken = own, np.zeros((3, len(x)), bool)
        values = _statistics(x, totals, length, step, out)
        if len(at := np.flatnonzero(np.abs(values) > limit)):
            sign, first = np.sign(values[at]).astype(int), at * step
            rows.append(np.column_stack([sign, first, first + length, np.abs(values[at])])[~taken[sign, first]])
            taken[sign, first] = True
    return np.vstack(rows)


def _minimal(rows: np.ndarray) -> np.ndarray:
    """Those that contain no other of their sign, by their last point."""
    kept = []
    for sign in (1, -1):
        own = rows[rows[:, 0] == sign]
        own = own[np.lexsort((own[:, 2], -own[:, 1]))]
        kept.append(own[own[:, 2] < np.append(np.inf, np.minimum.accumulate(own[:-1, 2]))[: len(own)]])
    rows = np.vstack(kept)
    return rows[np.argsort(rows[:, 2], kind="stable")]


def _alternating(minimal: np.ndarray, x: np.ndarray) -> Columns:
    """The longest sequence of disjoint intervals that rise and fall in turn."""
    rows, reached, last_sign = [], -1, 0
    for sign, first, last, strength in minimal.tolist():
        if sign != last_sign and first >= reached:
            start, end, points = x[int(first)], x[int(last)], last - first
            rows.append((SLOPE[int(sign)], (start + end) / 2, start, end, points, points, strength))
            reached, last_sign = last, sign
    return feature_table(rows)


def intervals(
    x: ArrayLike,
    *,
    target: str = "density",
    calibration: str = "additive",
    support: tuple[float, float] | None = None,
    grid: tuple[float, float, int] | None = None,
    significance: float = 0.05,
    resamples: int = 1000,
    seed: int = 0,
) -> ScaleSpace:
    """Intervals in which the density, or hazard, of a sample rises or falls somewhere; with no smoothing at all.

    The table ``intervals`` lists the minimal ones, and ``info["modes"]`` is a lower bound on the number of modes.
    ``support`` gives known limits of the values. The map's rows are octaves of the intervals' number of points.
    """
    checks.one_of("target", target, ("density", "hazard"))
    checks.one_of("calibration", calibration, ("additive", "none", "block"))
    (sample,) = checks.complete(x)
    low, high = (0, np.inf) if target == "hazard" else checks.numbers("support", support or (-np.inf, np.inf))
    if len(sample) > MAX_POINTS:
        raise BadInputError(f"{len(sample):,} values; this method takes {MAX_POINTS:,}")
    if sample.min() < low or sample.max() > high:
        raise checks.PlacedError("the values run from {} to {}, beyond their support", sample.min(), sample.max())
    x = _untied(sample, np.random.default_rng(seed))
    x = np.concatenate(
        [[low] if np.isfinite(low) else [], x[(low < x) & (x < high)], [high] if np.isfinite(high) else []]
    )
    places = (plan := make_plan(x, grid=grid, significance=significance)).grid
    tested = np.append(0, (np.diff(x) * np.arange(len(x) - 1, 0, -1)).cumsum()) if target == "hazard" else x
    rows = _flagged(tested, critical_values(len(x), calibration, significance, resamples, seed))
    octaves = np.arange(1, (len(x) - 1).bit_length())
    strongest = np.zeros((len(octaves), len(places)))
    minimal = _minimal(rows)
    for row, octave in zip(strongest, octaves, strict=True):
        own = _minimal(rows[np.log2(rows[:, 2] - rows[:, 1]).astype(int) == octave])
        for sign, first, last, strength in own[np.argsort(own[:, 3])].tolist():
            start, stop = np.searchsorted(places, (x[int(first)], x[int(last)]))
            row[start : max(stop, start + 1) if start else stop] = sign * strength
    features, ends = _alternating(minimal, x), x[minimal[:, 1:3].astype(int)]
    modes = 1 + int(np.count_nonzero(features["kind"][1:] == SLOPE[1]))
    settings = {"threshold": calibration, "significance": significance, "seed": seed, "target": target}
    return ScaleSpace(
        "intervals",
        np.sign(strongest).astype(np.int8),
        Axis("size", 2.0**octaves, "points", log=True),
        (Axis("x", places),),
        statistic=strongest,
        features=features,
        info={
            "points": len(sample),
            "modes": modes,
            "remarks": [f"modes of the {target}: at least {modes}"],
            **settings,
            **plan.info,
        },
        tables=shown(sample)
        | {"intervals": {"sign": minimal[:, 0].astype(np.int16), "start": ends[:, 0], "end": ends[:, 1]}},
    )
