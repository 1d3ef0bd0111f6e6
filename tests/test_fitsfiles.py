from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from helpers import DISK, FLARE, SHARED
from hypothesis import given
from hypothesis import strategies as st

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.fitsfiles.pixels import read_pixels

pytestmark = pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")


def read(path):
    return read_pixels(scan(Path(path))[-1])


def write_compressed(image, **options):
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(image, **options)]).writeto("x.fits", overwrite=True)


@given(
    seed=st.integers(0, 999),
    stored=st.sampled_from(["i2", "u2", "i4"]),
    width=st.integers(1, 200),
    spread_bits=st.integers(0, 31),
    spike_bits=st.integers(0, 31),
)
def test_rice_decoding_returns_what_astropy_encoded(seed, stored, width, spread_bits, spike_bits):
    rng = np.random.default_rng(seed)
    image = rng.integers(2**spread_bits, size=(5, width))
    image += rng.integers(2**spike_bits, size=image.shape) * (rng.random(image.shape) < 0.04)
    write_compressed(image.astype(stored))
    np.testing.assert_array_equal(read("x.fits"), image.astype(stored).astype("f4"))


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        ("f4", {}),
        ("u1", {}),
        ("i2", {"tile_shape": (7, 9)}),
        ("i2", {"compression_type": "GZIP_2"}),
        ("i4", {"compression_type": "HCOMPRESS_1"}),
    ],
)
def test_other_compressions(stored, options):
    write_compressed(np.random.default_rng(0).normal(100, 9, (32, 40)).astype(stored), **options)
    np.testing.assert_array_equal(read("x.fits"), fits.getdata("x.fits"))


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_blank_and_scaling(kind):
    hdu = kind(np.array([[-32768, 0, 8]], "i2"))
    hdu.header.update(BLANK=-32768, BSCALE=0.25, BZERO=3)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto("x.fits")
    np.testing.assert_array_equal(read("x.fits"), [[np.nan, 3, 5]])


def test_garbage_in_a_rice_stream_is_refused_or_read_but_never_crashes():
    rng = np.random.default_rng(0)
    write_compressed(rng.poisson(30, (20, 100)).astype("i2"))
    whole, hdu, refusals = Path("x.fits").read_bytes(), scan(Path("x.fits"))[-1], 0
    for _ in range(300):
        damaged, at = bytearray(whole), hdu.data_start + rng.integers(hdu.data_bytes - 40)
        damaged[at : at + 40] = rng.bytes(40) if rng.random() < 0.5 else bytes(40)
        Path("x.fits").write_bytes(damaged)
        try:
            assert read("x.fits").shape == (20, 100)
        except BadInputError:
            refusals += 1
    assert refusals > 150


def test_a_stale_datasum_under_a_rewritten_header_is_not_damage():
    hdu = fits.PrimaryHDU(np.ones((4, 4), "f4"))
    hdu.header.update(CHECKSUM="c2Bod19mc1Amc19m", DATASUM="123")
    Path("x.fits").write_bytes(hdu.header.tostring().encode() + np.ones(16, ">f4").tobytes().ljust(2880, b"\0"))
    assert read("x.fits").sum() == 16


def test_sample_data_is_small_and_read_as_astropy_reads_it():
    paths = [*DISK.iterdir(), *FLARE.iterdir()]
    assert len(paths) == 66
    assert sum(path.stat().st_size for path in paths) < 12e6
    for path in paths[:12]:
        np.testing.assert_array_equal(read(path), fits.getdata(path))


@pytest.mark.shared
def test_the_sample_disk_equals_the_archive():
    for ours, theirs in zip(sorted(DISK.iterdir()), sorted((SHARED / "aia/archive-files").iterdir()), strict=True):
        np.testing.assert_array_equal(read(ours), fits.getdata(theirs))
