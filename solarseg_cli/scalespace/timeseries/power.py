"""Credible wavelet power, and its change with time (after Divine and Godtliebsen 2007)."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.credibility import RULES, credible
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.noise import MAD_TO_SD
from solarseg_cli.scalespace.penalty import Posterior, best_posterior, shrinkage
from solarseg_cli.scalespace.result import SPARSE, Axis, ScaleSpace, legend_of, stack
from solarseg_cli.scalespace.timeseries import models, pyramids, whittle
from solarseg_cli.scalespace.timeseries import windows as w
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, without_gaps
from solarseg_cli.threads import spans

NOISES = ("auto", "white", "ar1")
SMOOTHED = 4  # coefficients
VARIANCE_DRAWS = 32  # series, from which a model's variance at each level is taken
KNOWN = 1e9  # degrees of freedom that fix a variance
LEGEND = legend_of("high or rising", "falling")


def _power(coefficients: np.ndarray) -> np.ndarray:
    """The squares, averaged over neighbours."""
    squares, count = coefficients**2, coefficients.shape[-1] - SMOOTHED + 1
    return sum((squares[..., k : k + count] for k in range(1, SMOOTHED)), squares[..., :count]) / SMOOTHED


def _robust_sd(coefficients: np.ndarray) -> np.ndarray:
    spread = MAD_TO_SD * np.median(np.abs(coefficients), axis=-1, keepdims=True)
    return np.where(spread > 0, spread, coefficients.std(axis=-1, keepdims=True))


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


def _envelope(coefficients: np.ndarray) -> Posterior:
    """Of coefficients whose noise has variance 1. Their signs flicker, so the random walk is their sizes' prior."""
    cosines = _cosines(np.minimum(np.abs(coefficients), 1e3))
    roughness = (2 * np.sin(np.pi / 2 * np.arange(len(cosines)) / len(cosines))) ** 2
    return best_posterior(cosines, roughness, KNOWN, KNOWN)


def _drawn_power(posterior: Posterior, count: int, draws: int, random: np.random.Generator) -> np.ndarray:
    batches = spans(draws, w.BATCH_VALUES // count)
    drawn = (posterior.draw(random, part.stop - part.start).astype(np.float32) for part in batches)
    return np.concatenate([_power(fft.idct(one, norm="ortho")[:, :count]) for one in drawn])


def _levels(
    series: Sampled, noise: str, reference: Interval | None, test: w.Test
) -> tuple[list[Posterior], np.ndarray, np.ndarray, dict[str, Any]]:
    """Each level's envelope, its noise deviation, and the power that the envelope of noise alone rarely passes."""
    levels, rounding = pyramids.pyramid(series.y), 1e-12 * np.abs(series.y).max() + 1e-100
    own = noise == "auto" and reference is None  # each level is its own measure, whatever the spectrum
    if own:
        model, sds = models.Noise("", {}, models.white(len(series))[None]), [_robust_sd(one)[0] for one in levels]
        info = {"noise": "by level", "noise_parameters": {f"sd{j}": float(sd) for j, sd in enumerate(sds, 1)}}
    else:
        model = _noise(series.reference(reference), noise, len(series))
        drawn = model.draw(np.random.default_rng([test.seed, 2]), VARIANCE_DRAWS)
        sds, info = [one.std() for one in pyramids.pyramid(drawn)], model.info
    envelopes = [_envelope(level / (sd + rounding)) for level, sd in zip(levels, sds, strict=True)]

    def statistic(drawn: np.ndarray) -> list[np.ndarray]:
        rows = []
        for level, sd, envelope in zip(pyramids.pyramid(drawn), sds, envelopes, strict=True):
            cosines = _cosines(np.abs(level) / (_robust_sd(level) if own else sd + rounding))
            smooth = fft.idct(cosines * shrinkage(envelope.roughness, envelope.penalty), norm="ortho")
            rows.append(_power(smooth[:, : level.shape[1]]))
        return rows

    each = replace(test, significance=test.significance / len(levels))
    maxima = w.simulated_null(statistic, model.draw, len(series), each)[0]
    return envelopes, np.array(sds), thresholds.simulated(maxima, each.significance, False), info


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
    levels, sds, background, noted = _levels(series, noise, reference, test)
    random, counts = np.random.default_rng([seed, 1]), [len(level) for level in pyramids.pyramid(series.y)]

    high, change, means, slopes, at, between = [], [], [], [], [], []
    for number, (level, limit) in enumerate(zip(levels, background, strict=True), 1):
        power = _drawn_power(level, counts[number - 1], draws, random)
        high.append((power > limit).mean(axis=0) >= credibility)
        means.append(power.mean(axis=0))
        # The amplitude rises where the power does, and is more nearly Gaussian, as the band assumes.
        growth = np.sqrt(power[:, SMOOTHED:]) - np.sqrt(power[:, :-SMOOTHED])
        change.append(credible(growth, rule, 1 - (1 - credibility) / len(levels)))
        slopes.append((means[-1][SMOOTHED:] - means[-1][:-SMOOTHED]) / SMOOTHED)
        centres = pyramids.centres(series.x, number, counts[number - 1])
        at.append((centres[SMOOTHED - 1 :] + centres[: 1 - SMOOTHED]) / 2)
        between.append((at[-1][SMOOTHED:] + at[-1][:-SMOOTHED]) / 2)

    scale, maps = Axis("period", pyramids.periods(len(levels), series.cadence), log=True), []
    info = {**series.info, **noted, **test.info, "rule": rule, "credibility": credibility}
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
    table = {"level": np.arange(len(levels)) + 1, "noise_sd": sds, "background": background}
    return both.with_table("levels", table)
