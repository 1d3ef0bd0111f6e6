"""Credible wavelet power, and its change with time (after Divine and Godtliebsen 2007)."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.special import ndtri

from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.credibility import RULES, credible_scores
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.noise import MAD_TO_SD
from solarseg_cli.scalespace.penalty import best_posterior, shrinkage
from solarseg_cli.scalespace.result import SPARSE, Axis, ScaleSpace, legend_of, stack
from solarseg_cli.scalespace.timeseries import models, pyramids, whittle
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps

NOISES = ("auto", "white", "ar1")
SMOOTHED = 4  # coefficients
MEAN = np.full(SMOOTHED, 1 / SMOOTHED)
GROWTH = np.append(-MEAN, MEAN)
LARGEST_SIZE = 1e3  # noise deviations
EXCEEDING = 5  # simulated series above the background: few will do, as a flag must also clear it credibly
VARIANCE_DRAWS = 32  # series, from which a model's variance at each level is taken
KNOWN = 1e9  # degrees of freedom that fix a variance
LEGEND = legend_of("high or rising", "falling")


def _averaged(values: np.ndarray) -> np.ndarray:
    """Over neighbours along the last axis."""
    count = values.shape[-1] - SMOOTHED + 1
    return sum((values[..., k : k + count] for k in range(1, SMOOTHED)), values[..., :count]) / SMOOTHED


def _robust_sd(coefficients: np.ndarray) -> np.ndarray:
    sizes, count = np.sort(np.abs(coefficients)), coefficients.shape[-1]  # several times as fast as numpy's median
    spread = MAD_TO_SD * sizes[..., (count - 1) // 2 : count // 2 + 1].mean(axis=-1, keepdims=True)
    return spread if spread.all() else np.where(spread > 0, spread, coefficients.std(axis=-1, keepdims=True))


def _noise(series: Sampled, name: str, span: int) -> models.Noise:
    if name == "auto":
        return whittle.any_noise(series, span)
    if name == "ar1":
        return whittle.fit_noise(series, whittle.candidates((name,), span))
    sd = float(_robust_sd(pyramids.pyramid(series.y, 8)[0])[0])
    return models.Noise(name, {"sd": sd}, sd**2 * models.white(span)[None])


def _cosines(sizes: np.ndarray) -> np.ndarray:
    """Along the last axis, which is first mirrored out to a length that transforms quickly."""
    extra = fft.next_fast_len(sizes.shape[-1], real=True) - sizes.shape[-1]
    return fft.dct(np.concatenate([sizes, sizes[..., : -extra - 1 : -1]], axis=-1), norm="ortho")


class Envelope:
    """The Gaussian posterior of the sizes of one level's coefficients, whose noise has variance 1.

    Their signs flicker, so the random walk is the prior of their sizes.
    """

    def __init__(self, coefficients: np.ndarray) -> None:
        sizes = np.minimum(np.abs(coefficients), LARGEST_SIZE)
        cosines = _cosines(sizes)
        self.count, self.waves = len(sizes), np.pi * np.arange(len(cosines)) / len(cosines)
        roughness = (2 * np.sin(self.waves / 2)) ** 2
        self.kept = shrinkage(roughness, best_posterior(cosines, roughness, KNOWN, KNOWN).penalty)
        self.mean = self.smooth(sizes)

    def smooth(self, sizes: np.ndarray) -> np.ndarray:
        return fft.idct(_cosines(sizes) * self.kept.astype(sizes.dtype), norm="ortho")[..., : self.count]

    def variance(self, weights: np.ndarray) -> np.ndarray:
        """Of each weighted sum of neighbours. Two sizes covary by their lag, and by that of one's mirror image."""
        lags = fft.irfft(np.append(self.kept, 0))
        count, offsets = self.count - len(weights) + 1, np.arange(1 - len(weights), len(weights))
        mirrored = np.correlate(lags[1:], np.convolve(weights, weights))[: 2 * count : 2]
        return np.correlate(weights, weights, "full") @ lags[offsets] + mirrored

    def score(self, weights: np.ndarray, above: float = 0.0) -> np.ndarray:
        """How many posterior deviations each weighted sum lies above that."""
        return (np.correlate(self.mean, weights) - above) / np.sqrt(self.variance(weights))


