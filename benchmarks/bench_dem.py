"""`segment` and `dem` against per-pixel demregpy, and the sampler against demcmc and emcee."""

import os
import time
import warnings
from functools import cache
from importlib.metadata import version
from unittest import mock

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in the command; the samplers are compared in CPU time
os.environ["TQDM_DISABLE"] = "1"  # before emcee loads tqdm

import astropy.units as u
import emcee
import numpy as np
from demcmc import ContFuncDiscrete, EmissionLine, TempBins, mcmc, predict_dem_emcee
from thermal_checks import default_inference, demregpy_mean_logt, pixel_rates, write_disk_table
from timing import DISK, OUT, WORK, heading, level1_set, once, row, side_by_side, solarseg

import solarseg_cli
from solarseg_cli.aia.response import shipped_response
from solarseg_cli.pipeline.dem.api import dn2dem_arguments
from solarseg_cli.pipeline.dem.job import Plan
from solarseg_cli.thermal.diagnostics import effective_size, split_rhat
from solarseg_cli.thermal.inference import LOGT
from solarseg_cli.thermal.model import Rates
from solarseg_cli.thermal.posterior import evaluated, posterior_of

PIXELS_TIMED = 3000
SEGMENTS_TIMED = (1, 9, 19)  # a coronal hole, the quiet Sun and an active region's core
WALKERS, EMCEE_STEPS, DEMCMC_STEPS = 64, 6000, 800
DEMCMC_EDGES = np.linspace(5.6, 7.2, 17)  # 16 bins: it is slower still on our 51
FLARE = DISK.with_name("flare-2011-02-15")
SEGMENTATION, PRODUCT, TABLE = WORK / "dem-segments.fits", WORK / "dem.fits", WORK / "degradation.txt"


def dem(*arguments: object) -> list[str]:
    return solarseg("dem", *arguments, "--degradation-table", TABLE, "-q")


def against_demregpy() -> None:
    """Wall time on all cores. demregpy is not charged for reading, and fits only the pixels that we label."""
    once(solarseg("segment", DISK, "-o", SEGMENTATION, "--overwrite"))
    once(dem(SEGMENTATION, "-o", PRODUCT, "--overwrite"))
    ours = side_by_side(
        solarseg("segment", DISK, "-o", OUT / "x.fits"), dem(SEGMENTATION, "-o", OUT / "x.fits"), rounds=3
    )
    product, cube = solarseg_cli.read_product(PRODUCT), solarseg_cli.smooth(DISK)
    labelled = np.flatnonzero(product.labels)
    pixels = np.random.default_rng(0).choice(labelled, PIXELS_TIMED, replace=False)
    counts = cube.smoothed.reshape(len(cube.smoothed), -1)[:, pixels].T.astype(float)
    rates, arguments = pixel_rates(counts, cube.bands, product.bands["sensitivity"]), dn2dem_arguments(product)
    demregpy_mean_logt(arguments)  # loads it
    start = time.perf_counter()
    demregpy_mean_logt(arguments, rates.observed, rates.errors)
    theirs = (time.perf_counter() - start) / PIXELS_TIMED * len(labelled)
    heading("1024 x 1024 disk", "`segment`", "`dem`", f"demregpy {version('demregpy')}, scaled", "ratio")
    row(
        f"{len(labelled):,} pixels",
        *(f"{one.seconds:.2f} s" for one in ours),
        f"{theirs:.0f} s",
        f"{theirs / sum(one.seconds for one in ours):.0f}",
    )


