"""Engine W for series: a statistic of sliding windows, judged against the same statistic of simulated noise.

A window moves by an eighth of its length, so that all the rows of a map cost a few passes over the series.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, TypedDict

import numpy as np
from scipy.special import ndtr

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.noise import Draw
from solarseg_cli.scalespace.result import Axis, ScaleSpace, signs
from solarseg_cli.scalespace.thresholds import Multiplicity
from solarseg_cli.scalespace.timeseries.sampling import Sampled
from solarseg_cli.threads import in_parallel, spans

STEPS_PER_WINDOW = 8
RESAMPLES, FEWER_RESAMPLES = 499, 199  # a Monte Carlo test holds its level with either
LONG_SAMPLES = 20_000  # beyond which it takes the fewer
BATCH_VALUES = 1 << 17  # temporaries stay in the cache
LEAST_DRAWN = 4  # series at a time, so that their transforms fill the vector registers
POOLED_VALUES = 100_000  # of each row's null statistic
MAX_WINDOWS = 40

Statistic = Callable[[np.ndarray], list[np.ndarray]]  # from (series, sample) to (series, place) for each row


class Testing(TypedDict, total=False):
    significance: float
    threshold: str | None
    resamples: int | None
    seed: int


@dataclass(frozen=True)
class Test:
    """Those keywords, with their defaults."""

    significance: float = 0.05
    threshold: str | None = None
    resamples: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        checks.share("significance", self.significance)

    @property
    def rule(self) -> str:
        return self.threshold or "simulate-global"

    def count(self, length: int) -> int:
        """The simulations for a series of that length."""
        return self.resamples or max(
            RESAMPLES if length <= LONG_SAMPLES else FEWER_RESAMPLES, math.ceil(2 / self.significance)
        )

    @property
    def info(self) -> dict[str, Any]:
        return {"significance": self.significance, "threshold": self.rule, "seed": self.seed}


def window_sizes(series: Sampled, given: Sequence[float] | None, first: int, least: int, most: int) -> np.ndarray:
    """In samples. By default they double from ``first`` to a quarter of the series."""
    if given is None:
        return first * 2 ** np.arange(max(int(math.log2(len(series) / 4 / first)), 0) + 1)
    sizes = np.unique(np.rint(checks.numbers("windows", given) / series.cadence))
    if not (0 < len(sizes) <= MAX_WINDOWS and least <= sizes[0] and sizes[-1] <= most):
        text = f"windows must be 1 to {MAX_WINDOWS} lengths of {least} to {most} samples, which is {{}} to {{}}"
        raise checks.LengthError(text, least * series.cadence, most * series.cadence)
    return sizes.astype(int)


def places(first: int, last: int, size: int) -> slice:
    """Where a window of that size stops, from the first sample to the last."""
    return slice(first, last + 1, max(size // STEPS_PER_WINDOW, 1))


def adjacent(measure: Callable[[slice], np.ndarray], count: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For the window left of each boundary, and right of it. ``measure`` takes their starts to its last axis."""
    starts = places(0, count - size, size)
    if size % starts.step:
        return measure(places(0, count - 2 * size, size)), measure(places(size, count - size, size))
    both, apart = measure(starts), size // starts.step
    return both[..., :-apart], both[..., apart:]


def boundaries(x: np.ndarray, size: int) -> np.ndarray:
    """The first x of each right window."""
    return x[places(size, len(x) - size, size)]


def window_sums(totals: np.ndarray, starts: slice, size: int) -> np.ndarray:
    """From ``running`` totals."""
    return totals[..., size:][..., starts] - totals[..., starts]


def spread_out(rows: Sequence[np.ndarray], at: Sequence[np.ndarray], x: np.ndarray) -> np.ndarray:
    """Each row's nearest value at every x, and NaN beyond its places."""
    plane = np.full((len(rows), len(x)), np.nan, np.float32)
    for out, row, own in zip(plane, rows, at, strict=True):
        if len(own):
            margin = max(own[-1] - own[-2] if len(own) > 1 else 0, x[1] - x[0]) * 0.501
            inside = (x >= own[0] - margin) & (x <= own[-1] + margin)
            out[inside] = row[np.searchsorted((own[1:] + own[:-1]) / 2, x[inside])]
    return plane