def _levels(
    series: Sampled, noise: str, reference: Interval | None, test: w.Test
) -> tuple[list[Envelope], np.ndarray, np.ndarray, dict[str, Any]]:
    """Each level's envelope, its noise deviation, and the size that the envelopes of noise alone rarely pass."""
    levels, rounding = pyramids.pyramid(series.y), 1e-12 * np.abs(series.y).max() + 1e-100
    own = noise == "auto" and reference is None  # each level is its own measure, whatever the spectrum
    if own:
        sds = [_robust_sd(one)[0] for one in levels]
        info = {"noise": "by level", "noise_parameters": {f"sd{j}": float(sd) for j, sd in enumerate(sds, 1)}}
    else:
        model = _noise(series.reference(reference), noise, len(series))
        drawn = model.draw(np.random.default_rng([test.seed, 0, 1]), VARIANCE_DRAWS)
        sds, info = [one.std() for one in pyramids.pyramid(drawn)], model.info
    envelopes = [Envelope(level / (sd + rounding)) for level, sd in zip(levels, sds, strict=True)]

    def white(random: np.random.Generator, count: int) -> np.ndarray:
        return random.standard_normal((count, len(series)), np.float32)

    def statistic(drawn: np.ndarray) -> list[np.ndarray]:
        if own:  # the coefficients of white noise are white noise
            parts = np.split(drawn, np.cumsum([len(level) for level in levels]), axis=1)[:-1]
            scaled = [part / _robust_sd(part) for part in parts]
        else:
            scaled = [part / (sd + rounding) for part, sd in zip(pyramids.pyramid(drawn), sds, strict=True)]
        return [_averaged(envelope.smooth(np.abs(part))) for envelope, part in zip(envelopes, scaled, strict=True)]

    maxima = w.simulated_null(statistic, white if own else model.draw, len(series), test)[0].astype(float)
    middle, spread = maxima.mean(axis=0), maxima.std(axis=0) + 1e-12
    background = middle + spread * thresholds.simulated((maxima - middle) / spread, test.significance, True)
    return envelopes, np.array(sds), background, info


def wavelet_power(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str = "auto",
    reference: Interval | None = None,
    interval: Interval | None = None,
    significance: float = 0.05,
    rule: str = "band",
    credibility: float = 0.95,
    seed: int = 0,
) -> ScaleSpace:
    """Two maps by period: where the power is credibly above the background, and where it rises and falls.

    The background is what the noise alone passes anywhere in the map with probability ``significance``. ``estimate``
    is the posterior mean power, and its slope per coefficient, in units of the noise's power at that level.
    """
    checks.one_of("noise", noise, NOISES)
    checks.one_of("rule", rule, RULES)
    checks.share("credibility", credibility)
    checks.share("significance", significance)
    series = without_gaps(x, y, pyramids.LEAST_SAMPLES, interval)
    test = w.Test(significance, resamples=max(math.ceil(EXCEEDING / significance) - 1, 99), seed=seed)
    levels, sds, background, noted = _levels(series, noise, reference, test)

    high, change, means, slopes, at, between = [], [], [], [], [], []
    for number, (level, limit) in enumerate(zip(levels, background, strict=True), 1):
        high.append(level.score(MEAN, limit) > ndtri(credibility))
        change.append(credible_scores(level.score(GROWTH), rule, 1 - (1 - credibility) / len(levels)))
        means.append(_averaged(level.mean**2 + level.variance(np.ones(1))))
        slopes.append((means[-1][SMOOTHED:] - means[-1][:-SMOOTHED]) / SMOOTHED)
        at.append(_averaged(pyramids.centres(series.x, number, level.count)))
        between.append((at[-1][SMOOTHED:] + at[-1][:-SMOOTHED]) / 2)

    scale, maps = Axis("period", pyramids.periods(len(levels), series.cadence), log=True), []
    info, tables = (
        {**series.info, **noted, **test.info, "rule": rule, "credibility": credibility},
        shown(series.x, series.y),
    )
    for signs, values, places, legend in (
        (high, means, at, legend_of("wave train")),
        (change, slopes, between, legend_of("growth", "decay")),
    ):
        classes = np.nan_to_num(w.spread_out(signs, places, series.x), nan=SPARSE).astype(np.int8)
        estimate = w.spread_out(values, places, series.x)
        one = ScaleSpace("wavelet-power", classes, scale, (Axis("x", series.x),), legend=legend, info=info)
        one = find_features(replace(one, estimate=estimate, statistic=estimate))
        one.features["level"] = np.searchsorted(scale.values, one.features["scale_min"]) + 1
        maps.append(replace(one, statistic=None))
    tables["levels"] = {"level": np.arange(len(levels)) + 1, "noise_sd": sds, "background": background**2}
    return replace(stack(maps, Axis("map", np.array(["power", "slope"]))), legend=LEGEND, tables=tables)
