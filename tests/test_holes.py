from datetime import datetime

import numpy as np
import pytest
import sunpy.map
from helpers import (
    BANDS,
    DISK,
    SHARED,
    assert_valid_fits,
    cli,
    disk_images,
    plain_smooth,
    read_images,
    refused,
    small_images,
    stack_of,
    write_set,
)
from mock_archive import at_time
from scipy.ndimage import gaussian_filter

import solarseg_cli
from solarseg_cli.errors import NoDataError

THREE = (171, 193, 211)
LOST = {171: 0.844, 193: 0.556, 211: 0.487}  # from 2014 to 2020, by aiapy


def holes(images):
    maps = [sunpy.map.Map(*images[band]) for band in THREE]
    try:
        return np.isfinite(solarseg_cli.smooth(maps, bands=THREE, mask="coronal-hole", sigma=0).smoothed[0])
    except NoDataError:
        return np.zeros(images[193][0].shape, bool)


def reference(images):
    """The usual rule, and the part of the disk where it holds."""
    image, header = images[193]
    y, x = np.indices(image.shape)
    radius = np.hypot(x - 511.5, y - 511.5) * 2.4 / header["RSUN_OBS"]
    smooth = gaussian_filter(np.nan_to_num(image), 2)
    return (smooth < 0.4 * np.median(smooth[radius < 1])) & (radius < 0.85), radius < 0.85


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def dimmed(images, time):
    return at_time({band: (images[band][0] * LOST[band], images[band][1]) for band in THREE}, time)


@pytest.fixture(scope="module")
def found():
    return holes(disk_images())


def test_the_hole_of_2014(found):
    usual, inner = reference(disk_images())
    assert overlap(found & inner, usual) > 0.65


def test_exposure_and_sensitivity_change_nothing(found):
    images = dimmed(disk_images(), datetime(2014, 1, 1))
    images[171][0][:] *= 0.1
    images[171][1]["EXPTIME"] *= 0.1
    assert overlap(holes(images), found) > 0.999


@pytest.mark.parametrize("finer", [0.25, 2])
def test_pixel_size_changes_little(found, finer):
    def resized(image):
        if finer > 1:
            return image.repeat(finer, 0).repeat(finer, 1)
        return image.reshape(256, 4, 256, 4).mean(axis=(1, 3))

    images = {band: (resized(image), header) for band, (image, header) in disk_images().items() if band in THREE}
    for _, header in images.values():
        header.update(CDELT1=2.4 / finer, CDELT2=2.4 / finer, CRPIX1=512 * finer + 0.5, CRPIX2=512 * finer + 0.5)
    assert overlap(holes(images), resized(found) > 0.5) > 0.9


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "has_hole"),
    [
        (slice(420, 720), slice(420, 760), True),
        (slice(540, 620), slice(520, 600), True),  # nearly all hole
        (slice(700, 860), slice(300, 600), False),  # quiet Sun, with a filament channel
        (slice(150, 300), slice(400, 700), False),
        (slice(330, 440), slice(430, 800), False),  # active regions
        (slice(280, 450), slice(150, 330), False),
    ],
)
def test_cutouts(found, rows, columns, has_hole, late):
    images = small_images(rows, columns)
    mask = holes(dimmed(images, datetime(2024, 1, 1)) if late else images)
    assert overlap(mask, found[rows, columns]) > 0.8 if has_hole else not mask.any()


@pytest.mark.shared
def test_2024_has_no_large_hole():
    images = read_images(
        [path for path in (SHARED / "data" / "synoptic-nrt-2024-10-04").iterdir() if "094" not in path.name]
    )
    usual, inner = reference(images)
    assert (holes(images) & inner).sum() < min(0.02 * inner.sum(), usual.sum() / 2)


def test_through_the_command():
    cli("segment", DISK, "-o", "hole.fits", "--mask", "coronal-hole", "-k", 3)
    refused(2, ["171, 193 and 211"], "segment", DISK, "-o", "x.fits", "--mask", "coronal-hole", "--bands", "171,193")
    quiet = write_set("quiet", small_images(slice(150, 300), slice(400, 700)))
    refused(65, ["quiet", "no coronal hole"], "segment", quiet, "-o", "x.fits", "--mask", "coronal-hole")


@pytest.mark.parametrize("settings", [{}, {"sigma": 0}, {"metric": "euclidean"}, {"beta": 0.6, "gamma": 0, "k": 6}])
def test_confidence_is_the_share_of_labels_kept_in_fresh_noise(settings):
    gain, read = np.array([[1.975, 1.473, 1.122, 0.962, 0.880, 0.576], [1.14, 1.18, 1.15, 1.2, 1.2, 1.18]])[
        ..., None, None
    ]
    stack, rng = stack_of(small_images()), np.random.default_rng(0)
    level = plain_smooth(stack, 1).clip(0)
    sd = np.sqrt((gain * level + read**2 + 1 / 12) / 16 + 0.18**2)
    result = solarseg_cli.segment(stack, pixel_arcsec=2.4, confidence=True, **settings)
    again = (solarseg_cli.segment(rng.normal(stack, sd), pixel_arcsec=2.4, model=result) for _ in range(40))
    kept = np.mean([one.labels == result.labels for one in again], axis=0)
    for low, high in [(0.4, 0.6), (0.6, 0.75), (0.75, 0.9), (0.9, 0.98), (0.98, 1)]:
        among = (result.confidence > low) & (result.confidence <= high)
        assert kept[among].mean() == pytest.approx(result.confidence[among].mean(), abs=0.05)


@pytest.mark.fitsverify
def test_confidence_is_stored_and_sunpy_still_sees_one_map(small):
    cli("segment", small, "-o", "a.fits", "--confidence", "--mask", "r>0.1", "--plot")
    assert_valid_fits("a.fits")
    product = solarseg_cli.read_product("a.fits")
    np.testing.assert_array_equal(sunpy.map.Map("a.fits").data, product.labels)
    np.testing.assert_array_equal(np.isnan(product.confidence), product.labels == 0)
    made = solarseg_cli.segment(small, confidence=True, mask="r>0.1", bands=BANDS)
    np.testing.assert_allclose(product.confidence, made.confidence, atol=1e-6)