def by_demcmc(rates: Rates) -> np.ndarray:
    """(bin, walker, step) ln DEM. A passband is a contribution function like any other."""
    response, bins = shipped_response(), TempBins(10**DEMCMC_EDGES * u.K)
    lines = [
        EmissionLine(ContFuncDiscrete(10**response.logt * u.K, curve * u.cm**5 / u.K), rate, error)
        for curve, rate, error in zip(response.values, rates.observed[0], rates.errors[0], strict=True)
    ]
    # Its start-up stores an array of one value as a number, which numpy 2.4 refuses; it is handed the number.
    original = mcmc._log_prob_single_variation
    mended = mock.patch.object(mcmc, original.__name__, lambda value, *rest: original(value[0], *rest))
    with warnings.catch_warnings(action="ignore"), mended:
        found = predict_dem_emcee(lines, bins, nsteps=DEMCMC_STEPS, nwalkers=2 * len(bins) + 1, progress=False)
    return np.log(found.sampler.get_chain(discard=DEMCMC_STEPS // 2).T)


def by_emcee(rates: Rates) -> np.ndarray:
    """The same on our posterior, with all walkers in one call."""
    inference = default_inference()
    posterior = posterior_of(rates, inference.response, inference.prior.modes(LOGT))
    copies = cache(lambda count: posterior.take(np.zeros(count, int)))
    sampler = emcee.EnsembleSampler(
        WALKERS, posterior.dimensions, lambda x: -evaluated(copies(len(x)), x.T).energy, vectorize=True
    )
    sampler.run_mcmc(np.random.default_rng(0).normal(size=(WALKERS, posterior.dimensions)), EMCEE_STEPS)
    positions = sampler.get_chain(discard=EMCEE_STEPS // 4, thin=10).T
    draws = positions.reshape(len(positions), -1)
    return np.log(evaluated(copies(draws.shape[1]), draws).emission).reshape(len(LOGT), WALKERS, -1)


def samplers() -> None:
    """Each counts by its worst bin, with one estimator, and is charged for its warm-up."""
    rates = Plan.of({"degradation_table": TABLE}).job(SEGMENTATION).rates
    singles = [rates.take(slice(index, index + 1)) for index in SEGMENTS_TIMED]
    results = {}
    default_inference().estimates(singles[0], 0)  # loads the kernels
    for name, groups in {"solarseg, 20 segments": [rates], "solarseg, one at a time": singles}.items():
        start = time.process_time()
        found = [one for group in groups for one in default_inference().estimates(group, 0)]
        results[name] = sum(one.ess for one in found) / (time.process_time() - start), max(one.rhat for one in found)
    for name, sample in {"demcmc, on its own posterior": by_demcmc, "emcee, on ours": by_emcee}.items():
        start = time.process_time()
        draws = [sample(single) for single in singles]
        seconds = time.process_time() - start
        size = sum(effective_size(one).min() for one in draws)
        results[name] = size / seconds, max(split_rhat(one).max() for one in draws)
    heading("Sampler", "effective samples per CPU second", "worst R-hat", "solarseg's ratio")
    for name, (speed, rhat) in results.items():
        row(name, f"{speed:,.0f}", f"{rhat:.2f}", f"{results['solarseg, 20 segments'][0] / speed:,.0f}")


def sizes() -> None:
    many, full, series = WORK / "dem-200.fits", WORK / "dem-full.fits", WORK / "dem-flare"
    once(solarseg("segment", DISK, "-k", 200, "-o", many, "--overwrite"))
    once(solarseg("segment", level1_set(), "-o", full, "--overwrite"))
    once(solarseg("segment", FLARE, "-o", series, "--overwrite"))
    works = {
        "k = 200": dem(many, "-o", OUT / "x.fits"),
        "4096 x 4096": dem(full, "-o", OUT / "x.fits"),
        "ten flare products": dem(series, "-o", OUT, "--corrected"),
        "with `--plot`": dem(SEGMENTATION, "-o", OUT / "x.fits", "--plot"),
        "up to date": dem(SEGMENTATION, "-o", PRODUCT),
    }
    heading("`dem`", "one run")
    for name, command in works.items():
        row(name, f"{once(command).seconds:.2f} s")


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    write_disk_table(TABLE)
    against_demregpy()
    samplers()
    sizes()
