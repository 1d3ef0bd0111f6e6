"""Multiresolution anomaly detection: stretches too high or low for fractional Gaussian noise (Zhang et al. 2014)."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.binning import running
from solarseg_cli.scalespace.result import LEVEL, Axis, ScaleSpace
from solarseg_cli.scalespace.timeseries import models
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.pyramids import hurst_exponent, mean_square
from solarseg_cli.scalespace.timeseries.sampling import Interval, without_gaps

RULES = ("simulate-global", "simulate-row", "pointwise")
HURST_LIMITS = (0.05, 0.99)


def mrad(
    x: ArrayLike,
    y: ArrayLike,
    *,
    hurst: float | None = None,
    mean: float | None = None,
    sd: float | None = None,
    windows: Sequence[float] | None = None,
    blocks: bool = False,
    reference: Interval | None = None,
    interval: Interval | None = None,
    **options: Unpack[w.Testing],
) -> ScaleSpace:
    """Where sums over sliding windows, or ``blocks``, are too far from the mean. ``arrays["pvalue"]`` is their map.

    What is not given of ``hurst``, ``mean`` and ``sd`` is estimated, on ``reference`` if there is one, and is estimated
    again in each simulation. The threshold ``pointwise`` holds the level at each time, over all the windows.
    """
    series, test = without_gaps(x, y, 64, interval), w.Test(**options)
    checks.one_of("threshold", test.rule, RULES)
    if hurst is not None:
        checks.share("hurst", hurst)
    if sd is not None and not sd > 0:
        raise UsageError(f"sd must be positive, not {sd:g}")
    count, sizes = len(series), w.window_sizes(series, windows, 1, 1, len(series))
    quiet = slice(None) if reference is None else series.rows_in(reference, "reference", 64)
    starts = [slice(0, count - size + 1, size) if blocks else w.places(0, count - size, size) for size in sizes]

    def parameters(values: np.ndarray) -> list[np.ndarray]:
        own, ones = values[:, quiet], np.ones(len(values))
        level = own.mean(axis=1) if mean is None else mean * ones
        spread = np.sqrt(mean_square(own - level[:, None])) if sd is None else sd * ones
        memory = np.clip(hurst_exponent(own), *HURST_LIMITS) if hurst is None else hurst * ones
        return [one[:, None] for one in (level, spread + 1e-12 * np.abs(level) + 1e-100, memory)]

    def statistic(values: np.ndarray) -> list[np.ndarray]:
        level, spread, memory = parameters(values)
        sums = running(values - level)
        rows = [w.window_sums(sums, at, size) for size, at in zip(sizes, starts, strict=True)]
        for size, row in zip(sizes, rows, strict=True):
            row *= size**-memory / spread
        return rows

    level, spread, memory = (float(one[0, 0]) for one in parameters(series.y[None]))
    noise = models.Noise("fgn", {"hurst": memory, "mean": level, "sd": spread}, models.fgn(memory, count)[None])
    middles = [(series.x[at] + series.x[size - 1 :][at]) / 2 for size, at in zip(sizes, starts, strict=True)]
    z = w.spread_out([row[0] for row in statistic(series.y[None])], middles, series.x)
    if test.rule == "pointwise":
        limit = np.full(len(sizes), ndtri((1 - test.significance) ** (1 / (2 * len(sizes)))))
    else:
        null = w.simulated_null(statistic, lambda *how: level + spread * noise.draw(*how), count, test)
        limit = thresholds.simulated(null[0], test.significance, test.rule == "simulate-global")
    remark = "the series wanders more than any fractional Gaussian noise, so little can be found; try `timeseries`"
    info = {**test.info, **noise.info, "remarks": [remark] * (hurst is None and memory == HURST_LIMITS[1])}
    scale = Axis("length", sizes * series.cadence, log=True)
    return w.window_map("mrad", series, scale, z, limit, LEVEL, info, arrays={"pvalue": 2 * ndtr(-np.abs(z))})
