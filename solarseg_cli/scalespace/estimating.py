"""Engine M: a local line under another loss than squares.

The slope and its standard error are the usual ones. The test is a score or likelihood-ratio test, because the
slope over its standard error has far longer tails than a normal law in a window of few points.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from solarseg_cli.jit import kernel, summing_kernel
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.threads import in_parallel

HUBER, POISSON, BINOMIAL, GAMMA = range(4)
REACH = 4.5  # bandwidths
FITS_PER_BANDWIDTH = 10  # wide rows are fitted at fewer places, and interpolated to 0.4 %
MAX_STEPS, TOLERANCE = 50, 1e-6


class Fits(NamedTuple):
    """(bandwidth, location) arrays, NaN where the fit is singular or does not converge."""

    level: np.ndarray
    slope: np.ndarray
    unit_sd: np.ndarray  # of the slope, for noise of unit variance or dispersion
    statistic: np.ndarray  # likewise; of the hypothesis that the slope is zero


@kernel
def _terms(loss: int, y: float, size: float, fitted: float, cutoff: float) -> tuple[float, float, float]:
    """A point's loss, score and curvature. For counts, y is their sum and ``size`` their exposure or trials."""
    if loss == HUBER:
        residual = y - fitted
        score = min(max(residual, -cutoff), cutoff)
        # A little curvature outside the cut-off keeps the step finite where few points lie within it.
        return score * (residual - score / 2), score, 1.0 if score == residual else 0.1 * score / residual
    if loss == GAMMA:
        ratio = y * math.exp(-fitted)
        return ratio + size * fitted, ratio - size, ratio
    odds = math.exp(fitted)
    if loss == POISSON:
        return size * odds - y * fitted, y - size * odds, size * odds
    chance = odds / (1 + odds)
    return size * math.log1p(odds) - y * fitted, y - size * chance, size * chance * (1 - chance)


@summing_kernel
def _minimise(
    loss: int,
    u: np.ndarray,
    weight: np.ndarray,
    y: np.ndarray,
    size: np.ndarray,
    cutoff: float,
    a: float,
    b: float,
    free: bool,
) -> tuple[float, float, float]:
    """Newton's method with halved steps, for a + b u. Unless ``free``, b stays. Gives a, b and the loss."""
    best, da, db = np.inf, 0.0, 0.0
    for _ in range(MAX_STEPS):
        total = g0 = g1 = h0 = h1 = h2 = 0.0
        for i in range(len(u)):
            value, score, curvature = _terms(loss, y[i], size[i], a + da + (b + db) * u[i], cutoff)
            total += weight[i] * value
            g0 += weight[i] * score
            g1 += weight[i] * score * u[i]
            h0 += weight[i] * curvature
            h1 += weight[i] * curvature * u[i]
            h2 += weight[i] * curvature * u[i] * u[i]
        if not total <= best + 1e-13 * abs(best):
            da, db = da / 4, db / 4
            continue
        a, b, best = a + da, b + db, total
        db = (g1 - g0 * h1 / h0) / (h2 - h1 * h1 / h0) if free else 0.0
        da = (g0 - h1 * db) / h0
        gain = da * g0 + db * g1
        # Newton's last step squares the error, except where Huber's loss has its corners.
        if gain < (TOLERANCE**2 * (h0 + abs(total)) if loss == HUBER else TOLERANCE * min(h0, 1.0)):
            return a + da, b + db, total - gain / 2
        if loss != HUBER:  # an exponential overshoots
            damping = max(1.0, (abs(da) + abs(db) * math.sqrt(h2 / h0)) / 2)
            da, db = da / damping, db / damping
    return np.nan, np.nan, np.nan


