"""Credible wavelet power, and its change with time (after Divine and Godtliebsen 2007)."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.credibility import RULES, credible
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.noise import MAD_TO_SD
from solarseg_cli.scalespace.penalty import best_posterior
from solarseg_cli.scalespace.result import SPARSE, Axis, ScaleSpace, legend_of, stack
from solarseg_cli.scalespace.timeseries import models, pyramids, whittle
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps
from solarseg_cli.threads import spans

NOISES = ("auto", "white", "ar1")
SMOOTHED = 4  # coefficients
KNOWN = 1e6  # degrees of freedom that fix a variance
LEGEND = legend_of("high or rising", "falling")


def _power(coefficients: np.ndarray) -> np.ndarray:
    """The squares, averaged over neighbours."""
    squares, count = coefficients**2, coefficients.shape[-1] - SMOOTHED + 1
    return sum((squares[..., k : k + count] for k in range(1, SMOOTHED)), squares[..., :count]) / SMOOTHED


def _noise(series: Sampled, name: str, span: int) -> models.Noise:
    if name == "auto":
        return whittle.any_noise(series, span)
    if name == "ar1":
        return whittle.fit_noise(series, whittle.candidates((name,), span))
    finest = pyramids.pyramid(series.y, 8)[0]
    sd = float(MAD_TO_SD * np.median(np.abs(finest)) or finest.std()) + 1e-12 * np.abs(series.y).max() + 1e-100
    return models.Noise(name, {"sd": sd}, sd**2 * models.white(span)[None])


def _posterior_power(coefficients: np.ndarray, draws: int, random: np.random.Generator) -> np.ndarray:
    """(draw, time), for coefficients with noise of variance 1 and a random walk as their prior."""
    count = len(coefficients)
    roughness = (2 * np.sin(np.pi / 2 * np.arange(count) / count)) ** 2
    posterior = best_posterior(fft.dct(coefficients, norm="ortho"), roughness, KNOWN, KNOWN)
    drawn = (posterior.draw(random, part.stop - part.start) for part in spans(draws, w.BATCH_VALUES // count))
    return np.concatenate([_power(fft.idct(np.clip(one, -1e8, 1e8).astype(np.float32), norm="ortho")) for one in drawn])


def wavelet_power(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str = "auto",
    reference: Interval | None = None,
    within: Interval | None = None,
    significance: float = 0.05,
    rule: str = "band",
    credibility: float = 0.95,
    draws: int = 500,
    seed: int = 0,
) -> ScaleSpace:
    """Two maps by period: where the power is credibly above the background, and where it rises and falls.

    The background is what the noise alone passes anywhere in the map with probability ``significance``. ``estimate``
    is the posterior mean power, and its slope per coefficient, in units of the noise's power at that level.
    """
    checks.one_of("noise", noise, NOISES)
    checks.one_of("rule", rule, RULES)
    checks.share("credibility", credibility)
    series, test = without_gaps(x, y, pyramids.LEAST_SAMPLES, within), w.Test(significance, seed=seed)
    model = _noise(series.reference(reference), noise, series.span)
    levels, random = pyramids.pyramid(series.y), np.random.default_rng([seed, 1])
    maxima, pools = w.simulated_null(
        lambda drawn: [_power(level) for level in pyramids.pyramid(drawn)], model.draw, len(series), test
    )
    variances = np.array([pool.mean() for pool in pools])
    background = thresholds.simulated(maxima / variances, significance, True)

    high, change, means, slopes, at, between = [], [], [], [], [], []
    for number, (level, variance, limit) in enumerate(zip(levels, variances, background, strict=True), 1):
        power = _posterior_power(level / np.sqrt(variance), draws, random)
        high.append((power > limit).mean(axis=0) >= credibility)
        means.append(power.mean(axis=0))
        slope = (power[:, SMOOTHED:] - power[:, :-SMOOTHED]) / SMOOTHED
        change.append(credible(slope, rule, 1 - (1 - credibility) / len(levels)))
        slopes.append(slope.mean(axis=0))
        centres = pyramids.centres(series.x, number, len(level))
        at.append((centres[SMOOTHED - 1 :] + centres[: 1 - SMOOTHED]) / 2)
        between.append((at[-1][SMOOTHED:] + at[-1][:-SMOOTHED]) / 2)

    scale, maps = Axis("period", pyramids.periods(len(levels), series.cadence), log=True), []
    info = {**series.info, **model.info, **test.info, "rule": rule, "credibility": credibility}
    for signs, values, places, legend in (
        (high, means, at, legend_of("wave train")),
        (change, slopes, between, legend_of("growth", "decay")),
    ):
        classes = np.nan_to_num(w.spread_out(signs, places, series.x), nan=SPARSE).astype(np.int8)
        estimate, tables = w.spread_out(values, places, series.x), shown(series.x, series.y)
        one = ScaleSpace(
            "wavelet-power", classes, scale, (Axis("x", series.x),), legend=legend, info=info, tables=tables
        )
        one = find_features(replace(one, estimate=estimate, statistic=estimate))
        one.features["level"] = np.searchsorted(scale.values, one.features["scale_min"]) + 1
        maps.append(replace(one, statistic=None))
    both = replace(stack(maps, Axis("map", np.array(["power", "slope"]))), legend=LEGEND, tables=maps[0].tables)
    table = {"level": np.arange(len(levels)) + 1, "noise_power": variances, "background": background * variances}
    return both.with_table("levels", table)
