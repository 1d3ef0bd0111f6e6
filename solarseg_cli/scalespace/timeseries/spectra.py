"""Credible rises and falls of the log spectrum (after Sørbye et al. 2009)."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.credibility import RULES, band_width, credible
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.penalty import SplineBasis, shrinkage
from solarseg_cli.scalespace.result import Axis, ScaleSpace, signs
from solarseg_cli.scalespace.timeseries.sampling import Interval, merged, without_gaps
from solarseg_cli.scalespace.timeseries.whittle import taper

KNOTS, ROWS = 400, 15
NARROWEST = 2.5  # Fourier frequencies: an effective sample of about 7
STEPS, TOLERANCE = 300, 1e-5  # of the search for the mode; in log power


def periodogram(y: np.ndarray) -> tuple[np.ndarray, float]:
    """Of the detrended, tapered series, without frequency zero and Nyquist's; and the worth of each ordinate."""
    count, window = len(y), taper(len(y))
    ramp = np.arange(count) - (count - 1) / 2
    flat = y - np.polyval(np.polyfit(ramp, y - y.mean(), 1, w=np.sqrt(window)), ramp) - y.mean()
    power = np.abs(fft.rfft(flat * window)[1 : (count + 1) // 2]) ** 2 / (window @ window)
    return power + (1e-12 * np.abs(y).max()) ** 2 + 1e-200, float((window @ window) ** 2 / np.sum(window**4) / count)


class Prior:
    """Splines of the ordinate's number, with a penalty for each row. The information does not depend on the data."""

    def __init__(self, ordinates: int, worth: float) -> None:
        numbers = np.arange(1.0, ordinates + 1)
        self.bins = np.arange(ordinates) * min(KNOTS, ordinates) // ordinates
        knots, counts = merged(self.bins, numbers)[1], np.bincount(self.bins) * worth
        self.basis = SplineBasis(knots, counts)
        self.widths = np.geomspace(max(NARROWEST, ordinates / KNOTS), ordinates / 4, ROWS)
        self.penalties = self.basis.penalties(self.widths)
        self.kept, self.slopes = shrinkage(self.basis.roughness, self.penalties), self.basis.at(knots, 1)
        self.sd = np.sqrt(self.kept @ self.slopes.T**2)

    def errors(self, draws: int, seed: int) -> np.ndarray:
        """The posterior slopes about their mean, in deviations, as (draw, row, knot)."""
        normal = np.random.default_rng(seed).standard_normal((draws, len(self.slopes)), np.float32)
        rows = (self.slopes * np.sqrt(kept) / sd[:, None] for kept, sd in zip(self.kept, self.sd, strict=True))
        return np.stack([normal @ row.T.astype(np.float32) for row in rows], axis=1)

    def modes(self, power: np.ndarray) -> np.ndarray:
        """The (row, coefficient) that maximise the penalised Whittle likelihood, by scoring with halved steps."""
        basis, rough = self.basis, np.outer(self.penalties, self.basis.roughness)

        def cost(coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            logs = coefficients @ basis.values.T
            ratios = power * np.exp(np.minimum(-logs, 300))
            return (logs + ratios) @ basis.counts + (rough * coefficients**2).sum(axis=1) / 2, ratios

        current, lengths = self.kept * basis.coefficients(np.log(power) * basis.counts), np.ones((ROWS, 1))
        current += np.log(np.average(cost(current)[1], 1, basis.counts))[:, None] * basis.coefficients(basis.counts)
        lowest, ratios = cost(current)
        for _ in range(STEPS):
            step = self.kept * (current + basis.coefficients((ratios - 1) * basis.counts)) - current
            if np.abs(lengths * step).max() < TOLERANCE * np.sqrt(basis.counts.sum()):
                break
            tried, new_ratios = cost(current + lengths * step)
            better = (tried < lowest)[:, None]
            current, ratios = np.where(better, current + lengths * step, current), np.where(better, new_ratios, ratios)
            lowest, lengths = np.minimum(tried, lowest), np.where(better, np.minimum(1.5 * lengths, 1), lengths / 2)
        return current


_prior = lru_cache(maxsize=4)(Prior)


@lru_cache(maxsize=16)
def _band(prior: Prior, credibility: float, draws: int, seed: int) -> float:
    return band_width(prior.errors(draws, seed), credibility)


def spectrum(
    x: ArrayLike,
    y: ArrayLike,
    *,
    max_frequency: float | None = None,
    interval: Interval | None = None,
    rule: str = "band",
    credibility: float = 0.95,
    draws: int = 1000,
    seed: int = 0,
) -> ScaleSpace:
    """Where the spectrum credibly rises and falls; a peak is an oscillation. Frequencies are cycles per unit of x.

    ``smooth`` is the log10 of the one-sided power density, and ``estimate`` its slope.
    """
    checks.one_of("rule", rule, RULES)
    checks.share("credibility", credibility)
    series = without_gaps(x, y, 64, interval)
    (power, worth), spacing = periodogram(series.y), 1 / (len(series) * series.cadence)
    if max_frequency is not None:
        if max_frequency < 31 * spacing:
            raise UsageError(f"--max-frequency must be at least {31 * spacing:.3g} for a series of this length")
        power = power[: int(min(max_frequency / spacing, len(power)))]
    prior = _prior(len(power), worth)
    density = merged(prior.bins, power * 2 * series.cadence)[1]
    modes = prior.modes(density)
    z = modes @ prior.slopes.T / prior.sd
    limit = np.full(ROWS, _band(prior, credibility, draws, seed)) if rule == "band" else None
    if limit is None:
        classes = credible(prior.errors(draws, seed) + z.astype(np.float32), rule, credibility)
    else:
        classes = signs(z, limit, np.ones(z.shape, bool))
    frequencies, sd = prior.basis.knots * spacing, prior.sd / (spacing * np.log(10))
    found = ScaleSpace(
        "spectrum",
        classes,
        Axis("bandwidth", prior.widths * spacing, log=True),
        (Axis("frequency", frequencies),),
        smooth=modes @ prior.basis.values.T / np.log(10),
        estimate=z * sd,
        sd=sd,
        statistic=z,
        threshold=limit,
        info=series.info | {"rule": rule, "credibility": credibility, "seed": seed, "smooth_of": "log10 power density"},
        tables={"data": {"x": frequencies, "y": np.log10(density)}},
    )
    found = find_features(found)
    turning = np.isin(found.features["kind"], ("peak", "trough"))
    found.features["period"] = np.where(turning, 1 / found.features["position"], np.nan)
    return found
