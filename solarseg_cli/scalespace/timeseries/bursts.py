"""Wavelet SiZer and SiNos: where the activity within one band of periods changes (Park et al. 2007)."""

from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import running
from solarseg_cli.scalespace.grids import SCALES
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.result import Axis, ScaleSpace, stack
from solarseg_cli.scalespace.timeseries import pyramids
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.changes import CHANGE
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps

RULES = {
    "sizer": ("global", "rowwise", "blocks", "pointwise", "fdr", "hochberg"),
    "sinos": ("simulate-global", "simulate-row", "pointwise", "fdr", "hochberg"),
}
LEAST_WINDOW = 8  # coefficients


def _sizer(series: Sampled, at: np.ndarray, squares: np.ndarray, test: w.Test) -> ScaleSpace:
    """The squares are χ² with one degree of freedom, which is a gamma law of dispersion 2."""
    from solarseg_cli.scalespace.curves.likelihoods import likelihood

    first, last = series.x[[0, -1]]
    locations = min(max(len(series) // 8, 101), 401)
    widths = np.geomspace(2 * (last - first) / (locations - 1), last - first, SCALES)
    return likelihood(
        at,
        squares,
        family="gamma",
        dispersion=2.0,
        grid=(first, last, locations),
        bandwidths=widths,
        significance=test.significance,
        threshold=test.threshold,
    )


def _log_ratios(sizes: tuple[int, ...], squares: np.ndarray) -> list[np.ndarray]:
    """Of the mean square in the right window to that in the left."""
    sums = running(squares)

    def logs(size: int, starts: slice) -> np.ndarray:
        return np.log(w.window_sums(sums, starts, size) + 1e-14 * sums[:, -1:])

    pairs = (w.adjacent(partial(logs, size), squares.shape[1], size) for size in sizes)
    return [right - left for left, right in pairs]


@lru_cache(maxsize=16)
def _null(sizes: tuple[int, ...], length: int, test: w.Test) -> tuple[np.ndarray, list[np.ndarray]]:
    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        return random.standard_normal((count, length)) ** 2

    return w.simulated_null(partial(_log_ratios, sizes), draw, length, test)


def _sinos(series: Sampled, at: np.ndarray, squares: np.ndarray, test: w.Test) -> ScaleSpace:
    """All levels have the same windows in time, which at a coarse level may hold too few coefficients."""
    lengths = w.window_sizes(series, None, 2 * LEAST_WINDOW, 0, 0)
    sizes = lengths // 2 ** round(np.log2(len(series) / len(at)))
    rows = (sizes >= LEAST_WINDOW) & (2 * sizes <= len(squares))
    z, limit = np.full((len(lengths), len(series)), np.nan, np.float32), np.full(len(lengths), np.inf)
    if rows.any():
        used = tuple(sizes[rows].tolist())
        observed = [row[0] for row in _log_ratios(used, squares[None])]
        scores, multiplicity = w.scan(observed, _null(used, len(at), test), len(at) / sizes[rows])
        z[rows] = w.spread_out(scores, [w.boundaries(at, size) for size in sizes[rows]], series.x)
        limit[rows] = w.threshold_of(z[rows], multiplicity, test)
    return w.window_map(
        "wavelet", series, Axis("length", lengths * series.cadence, log=True), z, limit, CHANGE, test.info
    )


def wavelet(
    x: ArrayLike,
    y: ArrayLike,
    *,
    inner: str = "sizer",
    interval: Interval | None = None,
    significance: float = 0.05,
    threshold: str | None = None,
    seed: int = 0,
) -> ScaleSpace:
    """A map of the squared wavelet coefficients of each level. Level j holds periods of 2^j to 2^(j+1) samples."""
    checks.one_of("inner", inner, RULES)
    rule = threshold or RULES[inner][0]
    if rule not in RULES[inner]:
        raise UsageError(f"with --inner {inner}, the threshold must be one of {', '.join(RULES[inner])}")
    series = without_gaps(x, y, pyramids.LEAST_SAMPLES, interval)
    levels, test, maps = pyramids.pyramid(series.y), w.Test(significance, rule, seed=seed), []
    if "global" in rule:
        test = replace(test, significance=significance / len(levels))
    for number, level in enumerate(levels, 1):
        at, squares = pyramids.centres(series.x, number, len(level)), level**2 + (1e-12 * np.abs(series.y).max()) ** 2
        found = (_sizer if inner == "sizer" else _sinos)(series, at, np.maximum(squares, 1e-200), test)
        maps.append(replace(found, method="wavelet", tables=shown(at, squares)))
    periods = pyramids.periods(len(levels), series.cadence)
    found = stack(maps, Axis("level", np.arange(len(levels)) + 1))
    found.features["period"] = periods[found.features["level"] - 1]
    noise = {"noise": "stationary", "noise_parameters": {"wavelet": pyramids.WAVELET}}
    return found.noting(
        **series.info, **noise, significance=significance, inner=inner, smooth_of="power", periods=periods.tolist()
    )
