"""Does the window after a time differ from the window before it (Olsen et al. 2007, 2008)?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft
from scipy.special import fdtr, ndtri

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import running
from solarseg_cli.scalespace.noise import difference_sd
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of
from solarseg_cli.scalespace.thresholds import Multiplicity
from solarseg_cli.scalespace.timeseries import estimators, models, whittle
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.cycles import Cycle, find_cycle
from solarseg_cli.scalespace.timeseries.rednoise import beside_steps
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps
from solarseg_cli.scalespace.timeseries.whiteness import correlation_score, passes_for_white

STATISTICS = ("mean", "variance", "acf1")
CHANGE = legend_of("increase", "decrease")
BAND = 8  # Fourier frequencies
WHITENING_ORDER = 12
ROUNDING = 1e-12  # of a variance from running sums, relative to the series' own


def contrast(name: str, sizes: Sequence[int]) -> w.Statistic:
    """Right window against left: the means over the pooled deviation, the log variances, or Fisher's z of lag 1."""

    def statistic(y: np.ndarray) -> list[np.ndarray]:
        y = y - y.mean(axis=1, keepdims=True)
        sums, squares = running(y), running(y * y)
        steps = running(np.diff(y, append=0) ** 2) if name == "acf1" else sums
        least = ROUNDING * squares[:, -1:] + 1e-300

        def measure(size: int, starts: slice) -> np.ndarray:
            total = w.window_sums(sums, starts, size)
            scatter = np.maximum(w.window_sums(squares, starts, size) - total * total / size, least)
            if name == "acf1":  # von Neumann's ratio is 2 (1 - correlation)
                ratio = np.clip(w.window_sums(steps, starts, size - 1) / scatter, 1e-12, 4 - 1e-6)
                return np.log(4 / ratio - 1) / 2
            return np.array([total, scatter]) if name == "mean" else np.log(scatter)

        rows = []
        for size in sizes:
            left, right = w.adjacent(partial(measure, size), y.shape[1], size)
            if name == "mean":
                rows.append((right[0] - left[0]) / np.sqrt((left[1] + right[1]) * (size**2 / (2 * size - 2))))
            else:
                rows.append(right - left)
        return rows

    return statistic


def _noise_of_means(series: Sampled) -> models.Noise:
    if passes_for_white(series):  # but allow for as much correlation as the test could miss
        phi = (max(correlation_score(series.x, series.y), 0) + 1) / np.sqrt(len(series))
        sd = difference_sd(series.x, series.y)
        return models.Noise("ar1", {"phi": float(phi), "sd": sd}, models.ar1(phi, series.span)[None])
    return beside_steps(series)


def sinos(
    x: ArrayLike,
    y: ArrayLike,
    *,
    statistic: str = "mean",
    windows: Sequence[float] | None = None,
    noise: str = "auto",
    reference: Interval | None = None,
    interval: Interval | None = None,
    **options: Unpack[w.Testing],
) -> ScaleSpace:
    """Where the mean, the variance or the lag-1 correlation changes by more than stationary noise would.

    ``windows`` are lengths in the units of x. ``noise`` and ``reference`` are as for ``timeseries``.
    """
    checks.one_of("statistic", statistic, STATISTICS)
    checks.one_of("noise", noise, ("auto", "differenced"))
    series, test = without_gaps(x, y, 64, interval), w.Test(**options)
    cycle = find_cycle(series.x, series.y).unless_abrupt() if (statistic, noise) == ("mean", "auto") else Cycle()
    series = replace(series, y=cycle.taken_from(series.x, series.y))
    sizes, quiet = w.window_sizes(series, windows, 16, 8, len(series) // 2), series.reference(reference)
    if noise == "differenced":
        model, remarks = estimators.differenced(quiet, series.span)
    elif statistic == "mean" and reference is None:
        model, remarks = _noise_of_means(series), []
    else:
        model, remarks = whittle.any_noise(quiet, series.span), []
    measure, at = contrast(statistic, sizes.tolist()), [w.boundaries(series.x, size) for size in sizes]
    raw = [row[0] for row in measure(series.y[None])]
    scores, multiplicity = w.scan(raw, w.simulated_null(measure, model.draw, len(series), test), len(series) / sizes)
    z, estimate = (w.spread_out(rows, at, series.x) for rows in (scores, raw))
    info = {**test.info, **model.info, **cycle.info(removed=True), "tested statistic": statistic, "remarks": remarks}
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
    bands = (size - 1) // 2 // BAND

    def powers(starts: slice) -> np.ndarray:
        waves = fft.rfft(sliding_window_view(y, size)[starts])[:, 1 : 1 + bands * BAND]
        return (waves.real**2 + waves.imag**2).reshape(len(waves), bands, BAND).sum(axis=-1).T

    before, after = w.adjacent(powers, len(y), size)
    least = ROUNDING * max(before.max(), after.max()) + 1e-300
    ratios = np.log((after + least) / (before + least))
    band = np.abs(ratios).argmax(axis=0)
    ratio = ratios[band, np.arange(len(band))]
    p = np.clip(2 * bands * fdtr(2 * BAND, 2 * BAND, np.exp(-np.abs(ratio))), 1e-300, 1)
    return p, ratio, (band * BAND + (BAND + 1) / 2) / size


def spectral_change(
    x: ArrayLike,
    y: ArrayLike,
    *,
    windows: Sequence[float] | None = None,
    interval: Interval | None = None,
    significance: float = 0.05,
    threshold: str | None = None,
) -> ScaleSpace:
    """Where the spectrum changes. ``estimate`` is the log ratio of powers in the band that changes most.

    ``arrays["frequency"]`` is the middle of that band, in cycles per unit of x.
    """
    series, test = without_gaps(x, y, 2 * 64 + WHITENING_ORDER, interval), w.Test(significance, threshold or "global")
    flat, times = _whitened(series.y), series.x[WHITENING_ORDER:]
    sizes = w.window_sizes(series, windows, 64, 2 * BAND + 2, len(flat) // 2)
    at = [w.boundaries(times, size) for size in sizes]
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
