"""Is the noise independent? The test looks only at periods under about 25 samples, where a smooth signal has no power.

It is the score test of a lag-1 correlation, made safe against changing variance and a few sharp features.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from solarseg_cli.scalespace.noise import MAD_TO_SD
from solarseg_cli.scalespace.timeseries.bumps import about_bumps
from solarseg_cli.scalespace.timeseries.sampling import Sampled, in_order

CORRELATED = 2.6  # standard deviations, which independent noise passes once in 200 times
LEAST_POINTS = 20
TRUSTED_POINTS = 100, 400  # below the first even a random walk may pass, and below the second much else
MOST_POINTS = 1 << 16  # of a longer series, some stretches are enough
STRETCHES = 16
KNOT_POINTS = 30
NOISELESS = 0.14  # the third differences over the second, for a wave of 25 samples
SMOOTH_SAMPLES = 9.0  # the Gaussian that, taken off eight times, halves a wave of 25 samples
EDGE = 0.36  # cycles per width of that Gaussian, at which the filter halves a wave
NARROWEST = 1.0  # samples; the filter narrows towards this while a plain signal reaches into the periods that it passes
STEEPEST_INDEX, CLIFF, LINE = 2.5, 15, 40  # our choices: noise falls no faster, and never stands out so many times
FEATURE_SDS, FEATURE_REACH = 4.0, 2.5  # a larger residual is a feature; the filter rings for so many widths round it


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


def _roughness(x: np.ndarray, y: np.ndarray, order: int) -> float:
    """A high quantile of the divided differences, each scaled so that white noise keeps its deviation."""
    places, values = (sliding_window_view(one, order + 1).T for one in (x, y))
    apart = (places[:, None] - places) / (places[-1] - places[0]) + np.eye(order + 1)[..., None]
    weights = 1 / (np.prod(apart, axis=1) + 1e-100)
    sizes = np.abs((weights * (values - values[0])).sum(axis=0)) / np.linalg.norm(weights, axis=0)
    return float(np.sort(sizes)[int(0.9 * len(sizes))])


def _is_noiseless(x: np.ndarray, y: np.ndarray) -> bool:
    """The differences of noise are alike at every order, and those of a smooth curve shrink."""
    return bool(_roughness(x, y, 3) <= NOISELESS * _roughness(x, y, 2) + 1e-14 * np.abs(y).max())


def _about_a_spline(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A slope in uneven x is a random walk in the order of the points, so the trend is taken off in x."""
    from scipy.interpolate import splev, splrep  # several times as fast as make_lsq_spline

    pieces, y = max(len(x) // KNOT_POINTS, min(len(x) // 12, 5)), y - y.mean()
    knots = x[np.linspace(0, len(x) - 1, pieces + 1).astype(int)[1:-1]]
    return y - splev(x, splrep(x, y, k=5, task=-1, t=knots, full_output=True)[0])


def _featureless(sizes: np.ndarray, reach: int) -> np.ndarray:
    """A very tall feature raises the median too, so while much is being left out, the rest is looked at again."""
    kept = np.ones(len(sizes), bool)
    while kept.any():
        sharp = sizes > FEATURE_SDS * MAD_TO_SD * np.median(sizes[kept])
        near = np.convolve(sharp, np.ones(2 * reach))[reach : reach + len(sizes)] > 0
        before, kept = kept.sum(), kept & ~near
        if kept.sum() > 0.85 * before:
            break
    return kept


def _about_a_line(y: np.ndarray) -> np.ndarray:
    ramp = np.arange(len(y)) - (len(y) - 1) / 2
    return y - y.mean() - ramp * (ramp @ y) / (ramp @ ramp)


def _holds_signal(y: np.ndarray, width: float) -> bool:
    """Whether the periods near the filter's edge hold what no noise would: a cliff in the spectrum, or a line."""
    power, f = np.abs(fft.rfft(_about_a_line(y) * np.hanning(len(y)))) ** 2, fft.rfftfreq(len(y))
    near = np.flatnonzero((f > EDGE / width / 3) & (f < min(3 * EDGE / width, 0.3)))
    tilted = power * np.sin(np.pi * f) ** STEEPEST_INDEX
    if tilted[near].max(initial=0) > CLIFF * tilted[f >= 0.3].mean():
        return True
    sides = sliding_window_view(np.pad(power, 8, "reflect"), 7)
    beside = np.maximum(*(np.median(sides[near + shift], axis=1) for shift in (0, 10)))
    return bool((power[near] > LINE * beside).any())


def _score(y: np.ndarray, width: float) -> float:
    waves = np.pi * np.arange(len(y)) / len(y)
    passed = np.expm1(-0.5 * (waves * width) ** 2) ** 8
    coefficients = passed * fft.dct(_about_a_line(y))
    residuals, slow = fft.idct([coefficients, coefficients * np.exp(-0.5 * waves**2)])

    kept = _featureless(np.abs(slow), round(FEATURE_REACH * width))[:-1]
    left, right = (side[kept] / (np.abs(residuals).max() + 1e-300) for side in (residuals[:-1], residuals[1:]))
    # What the filter alone does to independent noise: its correlation, and the variance of the score.
    power = passed**2 / np.mean(passed**2)
    expected = np.mean(power * np.cos(waves))
    variance = 2 * np.mean((power * (np.cos(waves) - expected)) ** 2)
    terms = left * right - expected * (left**2 + right**2) / 2
    if len(terms) < LEAST_POINTS // 2 or not terms.any():
        return 0.0
    return float(terms.sum() / np.sqrt(variance * np.sum((terms - terms.mean()) ** 2) + 1e-300) * (1 - expected**2))


def _limit(points: int) -> float:
    return float(CORRELATED * np.clip(np.sqrt(points / TRUSTED_POINTS[1]), 0.5, 1))


def correlation_score(x: np.ndarray, y: np.ndarray) -> float:
    """N(0, 1) for a smooth curve with independent noise, and large if neighbours in x are alike."""
    x, y = in_order(*_some_stretches(x, y))
    given, widest = y, min(SMOOTH_SAMPLES, len(y) / 18)
    width = widest
    score = _score(y, width) if len(y) >= LEAST_POINTS else 0.0
    if score < CORRELATED / 2:  # no need to look for an innocent cause
        return score
    if _is_noiseless(x, y):
        return 0.0
    if np.ptp(steps := np.diff(x)) > 1e-3 * steps.mean():
        score = _score(y := _about_a_spline(x, y), width)
    while score >= CORRELATED and width > NARROWEST and _holds_signal(y, width):
        score = _score(y, width := max(width / 1.5, NARROWEST))
    if score >= _limit(len(y)) and (residuals := about_bumps(x, given)) is not None:
        return min(score, _score(residuals, widest))
    return score


def is_correlated(x: np.ndarray, y: np.ndarray) -> bool:
    return correlation_score(x, y) >= CORRELATED


def passes_for_white(series: Sampled) -> bool:
    """For a series that is expected to be correlated, which gets the benefit of the doubt only if it is long."""
    if len(series) < TRUSTED_POINTS[0]:
        return _is_noiseless(series.x, series.y)
    return bool(correlation_score(series.x, series.y) < _limit(len(series)))