def _scorer(null: np.ndarray, independent: float) -> Callable[[np.ndarray], np.ndarray]:
    """From a statistic to the N(0, 1) deviate with its tail; by a line beyond what the simulation can tell."""
    levels = np.arange(0, 6, 0.25)
    levels = levels[: max(np.count_nonzero(2 * ndtr(-levels) * min(independent, len(null)) >= 20), 5)]
    knots = np.sort(null)[((1 - 2 * ndtr(-levels)) * len(null)).astype(int)].astype(float)
    knots[0] = 0
    slope = 1 / max(knots[-1] - knots[-5], 1e-300)
    return lambda raw: np.sign(raw) * (np.interp(abs(raw), knots, levels) + slope * np.maximum(abs(raw) - knots[-1], 0))


def simulated_null(statistic: Statistic, draw: Draw, length: int, test: Test) -> tuple[np.ndarray, list[np.ndarray]]:
    """The largest size of the statistic in each (draw, row), and a sample of its sizes for each row."""
    count = test.count(length)
    batches = spans(count, max(BATCH_VALUES // length, LEAST_DRAWN))

    def simulate(number: int) -> list[tuple[np.ndarray, list[np.ndarray]]]:
        drawn = draw(np.random.default_rng([test.seed, number]), batches[number].stop - batches[number].start)
        return [summary(statistic(drawn[part])) for part in spans(len(drawn), BATCH_VALUES // length)]

    def summary(rows: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        largest = np.transpose([np.maximum(row.max(axis=1), -row.min(axis=1)) for row in rows])
        return largest, [np.abs(row[:, :: 1 + row.shape[1] * count // POOLED_VALUES]).ravel() for row in rows]

    maxima, pools = zip(*chain.from_iterable(in_parallel(simulate, range(len(batches)))), strict=True)
    return np.concatenate(maxima), [np.concatenate(pool) for pool in zip(*pools, strict=True)]


def scan(
    observed: list[np.ndarray], null: tuple[np.ndarray, list[np.ndarray]], windows: np.ndarray
) -> tuple[list[np.ndarray], Multiplicity]:
    """Each row as normal scores, so that the rows compare. ``windows`` is how many of each fit into the series."""
    maxima, pools = null
    scorers = [_scorer(pool, len(maxima) * count) for pool, count in zip(pools, windows, strict=True)]
    scored = np.transpose([score(column) for score, column in zip(scorers, maxima.T, strict=True)])
    return [score(row) for score, row in zip(scorers, observed, strict=True)], Multiplicity(simulate=lambda: scored)


def window_map(
    method: str,
    series: Sampled,
    scale: Axis,
    z: np.ndarray,
    threshold: np.ndarray,
    legend: Mapping[int, str],
    info: Mapping[str, Any],
    **parts: Any,
) -> ScaleSpace:
    """With a column for each sample. ``z`` is NaN where there is no test. A feature is placed by all the rows."""
    found = ScaleSpace(
        method,
        signs(z, threshold, np.isfinite(z)),
        scale,
        (Axis("x", series.x),),
        statistic=z,
        threshold=threshold,
        legend=legend,
        info=series.info | dict(info),
        tables=shown(series.x, series.y),
    )
    found = find_features(replace(found, **parts))
    support, features = np.where(found.flagged, np.abs(z), 0).sum(axis=0), found.features
    firsts, lasts = (np.searchsorted(series.x, features[key]) for key in ("start", "end"))
    for number, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        best = first + np.flatnonzero(support[first : last + 1] == support[first : last + 1].max())
        features["position"][number] = series.x[best[len(best) // 2]]
    return found


def threshold_of(z: np.ndarray, multiplicity: Multiplicity, test: Test) -> np.ndarray:
    return multiplicity.threshold(test.rule, test.significance, z, np.isfinite(z))
