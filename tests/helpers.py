"""Inputs for the tests, made with astropy alone so that they owe nothing to the code under test."""

import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from astropy.io import fits
from click.testing import CliRunner
from scipy.ndimage import gaussian_filter

from solarseg_cli.commands.main import solarseg

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
DISK = ROOT / "sample_data" / "disk-2014-01-01"
FLARE = ROOT / "sample_data" / "flare-2011-02-15"
TABLE_FILE = SHARED / "aia" / "tables" / "aia_V10_20201119_190000_response_table.txt"
BANDS = (94, 131, 171, 193, 211, 335)
NOMINAL = dict(zip(BANDS, (2.9, 2.9, 2.0, 2.0, 2.9, 2.9), strict=True))
COMMAND = [sys.executable, "-m", "solarseg_cli"]


def cli(*arguments, status=0, env=None):
    result = CliRunner().invoke(solarseg, [str(a) for a in arguments], env=env, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def process(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


def refused(status, words, *arguments):
    """The command fails with one line that holds all the words, and changes nothing in the working folder."""
    before = snapshot(Path.cwd())
    result = cli(*arguments, status=status)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr
    assert snapshot(Path.cwd()) == before


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def read_images(paths):
    with warnings.catch_warnings(action="ignore"):
        pairs = [fits.getdata(path, header=True) for path in paths]
    for _, header in pairs:
        for key in ("BLANK", "BSCALE", "BZERO", "CHECKSUM", "DATASUM", "EXTNAME"):
            header.remove(key, ignore_missing=True)
    return {header["WAVELNTH"]: (image.astype("f4"), header) for image, header in pairs}


@cache
def _disk():
    return read_images(sorted(DISK.iterdir()))


def disk_images():
    return {band: (image.copy(), header.copy()) for band, (image, header) in _disk().items()}


def small_images(rows=slice(400, 520), columns=slice(480, 640)):
    """A real cutout with a coronal hole's edge and an active region."""
    images = {}
    for band, (image, header) in _disk().items():
        moved = header.copy()
        moved.update(CRPIX1=header["CRPIX1"] - columns.start, CRPIX2=header["CRPIX2"] - rows.start)
        images[band] = image[rows, columns].copy(), moved
    return images


def write_set(folder, images, name="aia_{band}.fits", hdu=fits.PrimaryHDU, **options):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for band, (image, header) in images.items():
        units = [hdu(image, header)] if hdu is fits.PrimaryHDU else [fits.PrimaryHDU(), hdu(image, header)]
        fits.HDUList(units).writeto(folder / name.format(band=band), "ignore", overwrite=True, **options)
    return folder


def stack_of(images):
    return np.stack([images[band][0] for band in sorted(images)])


def plain_smooth(stack, sigma, truncate=4):
    """Normalised convolution over the pixels that every band has."""
    good = np.isfinite(stack).all(axis=0)
    weights = gaussian_filter(good.astype(float), sigma, mode="constant", truncate=truncate)
    smooth = [
        gaussian_filter(np.where(good, band, 0).astype(float), sigma, mode="constant", truncate=truncate)
        for band in stack
    ]
    return np.where(good, smooth, np.nan) / np.where(good, weights, 1)


def plain_points(counts, beta=0.3, gamma=0.5):
    """Eq. 10 of the paper, for (n, band) counts."""
    powers = (np.clip(counts.astype(float), 0, None) + gamma) ** beta
    return powers / np.linalg.norm(powers, axis=1, keepdims=True)


def labels_of(path):
    return fits.getdata(path, "LABELS")


def assert_valid_fits(path):
    """Needs HEASARC's fitsverify, which .ci/run installs."""
    report = subprocess.run(["fitsverify", path], capture_output=True, text=True, check=False)
    assert "found 0 warning(s) and 0 error(s)" in report.stdout, report.stdout + report.stderr
