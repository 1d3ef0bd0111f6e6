"""Is the noise independent? The test looks only at periods under about 25 samples, where a smooth signal has no power.

It is the score test of a lag-1 correlation, made safe against changing variance and a few sharp features.
"""

import numpy as np
from scipy import fft

from solarseg_cli.scalespace.noise import MAD_TO_SD
from solarseg_cli.scalespace.timeseries.sampling import Sampled, in_order

CORRELATED = 2.6  # standard deviations, which independent noise passes once in 200 times
LEAST_POINTS = 20
TRUSTED_POINTS = 100, 400  # below the first even a random walk may pass, and below the second much else
MOST_POINTS = 1 << 16  # of a longer series, some stretches are enough
STRETCHES = 16
SMOOTH_SAMPLES = 9.0  # the Gaussian that, taken off eight times, halves a wave of 25 samples
FEATURE_SDS, FEATURE_REACH = 4.0, 8  # a residual this large is a feature, and so many samples round it are left out


def _some_stretches(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In linear time, even if x is not in order."""
    if len(x) <= MOST_POINTS:
        return x, y
    middles = (np.arange(STRETCHES) + 0.5) / STRETCHES
    shares = middles[:, None] + np.array([-0.5, 0.5]) * MOST_POINTS / len(x) / STRETCHES
    sample = x[np.random.default_rng(0).integers(len(x), size=MOST_POINTS)] if len(x) > 1 << 20 else x
    chosen = np.zeros(len(x), bool)
    for low, high in np.quantile(sample, shares):
        chosen |= (x >= low) & (x <= high)
    return x[chosen], y[chosen]


def _is_noiseless(y: np.ndarray) -> bool:
    """The differences of noise grow with their order, and those of a smooth curve shrink."""
    second, third = (np.sort(np.abs(np.diff(y, order)))[int(0.9 * (len(y) - 3))] for order in (2, 3))
    return bool(third <= 0.25 * second + 1e-14 * np.abs(y).max())


def correlation_score(x: np.ndarray, y: np.ndarray) -> float:
    """N(0, 1) for a smooth curve with independent noise, and large if neighbours in x are alike."""
    _, y = in_order(*_some_stretches(x, y))
    if len(y) < LEAST_POINTS or _is_noiseless(y):
        return 0.0
    count = len(y)
    waves, ramp = np.pi * np.arange(count) / count, np.arange(count) - (count - 1) / 2
    passed = np.expm1(-0.5 * (waves * min(SMOOTH_SAMPLES, count / 18)) ** 2) ** 8
    coefficients = passed * fft.dct(y - y.mean() - ramp * (ramp @ y) / (ramp @ ramp))
    residuals, slow = fft.idct([coefficients, coefficients * np.exp(-0.5 * waves**2)])

    sharp = np.abs(slow) > FEATURE_SDS * MAD_TO_SD * np.median(np.abs(slow))
    kept = np.convolve(sharp, np.ones(2 * FEATURE_REACH), "full")[FEATURE_REACH : FEATURE_REACH + count - 1] == 0
    left, right = (side[kept] / np.abs(residuals).max() for side in (residuals[:-1], residuals[1:]))
    # What the filter alone does to independent noise: its correlation, and the variance of the score.
    power = passed**2 / np.mean(passed**2)
    expected = np.mean(power * np.cos(waves))
    variance = 2 * np.mean((power * (np.cos(waves) - expected)) ** 2)
    terms = left * right - expected * (left**2 + right**2) / 2
    if len(terms) < LEAST_POINTS // 2 or not terms.any():
        return 0.0
    return float(terms.sum() / np.sqrt(variance * np.sum((terms - terms.mean()) ** 2) + 1e-300) * (1 - expected**2))


def passes_for_white(series: Sampled) -> bool:
    """For a series that is expected to be correlated, which gets the benefit of the doubt only if it is long."""
    limit = CORRELATED * min(np.sqrt(len(series) / TRUSTED_POINTS[1]), 1)
    if len(series) < TRUSTED_POINTS[0]:
        return _is_noiseless(series.y)
    return bool(correlation_score(series.x, series.y) < limit)
