"""Causal slopes for an alarm, each measured against what the same filter gave in the past.

That needs no model of the noise: white, red or a power law, its variance at each scale is simply observed. The level is
a rate of false alarms, from how often Student's t crosses a threshold (Rice 1945). Nothing depends on a later sample.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.noise import MAD_TO_SD

WINDOWS = (4, 8, 16, 32, 64)  # samples
HISTORY = 2048  # samples
REFRESH = 128  # samples between estimates of the noise, once there are eight times as many
FALSE_ALARM_SAMPLES = 10_000  # if no time is given
LEAST_DOF = 4
CLIPPED_SDS, COMMON = 3.5, 0.05  # earlier events count as no more than this, unless they fill that share of the time
FLICKERS = 4  # in the history; our choice
CROSSINGS_PER_ALARM = 1.2  # measured: one rise of the noise may cross at several scales
WINDOW_PER_BANDWIDTH = 2 * np.sqrt(7)  # of the biweight kernel
ANGLES = (np.arange(8) + 0.5)[:, None, None] / 8


@dataclass(frozen=True)
class Watched:
    """Arrays of (curve, scale, sample), which are NaN where a sample was not tested."""

    x: np.ndarray
    starts: np.ndarray  # (scale, sample): the x at which each window begins
    slope: np.ndarray
    sd: np.ndarray
    threshold: np.ndarray  # of slope / sd


def step_weights(size: int) -> np.ndarray:
    """The slope of a biweight smooth over so many samples is this mean of the steps between them."""
    weights = (1 - np.linspace(-1, 1, size + 1)[1:-1] ** 2) ** 2
    return weights / weights.sum()


def crossing_level(rate: np.ndarray, correlation: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """What a stationary series of Student's t crosses upwards so often per sample: Owen's T for t, inverted."""
    widest, share = np.arccos(np.clip(correlation, -1, 1 - 1e-6)) / 2, np.ones_like(correlation)
    for _ in range(4):
        square = dof * np.expm1(np.maximum(2 / dof * np.log(widest * share / np.pi / rate), 1 / dof))
        share = np.mean(((dof + square) / (dof + square / np.cos(ANGLES * widest) ** 2)) ** (dof / 2), axis=0)
    return np.sqrt(square)


def lead_in(first: int, history: int = HISTORY) -> int:
    """The sample from which a series must be given, for the same result from ``first`` on as the whole would give."""
    return max((first - max(history, 8 * REFRESH)) // REFRESH, 0) * REFRESH


def _periods(first: int, count: int) -> Iterator[slice]:
    """The runs of samples that share an estimate of the noise, from the one that holds ``first``."""
    start = 8
    while start < count:
        stop = start + min(1 << max(start.bit_length() - 4, 0), REFRESH)
        if stop > first:
            yield slice(start, min(stop, count))
        start = stop


def _past_noise(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's root mean square and lag-1 correlation, which a few earlier events do not move."""
    middle, common = slopes.shape[1] // 2, min(int((1 - COMMON) * slopes.shape[1]), slopes.shape[1] - 1)
    sizes = np.sort(np.abs(slopes))
    limit = np.maximum(CLIPPED_SDS * MAD_TO_SD * sizes[:, middle], sizes[:, common])[:, None]
    clipped = np.clip(slopes, -limit, limit)
    variance = np.mean(clipped**2, axis=1)
    usual = np.zeros(len(slopes))
    # A curve that is mostly constant, such as a label that is mostly empty, may often flicker: that is its noise.
    for curve in np.flatnonzero(sizes[:, middle] == 0):
        moving = slopes[curve] != 0
        if np.count_nonzero(moving[1:] > moving[:-1]) >= FLICKERS:
            usual[curve] = MAD_TO_SD * sizes[curve, -1 - moving.sum() // 2]
    return np.maximum(np.sqrt(variance), usual), 1 - np.mean(np.diff(clipped) ** 2, axis=1) / (2 * variance + 1e-300)


def _sizes(bandwidths: Sequence[float] | None, cadence: float, history: int) -> list[int]:
    if bandwidths is None:
        return list(WINDOWS)
    sizes = [max(round(WINDOW_PER_BANDWIDTH * width / cadence), 2) for width in sorted(bandwidths)]
    if sizes[-1] > history / 4:
        raise UsageError(f"the widest bandwidth spans {sizes[-1]:,} samples, and needs --history {4 * sizes[-1]}")
    return sizes


def watch(
    x: ArrayLike,
    y: ArrayLike,
    *,
    false_alarm: float | None = None,
    bandwidths: Sequence[float] | None = None,
    history: int = HISTORY,
    sharing: int | None = None,
    first: int = 0,
) -> Watched:
    """Test the samples from ``first`` on, of the curves ``y`` (curve, sample) at increasing ``x``.

    ``false_alarm`` is the mean distance in x between false alarms, over all of these curves, or of ``sharing`` curves.
    """
    x, y = checks.numbers("x", x), np.atleast_2d(checks.numbers("y", y))
    if y.shape[1:] != x.shape or not (np.isfinite(y).all() and (np.diff(x) > 0).all()):
        raise BadInputError("the times must increase, and each curve must have a finite value at each")
    scales = len(WINDOWS if bandwidths is None else bandwidths)
    slope, sd, threshold = np.full((3, len(y), scales, len(x)), np.nan)
    starts = np.full((scales, len(x)), np.nan)
    steps = np.diff(y)

    @cache
    def all_slopes(size: int) -> np.ndarray:
        return np.array([np.correlate(one, step_weights(size)) for one in steps])

    for period in _periods(first, len(x)):
        begin = max(period.start - history, 0)
        gaps, past = np.diff(x[begin : period.stop]), period.start - begin
        cadence = float(np.median(gaps[: past - 1]))
        slots = np.maximum(np.rint(gaps / cadence), 1)
        rounding = 1e-12 * np.abs(y[:, begin : period.start]).max(axis=1) + 1e-30
        rows, correlations, dofs = [], [], []
        for row, size in enumerate(_sizes(bandwidths, cadence, history)):
            weights, known = step_weights(size), past - size + 1 - size // 2
            echoes = np.correlate(weights, weights, "full") / (weights @ weights)
            if (dof := known / (echoes @ echoes)) < LEAST_DOF:  # as for a random walk, which has the fewest
                break
            # Gaps are closed up, and a step across one may be as large as a random walk would make it.
            stretch = np.sqrt(np.correlate(slots, weights**2) / (weights @ weights))
            slopes = all_slopes(size)[:, begin : period.stop - size + 1]
            spread, correlation = _past_noise(slopes[:, :known] / stretch[:known])
            now = slice(past - size + 1, None)
            slope[:, row, period] = slopes[:, now] / cadence
            sd[:, row, period] = np.maximum(spread, rounding)[:, None] * stretch[now] / cadence
            starts[row, period] = sliding_window_view(x, size)[period.start - size + 1 : period.stop - size + 1, 0]
            rows.append(row)
            correlations.append(np.minimum(correlation, echoes[size - 1] if size > 2 else 0))
            dofs.append([dof])
        if rows:
            spacing = np.minimum(gaps[: past - 1], 8 * cadence).mean()
            samples = FALSE_ALARM_SAMPLES if false_alarm is None else false_alarm / spacing
            rate = (CROSSINGS_PER_ALARM if len(rows) > 1 else 1) / (samples * len(rows) * (sharing or len(y)))
            levels = crossing_level(np.array(rate), np.array(correlations), np.array(dofs))
            threshold[:, : len(rows), period] = levels.T[..., None]
    return Watched(x, starts, slope, sd, threshold)
