"""What the DEM benchmarks and tests share: a table for the sample disk, simulated segments, and demregpy.

Run as a script, it prints the checks of docs/dem.md.
"""

import os
from pathlib import Path

import numpy as np
from timing import DISK, WORK, heading, row

from solarseg_cli import segment
from solarseg_cli.aia import instrument, noise
from solarseg_cli.aia.response import shipped_response
from solarseg_cli.pipeline.dem.api import dem, dn2dem_arguments
from solarseg_cli.pipeline.dem.settings import DemSettings
from solarseg_cli.thermal.inference import LOGT, Inference, bins_within
from solarseg_cli.thermal.model import Rates
from solarseg_cli.tuning.prior import Prior

# Relative to the start of the mission, on 2014-01-01: version 10 of SolarSoft's table, as aiapy evaluates it.
DISK_SENSITIVITY = {94: 0.9137, 131: 0.7525, 171: 0.8764, 193: 0.8872, 211: 0.8251, 335: 0.4435}
DEFAULTS = DemSettings()


def write_disk_table(path: Path) -> Path:
    """A degradation table that is right on the sample disk's day alone, so that nothing has to be fetched."""
    lines = ["T_START T_STOP VER_NUM WAVE_STR EFF_AREA EFFA_P1 EFFA_P2 EFFA_P3"]
    for band, share in DISK_SENSITIVITY.items():
        spans = ("2010-03-24 2013-12-01", 1), ("2013-12-01 2014-02-01", share), ("2014-02-01 2030-05-01", share)
        lines += [f"{span} 10 {band}_THIN {area} 0 0 0" for span, area in spans]
    path.write_text("\n".join(lines) + "\n")
    return path


def default_inference() -> Inference:
    return Inference(shipped_response().matrix(instrument.BANDS, LOGT), DEFAULTS.prior, DEFAULTS.limits)


def simulate(count: int, rng: np.random.Generator) -> tuple[np.ndarray, Rates]:
    """DEMs of the tuning prior, and their rates as summed over 1,000 to 100,000 synoptic pixels."""
    emission = Prior().draw(rng, count, LOGT)
    floor = np.tile([DEFAULTS.floor_of(band) for band in instrument.BANDS], (count, 1))
    pixels = 10 ** rng.uniform(3, 5, count)
    seconds = np.outer(pixels, [channel.nominal_exposure_s for channel in instrument.CHANNELS.values()])
    expected = emission @ default_inference().response.T * rng.lognormal(0, floor) * seconds
    variances = [noise.variance_of_sum(band, expected[:, i], pixels, 16) for i, band in enumerate(instrument.BANDS)]
    errors = np.sqrt(variances).T
    return emission, Rates(rng.normal(expected, errors) / seconds, errors / seconds, floor)


def coverage(count: int, seed: int) -> dict[str, float]:
    """How often the 90 % intervals hold the truth."""
    emission, rates = simulate(count, np.random.default_rng(seed))
    estimates, inside = default_inference().estimates(rates, seed), bins_within(DEFAULTS.limits)
    total = emission[:, inside].sum(axis=1)
    with np.errstate(invalid="ignore"):  # a DEM with nothing in the range has no mean, and counts as missed
        truths = {"em": total, "mean_logt": emission[:, inside] @ LOGT[inside] / total}
    shares = {"converged": float(np.mean([one.rhat < 1.05 for one in estimates]))}
    for name, truth in truths.items():
        _, low, high = np.transpose([getattr(one, name) for one in estimates])
        shares[name] = float(np.mean((low <= truth) & (truth <= high)))
    return shares


def demregpy_mean_logt(
    arguments: dict, rates: np.ndarray | None = None, errors: np.ndarray | None = None
) -> np.ndarray:
    """By demregpy's defaults, for exported arguments, or for other rates on their grid."""
    os.environ["TQDM_DISABLE"] = "1"  # demregpy has no switch for its progress bar
    from demregpy import dn2dem

    edges = arguments["temps"]
    if rates is not None:
        arguments = arguments | {"dn_in": rates, "edn_in": errors, "dem_norm0": np.ones((len(rates), len(edges) - 1))}
    emission = dn2dem(**arguments)[0] * np.diff(edges)
    return emission @ np.log10(edges[:-1] * edges[1:]) / 2 / emission.sum(axis=-1)


def pixel_rates(counts: np.ndarray, bands: dict, sensitivity: np.ndarray, averaged: float = 1) -> Rates:
    """For (pixel, band) DN, each the mean of ``averaged`` pixels."""
    variances = [
        noise.variance_of_sum(band, counts[:, i].clip(0), 1, bands["binned"][i]) for i, band in enumerate(bands["band"])
    ]
    seconds, floor = bands["exposure"] * sensitivity, [DEFAULTS.floor_of(band) for band in bands["band"]]
    return Rates(counts / seconds, np.sqrt(np.transpose(variances) / averaged) / seconds, np.array(floor))


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    segmentation, table = segment(DISK), write_disk_table(WORK / "degradation.txt")
    heading("floor", "largest residual [sigma]", "mean log T less demregpy's [dex]", "mean log T of segment 1")
    for floor in ("0.1", "0.15", "0.25", "0.1,94=1,131=0.5"):
        product = dem(segmentation, degradation_table=table, floor=floor)
        observed, errors, predicted = map(product.per_band, ("observed", "error", "predicted"))
        means = product.segments["mean_logt"]
        gaps = means - demregpy_mean_logt(dn2dem_arguments(product))
        worst = np.abs((predicted - observed) / errors).max()
        row(floor, f"{worst:.2f}", f"{gaps.min():+.3f} to {gaps.max():+.3f}", f"{means[0]:.2f}")
    shares = coverage(500, seed=0)
    heading(*shares)
    row(*(f"{share:.1%}" for share in shares.values()))


if __name__ == "__main__":
    main()
