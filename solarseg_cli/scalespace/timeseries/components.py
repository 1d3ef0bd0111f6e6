"""The scale-derivative: splitting a series where smoothing changes it least (Pasanen et al. 2013)."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.credibility import credible
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.penalty import best_posterior, shrinkage
from solarseg_cli.scalespace.result import LEVEL, Axis, ScaleSpace
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps
from solarseg_cli.scalespace.timeseries.windows import BATCH_VALUES, spread_out
from solarseg_cli.threads import spans

PER_DECADE = 10  # penalties at which the norm is taken
ROWS = 41
FINEST = 0.3  # cadences: a spline of this equivalent bandwidth nearly passes through the points
JUDGED_PLACES = 2001


def spline_roughness(count: int, cadence: float) -> np.ndarray:
    """The integral of the squared curvature of the cubic spline through each cosine of the orthonormal DCT."""
    waves = np.pi * np.arange(count) / count
    return (2 * np.sin(waves / 2)) ** 4 * 3 / (2 + np.cos(waves)) / cadence**3


def _derivative(roughness: np.ndarray, penalty: float) -> np.ndarray:
    """The multiplier that gives the change of the smooth with the log of the penalty."""
    kept = shrinkage(roughness, penalty)
    return -penalty * roughness * kept * kept


def _credible_signs(
    series: Sampled, roughness: np.ndarray, passes: np.ndarray, rule: str, credibility: float, draws: int, seed: int
) -> np.ndarray:
    """Of each component of the posterior's draws. The components share the chance of an error."""
    posterior = best_posterior(fft.dct(series.y - series.y.mean(), norm="ortho"), roughness, 0.0, 0.0)
    random, stride = np.random.default_rng(seed), 1 + len(series) // JUDGED_PLACES
    parts = np.empty((len(passes), draws, len(series.x[::stride])), np.float32)
    size = np.ptp(series.y) or 1
    for batch in spans(draws, BATCH_VALUES // len(series)):
        drawn = (posterior.draw(random, batch.stop - batch.start) / size).astype(np.float32)
        for part, one in zip(parts, passes, strict=True):
            part[batch] = fft.idct(drawn * one.astype(np.float32), norm="ortho")[:, ::stride]
    rows = [credible(part, rule, 1 - (1 - credibility) / len(passes)) for part in parts]
    return np.nan_to_num(spread_out(rows, [series.x[::stride]] * len(rows), series.x)).astype(np.int8)


def scale_derivative(
    x: ArrayLike,
    y: ArrayLike,
    *,
    bayes: bool = False,
    interval: Interval | None = None,
    rule: str = "band",
    credibility: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
) -> ScaleSpace:
    """Split a series into components of different time scales. With ``bayes``, say where each is credibly not zero.

    ``estimate`` is the scale-derivative. ``tables["components"]`` holds the components, from the finest, and the mean,
    which add up to y; ``tables["splits"]`` the penalties between them, and ``tables["norms"]`` the curve they minimise.
    """
    checks.share("credibility", credibility)
    series = without_gaps(x, y, 20, interval)
    count, cadence, mean = len(series), series.cadence, series.y.mean()
    coefficients = fft.dct(series.y - mean, norm="ortho") * bool(np.ptp(series.y))
    roughness = spline_roughness(count, cadence)
    widths = np.geomspace(FINEST, count / 2, int(4 * PER_DECADE * np.log10(count / 2 / FINEST)) + 2) * cadence
    penalties = widths**4 / cadence
    norms = np.array([np.linalg.norm(coefficients * _derivative(roughness, one)) for one in penalties])
    minima = 1 + np.flatnonzero((norms[1:-1] < norms[:-2]) & (norms[1:-1] <= norms[2:]))
    smoothers = [np.ones(count), *shrinkage(roughness, penalties[minima]), np.eye(1, count)[0]]
    passes = np.array([finer - coarser for finer, coarser in pairwise(smoothers)])
    parts = fft.idct(coefficients * passes, norm="ortho")

    rows = np.geomspace(widths[0], widths[-1], ROWS)
    estimate = np.array(
        [fft.idct(coefficients * _derivative(roughness, one), norm="ortho") for one in rows**4 / cadence]
    )
    components = {f"component_{number}": part for number, part in enumerate(parts, 1)}
    tables = shown(series.x, series.y) | {
        "components": {"x": series.x, **components, "mean": np.full(count, mean)},
        "splits": {"penalty": penalties[minima], "bandwidth": widths[minima]},
        "norms": {"penalty": penalties, "bandwidth": widths, "norm": norms},
    }
    power = (coefficients * passes) ** 2
    periods = 2 * count * cadence * power.sum(axis=1) / np.maximum(power @ np.arange(count), 1e-300)
    info = series.info | {
        "components": [
            {"sd": float(sd), "period": float(period)} for sd, period in zip(parts.std(axis=1), periods, strict=True)
        ]
    }
    scale, position = Axis("bandwidth", rows, log=True), (Axis("x", series.x),)
    classes = np.zeros(estimate.shape, np.int8)
    found = ScaleSpace(
        "scale-derivative", classes, scale, position, estimate=estimate, legend=LEVEL, info=info, tables=tables
    )
    if not bayes:
        return found
    signs = _credible_signs(series, roughness, passes, rule, credibility, draws, seed) * bool(np.ptp(series.y))
    # Each component's features are its own, and span its range of scales.
    bounds, listed = np.concatenate([widths[:1], widths[minima], widths[-1:]]), []
    for number, row in enumerate(signs):
        own = replace(found, classes=np.array([row, row]), scale=Axis("bandwidth", bounds[number : number + 2]))
        listed.append(find_features(own).features)
    features = {name: np.concatenate([one[name] for one in listed]) for name in listed[0]}
    found = replace(found, classes=signs[np.searchsorted(widths[minima], rows)], features=features)
    return found.noting(noise="white", rule=rule, credibility=credibility, seed=seed)
