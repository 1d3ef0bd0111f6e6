"""The thick-pen transform: the band that a square pen inks as it draws the series (Fryzlewicz and Oh 2011)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy.ndimage import maximum_filter1d, minimum_filter1d
from scipy.special import kolmogi

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import thresholds
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of
from solarseg_cli.scalespace.timeseries import estimators
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.sampling import Interval, without_gaps
from solarseg_cli.threads import spans

THICKNESSES = (1, 2, 4, 8, 16, 32, 64, 128)  # samples, up to a sixteenth of the series


def pen(y: np.ndarray, thickness: int, pen_scale: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """The upper and lower edges along the last axis: the extremes of samples t to t + thickness."""
    whole = slice((thickness + 1) // 2, y.shape[-1] - thickness // 2)
    upper, lower = (extreme(y, thickness + 1)[..., whole] for extreme in (maximum_filter1d, minimum_filter1d))
    return upper + pen_scale * thickness / 2, lower - pen_scale * thickness / 2


def overlap(uppers: np.ndarray, lowers: np.ndarray) -> np.ndarray:
    """Of the pens along the first axis: 1 where they coincide, and negative where they are apart."""
    union = uppers.max(axis=0) - lowers.min(axis=0)
    return np.divide(uppers.min(axis=0) - lowers.max(axis=0), union, out=np.ones_like(union), where=union > 0)


def _shifted_overlaps(upper: np.ndarray, lower: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The mean overlap once each series is turned round by its share of the length; ``shares`` is (draw, series)."""
    count, own = upper.shape[1], np.arange(len(upper))[:, None]
    turned = [sliding_window_view(np.tile(edge.astype(np.float32), 2), count, axis=1) for edge in (upper, lower)]
    shifts, batches = (shares.T * count).astype(int), spans(len(shares), w.BATCH_VALUES // upper.size)
    return np.concatenate([overlap(*(edge[own, shifts[:, part]] for edge in turned)).mean(axis=1) for part in batches])


def _closed(curves: np.ndarray) -> np.ndarray:
    """Standardised, after taking off the line that joins the ends. Else no shift but zero would be free of a jump."""
    reach = max(curves.shape[1] // 100, 2)
    climbs = curves[:, -reach:].mean(axis=1) - curves[:, :reach].mean(axis=1)
    return _standardised(curves - np.outer(climbs, np.linspace(0, 1, curves.shape[1])))


def _standardised(curves: np.ndarray) -> np.ndarray:
    spreads = np.where(np.ptp(curves, axis=1), curves.std(axis=1), 1)
    return (curves - curves.mean(axis=1, keepdims=True)) / spreads[:, None]


def _association(pens: list[tuple[np.ndarray, np.ndarray]], test: w.Test) -> tuple[list[np.ndarray], np.ndarray]:
    """The mean overlap against that of random shifts, at every time of its row; and the threshold."""
    shares = np.random.default_rng(test.seed).random((test.count(pens[0][0].shape[1]) + 1, len(pens[0][0])))
    shares[0] = shares[:, 0] = 0
    means = np.transpose([_shifted_overlaps(*edges, shares) for edges in pens]).astype(float)
    z = (means - means.mean(axis=0)) / (means.std(axis=0) + 1e-6)
    rows = [np.full(upper.shape[1], max(one, 0)) for one, (upper, _) in zip(z[0], pens, strict=True)]
    return rows, np.maximum(thresholds.simulated(z[1:], test.significance, True), 0) + 1e-5


def _cumulative(width: np.ndarray, thickness: int) -> np.ndarray:
    """The centred widths, summed and scaled to a Brownian bridge. It is positive where the later pen is wider."""
    lags = 2 * thickness + int(2 * len(width) ** (1 / 3))
    flat_top = np.minimum(2 - 2 * np.arange(lags) / lags, 1)
    covariances = estimators.sample_autocovariance(width, lags)
    long_run = max(2 * covariances @ flat_top - covariances[0], covariances[0], 1e-20)
    return -np.cumsum(width - width.mean()) / np.sqrt(long_run * len(width))


def thick_pen(
    x: ArrayLike,
    y: ArrayLike,
    *,
    thickness: Sequence[float] | None = None,
    pen_scale: float = 0.0,
    interval: Interval | None = None,
    significance: float = 0.05,
    resamples: int | None = None,
    seed: int = 0,
) -> ScaleSpace:
    """For one series, whether its roughness is steady. For the columns of a 2-D ``y``, whether they move together.

    ``estimate`` is the pen's width, or the pens' overlap. ``arrays`` has the edges, as (series, thickness, time), in
    standard deviations of each series.
    """
    series, test = without_gaps(x, y, 64, interval), w.Test(significance, None, resamples, seed)
    curves = series.y.reshape(len(series), -1).T
    if len(curves) > 1 and not np.ptp(curves, axis=1).all():
        raise BadInputError("a constant series has nothing in common with another")
    curves = _standardised(curves)
    sizes = np.array([size for size in THICKNESSES if size <= len(series) / 16])
    sizes = sizes if thickness is None else w.window_sizes(series, thickness, 1, 1, len(series) // 4)
    pens = [pen(curves, size, pen_scale) for size in sizes]
    widths = [(upper - lower).mean(axis=0) for upper, lower in pens]
    means = {"thickness": sizes * series.cadence, "width": np.array([width.mean() for width in widths])}
    if len(curves) > 1:
        estimates, legend, info = [overlap(*edges) for edges in pens], legend_of("associated"), test.info
        rows, limit = _association([pen(_closed(curves), size, pen_scale) for size in sizes], test)
        means["overlap"] = np.array([row.mean() for row in estimates])
    else:
        estimates, legend = widths, legend_of("widening", "narrowing")
        rows = [_cumulative(width, size) for width, size in zip(widths, sizes, strict=True)]
        limit, info = np.full(len(sizes), kolmogi(significance / len(sizes))), {"significance": significance}

    def plane(values: Sequence[np.ndarray]) -> np.ndarray:
        return w.spread_out(values, [series.x[size // 2 :][: len(series) - size] for size in sizes], series.x)

    edges = {
        name: np.array([plane([one[side][curve] for one in pens]) for curve in range(len(curves))])
        for side, name in enumerate(("upper", "lower"))
    }
    for side, name in enumerate(edges):
        means[name] = np.array([one[side].mean() for one in pens])
    first, scale = replace(series, y=curves[0]), Axis("length", sizes * series.cadence, log=True)
    parts = {"estimate": plane(estimates), "arrays": edges, "tables": shown(first.x, first.y) | {"means": means}}
    return w.window_map("thick-pen", first, scale, plane(rows), limit, legend, info, **parts)
