"""Engine M for the check loss, whose exact minimum is a line through two of the points."""

import math

import numpy as np

from solarseg_cli.jit import summing_kernel
from solarseg_cli.scalespace.estimating import MAX_STEPS, Fits, every_row, window
from solarseg_cli.scalespace.grids import Plan

FITS_PER_BANDWIDTH = 4  # these fits are dear; interpolation between them loses under 3 % of the statistic
NUDGE = 1e-7  # of the usual gap between values
SPARSITY_POINTS = 200  # our choice: ten points on each side of the 0.1 quantile


@summing_kernel
def _select(values: np.ndarray, weights: np.ndarray, target: float, guess: float, work: np.ndarray) -> float:
    """The value at which the weights, summed in order of value, reach the target. ``work`` holds those still left."""
    count, pivot = len(values), guess
    while True:
        below = equal = 0.0
        for i in range(count):
            below += weights[i] * (values[i] < pivot)
            equal += weights[i] * (values[i] == pivot)
        if below < target <= below + equal:
            return pivot
        side, kept = -1.0 if target <= below else 1.0, np.uint64(0)
        for i in range(count):
            value = values[i]
            work[0, kept], work[1, kept] = value, weights[i]
            kept += np.uint64(side * (value - pivot) > 0)
        if kept == 0:
            return pivot
        target -= (below + equal) * (side > 0)
        values, weights, count = work[0], work[1], int(kept)
        pivot = values[(count * 5) // 13]


@summing_kernel
def _best_line(
    u: np.ndarray, weight: np.ndarray, y: np.ndarray, tau: float, pivot: int, guess: float, work: np.ndarray
) -> tuple[int, float]:
    """Turn the line about one point until it meets the best second, then about that (Wesolowsky 1981).

    Gives a point of the line, and its slope.
    """
    slopes, levers, slope = work[2, : len(u)], work[3, : len(u)], np.nan
    for _ in range(MAX_STEPS):
        target, place, height = 0.0, u[pivot], y[pivot]
        for i in range(len(u)):
            distance = u[i] - place
            slopes[i] = (y[i] - height) / distance if distance else np.inf
            levers[i] = weight[i] * abs(distance)
            target += levers[i] * (tau if distance > 0 else 1 - tau)
        guess = _select(slopes, levers, target, guess, work)
        if guess == slope or not np.isfinite(guess):
            break
        slope, pivot = guess, _first(slopes, guess)
    return pivot, slope


@summing_kernel
def _first(values: np.ndarray, value: float) -> int:
    at = 0
    while at < len(values) - 1 and values[at] != value:
        at += 1
    return at


@summing_kernel
def _quantile_row(
    places: np.ndarray, width: float, x: np.ndarray, y: np.ndarray, untied: np.ndarray, taus: np.ndarray
) -> np.ndarray:
    """Each fit starts from that of the place before."""
    fits, work = np.full((4, len(taus), len(places)), np.nan), np.empty((4, len(x)))
    flats, slopes, points = np.full(len(taus), y[0]), np.zeros(len(taus)), np.full(len(taus), -1)
    for cell in range(len(places)):
        first, stop, u, weight, centre, spread = window(x, places[cell], width)
        if not spread > 0:
            continue
        own, apart, total = y[first:stop], untied[first:stop], weight.sum()
        for k, tau in enumerate(taus):
            flats[k] = flat = _select(own, weight, tau * total, flats[k], work)
            below = tied = lever_below = lever_tied = squares = 0.0
            for i in range(len(u)):
                lever = weight[i] * (u[i] - centre)
                squares += lever * lever
                below, lever_below = below + weight[i] * (own[i] < flat), lever_below + lever * (own[i] < flat)
                tied, lever_tied = tied + weight[i] * (own[i] == flat), lever_tied + lever * (own[i] == flat)
            start = points[k] - first if first <= points[k] < stop else _first(own, flat)
            pivot, slope = _best_line(u, weight, apart, tau, start, slopes[k] if np.isfinite(slopes[k]) else 0.0, work)
            points[k], slopes[k] = first + pivot, slope
            fits[0, k, cell], fits[1, k, cell] = own[pivot] - slope * u[pivot], slope / width
            fits[2, k, cell] = math.sqrt(squares) / spread / width
            fits[3, k, cell] = -(lever_below + lever_tied * (tau * total - below) / tied) / math.sqrt(squares)
    return fits


def quantile_lines(x: np.ndarray, y: np.ndarray, plan: Plan, taus: np.ndarray) -> list[Fits]:
    """The statistic is the rank score (Gutenbrunner et al. 1993): it asks only which points lie below the quantile."""
    x, y = np.array(x, float), np.array(y, float)
    # On a line through three or more points, as of counts, the turning can stop short of the minimum.
    gap = np.median(np.diff(np.unique(y), prepend=y.min()))
    untied = y - np.median(y) + NUDGE * gap * np.random.default_rng(0).random(len(y))
    fits = every_row(plan, lambda places, width: _quantile_row(places, width, x, y, untied, taus), FITS_PER_BANDWIDTH)
    return [Fits(*fits[:, k]) for k in range(len(taus))]


def sparsity(x: np.ndarray, residuals: np.ndarray, tau: float, grid: np.ndarray) -> np.ndarray:
    """One over the density of the residuals at their quantile, from the points nearest each place."""
    count, half = min(max(SPARSITY_POINTS, len(x) // 20), len(x)), min(tau, 1 - tau) / 2
    starts = np.unique(np.linspace(0, len(x) - count, 40).astype(int))
    low, high = np.quantile([residuals[start : start + count] for start in starts], [tau - half, tau + half], axis=1)
    return np.interp(grid, x[starts + count // 2], (high - low) / (2 * half))