@summing_kernel
def window(x: np.ndarray, place: float, width: float) -> tuple[Any, Any, np.ndarray, np.ndarray, float, float]:
    """The points within reach, their distances and weights, and the weighted mean and sum of squares of those."""
    first, stop = np.searchsorted(x, place - REACH * width), np.searchsorted(x, place + REACH * width)
    u, weight = np.empty(stop - first), np.empty(stop - first)
    s0 = s1 = s2 = 0.0
    for i in range(stop - first):
        u[i] = (x[first + i] - place) / width
        weight[i] = math.exp(-0.5 * u[i] * u[i])
        s0, s1, s2 = s0 + weight[i], s1 + weight[i] * u[i], s2 + weight[i] * u[i] * u[i]
    spread = s2 - s1 * s1 / s0
    return first, stop, u, weight, s1 / s0, spread if spread > 1e-9 * s2 else np.nan


@summing_kernel
def _smooth_row(
    places: np.ndarray, width: float, x: np.ndarray, y: np.ndarray, size: np.ndarray, loss: int, cutoff: float
) -> np.ndarray:
    fits = np.full((4, len(places)), np.nan)
    a = b = least = last = np.nan
    for cell in range(len(places)):
        first, stop, u, weight, centre, spread = window(x, places[cell], width)
        own, sizes = y[first:stop], size[first:stop]
        events = trials = 0.0
        for i in range(len(u)):
            events, trials = events + weight[i] * own[i], trials + weight[i] * sizes[i]
        mean = events / trials
        if not spread > 0 or (loss != HUBER and mean <= 0) or (loss == BINOMIAL and mean >= 1):
            continue
        start = mean if loss == HUBER else math.log(mean / (1 - mean) if loss == BINOMIAL else mean)
        flat, _, flat_loss = _minimise(loss, u, weight, own, sizes, cutoff, start, 0.0, False)
        if np.isfinite(least):  # the line of the last place is nearly right
            a, b, least = _minimise(loss, u, weight, own, sizes, cutoff, a + b * (places[cell] - last) / width, b, True)
        if not least <= flat_loss:
            a, b, least = _minimise(loss, u, weight, own, sizes, cutoff, flat, 0.0, True)
        last = places[cell]
        centre = 0.0
        for i in range(len(u)):
            centre += weight[i] * sizes[i] * u[i] / trials
        bread = meat = flat_score = 0.0
        for i in range(len(u)):
            lever = weight[i] * (u[i] - centre)
            bread += lever * (u[i] - centre) * sizes[i]
            meat += lever * lever * sizes[i]
            if loss == HUBER:
                flat_score += lever * _terms(loss, own[i], 1.0, flat, cutoff)[1]
        information = mean if loss == POISSON else mean * (1 - mean) if loss == BINOMIAL else 1.0
        root = math.copysign(math.sqrt(2 * max(flat_loss - least, 0.0) * bread / meat), b)
        fits[0, cell], fits[1, cell] = a, b / width
        fits[2, cell] = math.sqrt(meat / information) / bread / width
        fits[3, cell] = flat_score / math.sqrt(meat) if loss == HUBER else root
    return fits


def every_row(
    plan: Plan, fit_row: Callable[[np.ndarray, float], np.ndarray], per_bandwidth: int = FITS_PER_BANDWIDTH
) -> np.ndarray:
    """(..., bandwidth, location). ``fit_row`` takes places and a bandwidth to (..., place)."""

    def row(width: float) -> np.ndarray:
        stride = min(max(int(width / plan.step / per_bandwidth), 1), max(len(plan.grid) // (3 * per_bandwidth), 1))
        places = plan.grid[np.unique(np.append(np.arange(0, len(plan.grid), stride), len(plan.grid) - 1))]
        return np.apply_along_axis(partial(np.interp, plan.grid, places), -1, fit_row(places, float(width)))

    return np.stack(in_parallel(row, plan.bandwidths), axis=-2)


def local_lines(x: np.ndarray, y: np.ndarray, size: np.ndarray, plan: Plan, loss: int, cutoff: float = 0.0) -> Fits:
    """x is increasing. For Huber's loss, y is in units of the noise and ``size`` is 1."""
    x, y, size = (np.array(column, float) for column in (x, y, size))  # one compiled signature
    return Fits(*every_row(plan, lambda places, width: _smooth_row(places, width, x, y, size, loss, float(cutoff))))
