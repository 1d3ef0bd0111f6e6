"""Does the window after a time differ from the window before it (Olsen et al. 2007, 2008)?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft
from scipy.special import fdtr, ndtri

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.noise import difference_sd
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of
from solarseg_cli.scalespace.thresholds import Multiplicity
from solarseg_cli.scalespace.timeseries import estimators, models, whittle
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps
from solarseg_cli.scalespace.timeseries.whiteness import correlation_score, passes_for_white

STATISTICS = ("mean", "variance", "acf1")
CHANGE = legend_of("increase", "decrease")
JUMP_SDS = 4.0  # a larger difference is a step, and no part of the noise
BAND = 8  # Fourier frequencies
WHITENING_ORDER = 12
ROUNDING = 1e-12  # of a variance from running sums, relative to the series' own


def contrast(name: str, sizes: Sequence[int]) -> w.Statistic:
    """Right window against left: the means over the pooled deviation, the log variances, or Fisher's z of lag 1."""

    def statistic(y: np.ndarray) -> list[np.ndarray]:
        y = y - y.mean(axis=1, keepdims=True)
        count, sums, squares, rows = y.shape[1], w.running(y), w.running(y * y), []
        steps = w.running(np.diff(y) ** 2) if name == "acf1" else sums
        least = ROUNDING * squares[:, -1:] + 1e-300
        for size in sizes:
            sides = []
            for first in (0, size):
                starts, ends, lasts = (
                    w.places(first + shift, count - 2 * size + first + shift, size) for shift in (0, size, size - 1)
                )
                total = sums[:, ends] - sums[:, starts]
                scatter = np.maximum(squares[:, ends] - squares[:, starts] - total**2 / size, least)
                if name == "acf1":  # von Neumann's ratio is 2 (1 - correlation)
                    ratio = np.clip((steps[:, lasts] - steps[:, starts]) / scatter, 1e-12, 4 - 1e-6)
                    sides.append((np.log(4 / ratio - 1) / 2, scatter))
                else:
                    sides.append((total / size if name == "mean" else np.log(scatter), scatter))
            (left, left_scatter), (right, right_scatter) = sides
            pooled = np.sqrt((left_scatter + right_scatter) / (2 * size - 2)) if name == "mean" else 1
            rows.append((right - left) / pooled)
        return rows

    return statistic


def boundaries(x: np.ndarray, size: int) -> np.ndarray:
    """The first x of each right window."""
    return x[w.places(size, len(x) - size, size)]


def _noise_beside_steps(series: Sampled, span: int) -> models.Noise:
    """A step has the spectrum of a random walk, and must not be taken for one."""
    if passes_for_white(series):  # but allow for as much correlation as the test could miss
        phi = (max(correlation_score(series.x, series.y), 0) + 1) / np.sqrt(len(series))
        sd = difference_sd(series.x, series.y)
        return models.Noise("ar1", {"phi": float(phi), "sd": sd}, models.ar1(phi, span)[None])
    steps = np.diff(series.y, prepend=series.y[0])
    jumps = np.abs(steps - np.median(steps)) > JUMP_SDS * np.sqrt(2) * difference_sd(series.x, series.y)
    return whittle.any_noise(replace(series, y=series.y - np.cumsum(steps * jumps)), span)


