"""Engine M for the check loss, whose exact minimum is a line through two of the points."""

import math

import numpy as np

from solarseg_cli.jit import kernel
from solarseg_cli.scalespace.estimating import MAX_STEPS, Fits, every_row, window
from solarseg_cli.scalespace.grids import Plan

FITS_PER_BANDWIDTH = 4  # these fits are dear; interpolation between them loses under 3 % of the statistic
SPARSITY_POINTS = 200  # our choice: ten points on each side of the 0.1 quantile


@kernel
def _select(values: np.ndarray, weights: np.ndarray, target: float, guess: int) -> int:
    """The point at which the weights, summed in order of value, reach the target."""
    left, count, pivot = np.arange(len(values)), len(values), guess
    while True:
        below = equal = 0.0
        for i in left[:count]:
            below += weights[i] * (values[i] < values[pivot])
            equal += weights[i] * (values[i] == values[pivot])
        if below < target <= below + equal:
            return pivot
        side, kept = -1.0 if target <= below else 1.0, 0
        for i in left[:count]:
            left[kept] = i
            kept += side * (values[i] - values[pivot]) > 0
        if kept == 0:
            return pivot
        target -= (below + equal) * (side > 0)
        count, pivot = kept, left[(kept * 5) // 13]


@kernel
def _best_line(u: np.ndarray, weight: np.ndarray, y: np.ndarray, tau: float, pivot: int) -> tuple[float, float]:
    """Turn the line about one point until it meets the best second, then about that (Wesolowsky 1981)."""
    slopes, levers, slope, other = np.empty(len(u)), np.empty(len(u)), np.nan, pivot
    for _ in range(MAX_STEPS):
        target = 0.0
        for i in range(len(u)):
            distance = u[i] - u[pivot]
            slopes[i] = (y[i] - y[pivot]) / distance if distance else 0.0
            levers[i] = weight[i] * abs(distance)
            target += levers[i] * (tau if distance > 0 else 1 - tau)
        chosen = _select(slopes, levers, target, other)
        if slopes[chosen] == slope:
            break
        slope, other, pivot = slopes[chosen], pivot, chosen
    return y[pivot] - slope * u[pivot], slope


@kernel
def _quantile_row(places: np.ndarray, width: float, x: np.ndarray, y: np.ndarray, tau: float) -> np.ndarray:
    fits = np.full((4, len(places)), np.nan)
    for cell in range(len(places)):
        first, stop, u, weight, centre, spread = window(x, places[cell], width)
        if not spread > 0:
            continue
        own, target = y[first:stop], tau * weight.sum()
        flat = _select(own, weight, target, len(u) // 2)
        below = tied = lever_below = lever_tied = squares = 0.0
        for i in range(len(u)):
            lever = weight[i] * (u[i] - centre)
            squares += lever * lever
            if own[i] < own[flat]:
                below, lever_below = below + weight[i], lever_below + lever
            elif own[i] == own[flat]:
                tied, lever_tied = tied + weight[i], lever_tied + lever
        a, b = _best_line(u, weight, own, tau, flat)
        fits[0, cell], fits[1, cell], fits[2, cell] = a, b / width, math.sqrt(squares) / spread / width
        fits[3, cell] = -(lever_below + lever_tied * (target - below) / tied) / math.sqrt(squares)
    return fits


def quantile_lines(x: np.ndarray, y: np.ndarray, plan: Plan, tau: float) -> Fits:
    """The statistic is the rank score (Gutenbrunner et al. 1993): it asks only which points lie below the quantile."""
    x, y = np.array(x, float), np.array(y, float)
    return every_row(plan, lambda places, width: _quantile_row(places, width, x, y, float(tau)), FITS_PER_BANDWIDTH)


def sparsity(x: np.ndarray, residuals: np.ndarray, tau: float, grid: np.ndarray) -> np.ndarray:
    """One over the density of the residuals at their quantile, from the points nearest each place."""
    count, half = min(max(SPARSITY_POINTS, len(x) // 20), len(x)), min(tau, 1 - tau) / 2
    starts = np.unique(np.linspace(0, len(x) - count, 40).astype(int))
    low, high = np.quantile([residuals[start : start + count] for start in starts], [tau - half, tau + half], axis=1)
    return np.interp(grid, x[starts + count // 2], (high - low) / (2 * half))
