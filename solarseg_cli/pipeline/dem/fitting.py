"""From a job to its DEM product."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from solarseg_cli.pipeline.dem.job import Job
from solarseg_cli.products.dem import ABOVE_RANGE, EMPTY, GOOD, NO_SIGNAL, NOT_CONVERGED, POOR_FIT, Dem, Source
from solarseg_cli.products.store import Columns
from solarseg_cli.progress import progress
from solarseg_cli.thermal.inference import LOGT, WIDTHS_K, Estimate, Inference, has_converged

MAX_CHI2_PER_BAND = 3  # even the true DEM exceeds this only once in 160 times, with six bands
FLARE_LOGT = 7.0  # only flares hold much plasma above this


def _estimates(job: Job) -> list[Estimate]:
    """One for each label; it is all NaN where there is nothing to fit."""
    response, detected = job.response.matrix(job.bands["band"].tolist(), LOGT), job.detected
    inference = Inference(response, job.settings.prior, job.settings.limits)
    with progress(int(detected.sum()), "segment") as advance:
        found = iter(inference.estimates(job.rates.take(detected), job.settings.seed, advance))
    curves, triple, rates = np.full((3, len(LOGT)), np.nan), np.full(3, np.nan), np.full(len(response), np.nan)
    blank = Estimate(curves, triple, triple, triple, curves[0], rates, np.nan, np.nan, 0)
    return [next(found) if fitted else blank for fitted in detected]


def _flag(job: Job, npix: int, estimate: Estimate, chi2: float) -> str:
    if not estimate.draws:
        return NO_SIGNAL if npix else EMPTY
    hotter = LOGT.round(6) > max(job.settings.limits[1], FLARE_LOGT)
    faults = {
        NOT_CONVERGED: not has_converged(estimate.rhat, estimate.ess),
        POOR_FIT: not chi2 <= MAX_CHI2_PER_BAND * len(estimate.predicted),
        ABOVE_RANGE: estimate.dem[1, hotter] @ WIDTHS_K[hotter] > estimate.em[0],  # even at the foot of its band
    }
    return ", ".join(fault for fault, found in faults.items() if found) or GOOD


def _table(job: Job, estimates: list[Estimate]) -> Columns:
    stacked = {name: np.array([getattr(one, name) for one in estimates]) for name in Estimate._fields}
    columns = {name: job.segmentation.segments[name][: len(estimates)] for name in ("label", "npix")}
    columns["logt"] = np.tile(LOGT.round(6), (len(estimates), 1))
    for name in ("dem", "em", "mean_logt", "peak_logt"):
        columns |= {name + end: stacked[name][:, i] for i, end in enumerate(("", "_low", "_high"))}
    chi2 = (job.rates.residuals(stacked["predicted"]) ** 2).sum(axis=1)
    columns |= {"dem_mean": stacked["dem_mean"], "chi2": chi2} | {key: stacked[key] for key in ("rhat", "ess", "draws")}
    columns["flag"] = np.array(list(map(partial(_flag, job), columns["npix"], estimates, chi2)))
    per_band = {"observed": job.rates.observed, "error": job.rates.errors, "predicted": stacked["predicted"]}
    for quantity, values in per_band.items():
        columns |= {f"{quantity}_{band}": values[:, i] for i, band in enumerate(job.bands["band"])}
    return columns


def fit(job: Job) -> Dem:
    source = job.segmentation
    sky = source.labels, source.grid, source.viewpoint
    return Dem(_table(job, _estimates(job)), job.bands, job.held_years, *sky, Source.of(source), job.provenance())


def faults_of(product: Dem) -> Iterator[str]:
    """A line for each kind of flag. An empty segment is routine under --model, and gets none."""
    flags, labels = product.segments["flag"], product.segments["label"]
    for flag in sorted(set(flags.tolist()) - {GOOD, EMPTY}):
        named = labels[flags == flag].tolist()
        advice = " (em and mean_logt miss most of the plasma; see --logt-range)" * (ABOVE_RANGE in flag)
        yield f"{flag}: segment{'s' * (len(named) > 1)} {', '.join(map(str, named))}{advice}"