def sinos(
    x: ArrayLike,
    y: ArrayLike,
    *,
    statistic: str = "mean",
    windows: Sequence[float] | None = None,
    noise: str = "auto",
    reference: Interval | None = None,
    within: Interval | None = None,
    **options: Unpack[w.Testing],
) -> ScaleSpace:
    """Where the mean, the variance or the lag-1 correlation changes by more than stationary noise would.

    ``windows`` are lengths in the units of x. ``noise`` and ``reference`` are as for ``timeseries``.
    """
    checks.one_of("statistic", statistic, STATISTICS)
    checks.one_of("noise", noise, ("auto", "differenced"))
    series, test = without_gaps(x, y, 64, within), w.Test(**options)
    sizes, quiet = w.window_sizes(series, windows, 16, 8, len(series) // 2), series.reference(reference)
    if noise == "auto":
        fit = _noise_beside_steps if statistic == "mean" and reference is None else whittle.any_noise
        model, remarks = fit(quiet, series.span), list[str]()
    else:
        model, remarks = estimators.differenced(quiet, series.span)
    measure, at = contrast(statistic, sizes.tolist()), [boundaries(series.x, size) for size in sizes]
    raw = [row[0] for row in measure(series.y[None])]
    scores, multiplicity = w.scan(raw, w.simulated_null(measure, model.draw, len(series), test), len(series) / sizes)
    z, estimate = (w.spread_out(rows, at, series.x) for rows in (scores, raw))
    info = {**test.info, **model.info, "tested statistic": statistic, "remarks": remarks}
    scale = Axis("length", sizes * series.cadence, log=True)
    return w.window_map(
        "sinos", series, scale, z, w.threshold_of(z, multiplicity, test), CHANGE, info, estimate=estimate
    )


def _whitened(y: np.ndarray) -> np.ndarray:
    """One filter for the whole series changes no ratio of spectra, and stops a steep or peaked one from leaking.

    It is fitted to the quieter stretches, so as not to cancel a passing wave. WHITENING_ORDER samples are lost.
    """
    y = (y - y.mean()) / (np.ptp(y) or 1)
    y = y[1:] - y[:-1] * (y[1:] @ y[:-1]) / (y[:-1] @ y[:-1] + 1e-300)
    size = 128 if len(y) > 500 else 64
    frames = sliding_window_view(y, size)[:: size // 4] * np.hanning(size)
    spectrum = np.quantile(np.abs(fft.rfft(frames)) ** 2, 0.35, axis=0)
    lags = fft.irfft(spectrum + ROUNDING * spectrum.max() + 1e-100)[:WHITENING_ORDER]
    return np.convolve(y, estimators.yule_walker(lags), "valid")


def _strongest_band(y: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At each boundary: the p-value, the log ratio of powers, and the frequency in cycles per sample."""
    bands, frames, powers = (size - 1) // 2 // BAND, sliding_window_view(y, size), []
    for first in (0, size):
        waves = fft.rfft(frames[w.places(first, len(y) - 2 * size + first, size)])[:, 1 : 1 + bands * BAND]
        powers.append((waves.real**2 + waves.imag**2).reshape(len(waves), bands, BAND).sum(axis=-1))
    least = ROUNDING * max(powers[0].max(), powers[1].max()) + 1e-300
    ratios = np.log((powers[1] + least) / (powers[0] + least))
    band = np.abs(ratios).argmax(axis=1)
    ratio = ratios[np.arange(len(band)), band]
    p = np.clip(2 * bands * fdtr(2 * BAND, 2 * BAND, np.exp(-np.abs(ratio))), 1e-300, 1)
    return p, ratio, (band * BAND + (BAND + 1) / 2) / size


def spectral_change(
    x: ArrayLike,
    y: ArrayLike,
    *,
    windows: Sequence[float] | None = None,
    within: Interval | None = None,
    significance: float = 0.05,
    threshold: str | None = None,
) -> ScaleSpace:
    """Where the spectrum changes. ``estimate`` is the log ratio of powers in the band that changes most.

    ``arrays["frequency"]`` is the middle of that band, in cycles per unit of x.
    """
    series, test = without_gaps(x, y, 2 * 64 + WHITENING_ORDER, within), w.Test(significance, threshold or "global")
    flat, times = _whitened(series.y), series.x[WHITENING_ORDER:]
    sizes = w.window_sizes(series, windows, 64, 2 * BAND + 2, len(flat) // 2)
    at = [boundaries(times, size) for size in sizes]
    p, ratios, frequencies = zip(*(_strongest_band(flat, size) for size in sizes), strict=True)
    scores = [-ndtri(row / 2) for row in p]
    z, ratio, frequency = (w.spread_out(rows, at, series.x) for rows in (scores, ratios, frequencies))
    limit = w.threshold_of(z, Multiplicity(np.array([len(own) for own in at])), test)
    info = {"significance": significance, "threshold": test.rule, "noise": "stationary"}
    scale, arrays = Axis("length", sizes * series.cadence, log=True), {"frequency": frequency / series.cadence}
    found = w.window_map(
        "spectral-change", series, scale, z, limit, legend_of("change"), info, estimate=ratio, arrays=arrays
    )

    columns = np.minimum(np.searchsorted(series.x, found.features["position"]), len(series) - 1)
    cells = np.where(found.flagged, z, -1)[:, columns].argmax(axis=0), columns
    more = {"period": 1 / arrays["frequency"][cells].astype(float), "power_ratio": np.exp(ratio[cells].astype(float))}
    return replace(found, features=found.features | more)
