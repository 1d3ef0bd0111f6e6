"""What ``tune --like`` gains over the default transform, on simulated late-mission images with known regions.

python benchmarks/like_gain.py [SCENES]

The scenes owe nothing to the tuning simulation: their DEMs are single coronal peaks, their brightness is a smooth
random field, and their noise is added pixel by pixel before ``segment`` smooths them.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy.ndimage import gaussian_filter
from sklearn.metrics import adjusted_rand_score
from timing import heading, row

import solarseg_cli
from solarseg_cli.aia.instrument import BANDS, CHANNELS
from solarseg_cli.aia.response import shipped_response
from solarseg_cli.pipeline.tune.api import tune
from solarseg_cli.tuning.prior import LOGT

SENSITIVITY = np.array([0.9032, 0.5072, 0.7399, 0.4930, 0.4022, 0.1722])  # SolarSoft's version 10, from June 2020 on
EXPOSURES_S, GAINS, READ_NOISE_DN, _ = np.transpose([CHANNELS[band] for band in BANDS])
SIDE_PX, REGIONS = 384, 4
CASES = (("quiet Sun", 26.7, "3arcsec"), ("coronal hole", 25.7, "3arcsec"), ("quiet Sun", 26.7, "0"))  # log10 EM, sigma


def write_table(path: Path) -> None:
    lines = ["T_START T_STOP VER_NUM WAVE_STR EFF_AREA EFFA_P1 EFFA_P2 EFFA_P3"]
    for band, left in zip(BANDS, SENSITIVITY, strict=True):
        lines += [f"2010-03-24 2020-06-01 10 {band}_THIN 1 0 0 0", f"2020-06-01 2030-05-01 10 {band}_THIN {left} 0 0 0"]
    path.write_text("\n".join(lines))


def write_scene(folder: Path, log_em: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Six images at 0.6 arcsec. Returns each pixel's region, and its (y, x, band) shares of the expected counts."""
    y, x = np.indices((SIDE_PX, SIDE_PX))
    regions = np.argmin([np.hypot(y - at_y, x - at_x) for at_y, at_x in rng.uniform(0, SIDE_PX, (REGIONS, 2))], axis=0)
    dems = np.exp(-0.5 * ((LOGT - rng.uniform(5.8, 6.5, (REGIONS, 1))) / rng.uniform(0.1, 0.25, (REGIONS, 1))) ** 2)
    colours = dems / dems.sum(axis=1, keepdims=True) @ shipped_response().matrix(BANDS, LOGT).T
    field = gaussian_filter(rng.standard_normal(regions.shape), 20)
    expected = colours[regions] * EXPOSURES_S * SENSITIVITY * 10 ** (log_em + 0.4 * field / field.std())[..., None]
    recorded = np.rint(rng.normal(rng.poisson(expected / GAINS) * GAINS, READ_NOISE_DN))
    header = {"TELESCOP": "SDO/AIA", "DATE-OBS": "2024-10-04T16:18:00", "CTYPE1": "HPLN-TAN", "CTYPE2": "HPLT-TAN"}
    for axis in (1, 2):
        header |= {f"CDELT{axis}": 0.6, f"CUNIT{axis}": "arcsec", f"CRPIX{axis}": SIDE_PX / 2, f"CRVAL{axis}": 0.0}
    for index, band in enumerate(BANDS):
        cards = fits.Header(header | {"WAVELNTH": band, "EXPTIME": EXPOSURES_S[index]})
        fits.writeto(folder / f"{band}.fits", recorded[..., index].astype(np.float32), cards, overwrite=True)
    return regions, expected / expected.sum(axis=2, keepdims=True)


def scores(folder: Path, sigma: str, regions: np.ndarray, phi: np.ndarray, **transform: float) -> tuple[float, float]:
    result = solarseg_cli.segment(folder, k=REGIONS, sigma=sigma, **transform)
    labelled = result.labels > 0
    estimates = np.asarray(result.per_band("phi"))[result.labels[labelled] - 1]
    loss = np.square(estimates - phi[labelled]).sum(axis=1).mean()
    return adjusted_rand_score(regions[labelled], result.labels[labelled]), loss * 1e3


def main(folder: Path, scenes: int) -> None:
    write_table(table := folder / "table.txt")
    heading(
        "Scene", "`--sigma`", "Median (β, γ)", "ARI: default", "tuned", "gain", "Loss × 1000: default", "tuned", "gain"
    )
    for name, log_em, sigma in CASES:
        choices, results = [], []
        for seed in range(scenes):
            truth = write_scene(folder, log_em, np.random.default_rng(seed))
            best = tune(
                like=folder, sigma=sigma, degradation_table=table, simulation="noiseless", images=2000, seed=seed
            )
            choices.append((best.beta, best.gamma))
            results.append(
                [scores(folder, sigma, *truth, **one) for one in ({}, {"beta": best.beta, "gamma": best.gamma})]
            )
        cells = []
        for (default, tuned), sign in zip(np.transpose(results), (1, -1), strict=True):
            gains = sign * (tuned - default)
            error = gains.std(ddof=1) / np.sqrt(scenes)
            cells += [f"{default.mean():.3f}", f"{tuned.mean():.3f}", f"{gains.mean():+.3f} ± {error:.3f}"]
        row(name, sigma, "({:.2f}, {:.2f})".format(*np.median(choices, axis=0)), *cells)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 20)
