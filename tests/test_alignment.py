import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from aiapy.calibrate import register
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from helpers import BANDS, DISK, cli, disk_images, write_set
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import center_of_mass, gaussian_filter, zoom
from sunpy.map.maputils import all_coordinates_from_map, coordinate_is_on_solar_disk

import solarseg_cli

pytestmark = pytest.mark.filterwarnings("ignore")
HEADERS = {band: header for band, (_, header) in disk_images().items()}


def level1_header(band, rng, sun_centre, form="CROTA2"):
    header, scale, roll = HEADERS[band].copy(), rng.uniform(0.5994, 0.6008), rng.uniform(-0.14, 0.06)
    x, y = sun_centre + rng.uniform(-12, 12, 2)
    header.update(LVL_NUM=1.0, CDELT1=scale, CDELT2=scale, CROTA2=roll, CRPIX1=x, CRPIX2=y)
    if form != "CROTA2":
        turn, size = np.radians(header.pop("CROTA2") + 20), 1 if form == "PC" else header.pop("CDELT1")
        cos, sin = size * np.cos(turn), size * np.sin(turn)
        header.update({f"{form}1_1": cos, f"{form}1_2": -sin, f"{form}2_1": sin, f"{form}2_2": cos})
    return header


@given(seed=st.integers(0, 999), form=st.sampled_from(["CROTA2", "PC", "CD"]), middle=st.sampled_from([0, 900]))
def test_a_planted_spot_coincides_in_all_bands(seed, form, middle):
    rng, maps = np.random.default_rng(seed), []
    spot = np.array([middle, -middle / 2]) + rng.uniform(-8, 8, 2)
    for band in BANDS:
        header = level1_header(band, rng, np.array([64.5, 64.5]), form)
        header.update(CRVAL1=middle, CRVAL2=-middle / 2)
        x, y = WCS(header).wcs_world2pix(*spot / 3600, 0)
        rows, columns = np.indices((128, 128))
        maps.append(sunpy.map.Map(1 + 999 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8), header))
    cube, labels = solarseg_cli.smooth(maps, sigma=0), solarseg_cli.segment(maps, k=2, mask="all").to_map()
    expected = labels.wcs.world_to_pixel(SkyCoord(*spot * u.arcsec, frame=labels.coordinate_frame))
    for plane in cube.counts:
        excess = np.nan_to_num(plane - 1)
        np.testing.assert_allclose(center_of_mass(excess)[::-1], expected, atol=0.05)
        assert excess.sum() == pytest.approx(999 * 8 * np.pi, rel=0.01)
    assert ((labels.data == 0) == np.isnan(cube.counts).any(axis=0)).all()


def test_full_frames_agree_with_aiapy():
    rng, images = np.random.default_rng(1), {}
    for band in (171, 211):
        scene = zoom(gaussian_filter(disk_images()[band][0], 2), 4, order=1)
        images[band] = scene, level1_header(band, rng, np.array([2048.5, 2048.5]))
    cube = solarseg_cli.smooth(write_set("level1", images), bands=[171, 211], sigma=0)
    assert (cube.grid.shape, cube.grid.scale, *cube.grid.sun_centre) == ((4096, 4096), 0.6, 2047.5, 2047.5)
    for ours, (scene, header) in zip(cube.counts, images.values(), strict=True):
        theirs = register(sunpy.map.Map(scene, header), order=1).data
        ours, theirs = (
            image[len(image) // 2 - 1900 :, len(image) // 2 - 1900 :][:3800, :3800] for image in (ours, theirs)
        )
        for part in (np.s_[:1900, :1900], np.s_[1900:, 1900:]):  # an error in roll or scale cancels over the whole
            slopes = np.stack([slope.ravel() for slope in np.gradient(theirs[part])], axis=1)
            assert np.abs(np.linalg.lstsq(slopes, (ours - theirs)[part].ravel())[0]).max() < 0.05  # pixels
        np.testing.assert_allclose(ours, theirs, rtol=0.01, atol=0.05)


def test_whole_pixel_shifts_are_cropped_not_resampled():
    images = disk_images()
    whole, header = images[171]
    header["CRPIX1"] -= 3
    images[171] = whole[:, 3:], header
    cube = solarseg_cli.smooth(write_set("shifted", images), sigma=0)
    assert not cube.bands["resampled"].any()
    np.testing.assert_array_equal(cube.counts[2:4], [whole[:, 3:], images[193][0][:, 3:]])


def test_the_products_coordinates_and_limb_are_sunpys():
    cli("segment", DISK, "-o", "x.fits", "-k", 2, "--mask", "disk", "--cutout", "300:1000,50:700")
    product, source = sunpy.map.Map("x.fits"), sunpy.map.Map(next(DISK.glob("*211.fits")))
    ours, theirs = product.wcs.pixel_to_world(200, 400), source.wcs.pixel_to_world(500, 450)
    ours, theirs = (place.transform_to("heliographic_stonyhurst") for place in (ours, theirs))
    assert u.allclose([ours.lon, ours.lat], [theirs.lon, theirs.lat], atol=1e-3 * u.deg)
    assert product.date == source.reference_date
    assert product.rsun_obs == source.rsun_obs
    assert np.count_nonzero(coordinate_is_on_solar_disk(all_coordinates_from_map(product)) != (product.data > 0)) < 10
