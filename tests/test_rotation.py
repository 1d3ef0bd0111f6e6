"""The surface geometry and differential rotation, against sunpy's coordinate frames."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from sunpy.coordinates import HeliographicCarrington, Helioprojective, get_earth, propagate_with_solar_surface, sun

from solarseg_cli.evolution import surface
from solarseg_cli.evolution.rotation import rotate_image, source_pixels
from solarseg_cli.sky import Grid, Viewpoint

RADIUS = 696 * u.Mm
GRID = Grid.north_up((40, 40), (19.5, 19.5), 55.0)
ROLLED = Grid((50, 60), (25.0, 20.0), (30.0, -60.0), ((40.0, -9.0), (9.0, 40.0)))


def from_earth(time):
    earth = get_earth(time)
    limb = np.arcsin(RADIUS / earth.radius).to_value("arcsec")
    view = Viewpoint(datetime.fromisoformat(time), limb, earth.radius.to_value("m"), earth.lat.deg, 0.0, None)
    return view, Helioprojective(observer=earth, obstime=time, rsun=RADIUS)


def arcsec_of(grid):
    rows, columns = np.indices(grid.shape)
    return np.tensordot(grid.affine[:2], [columns, rows, np.ones(grid.shape)], 1)


@pytest.mark.parametrize("time", ["2011-03-07T03:00", "2024-10-04T18:00"])
def test_carrington_coordinates_are_sunpys(time):
    (view, frame), (x, y) = from_earth(time), np.array([[0, 700, -300, 500], [0, -400, 880, 900.0]])
    assert surface.carrington_longitude(view) == pytest.approx(sun.L0(time).deg, abs=0.002)
    theirs = SkyCoord(x * u.arcsec, y * u.arcsec, frame=frame).transform_to(
        HeliographicCarrington(observer=frame.observer, obstime=time)
    )
    west, latitude = surface.heliographic(x, y, view)
    np.testing.assert_allclose((west + surface.carrington_longitude(view)) % 360, theirs.lon.deg, atol=0.005)
    np.testing.assert_allclose(latitude, theirs.lat.deg, atol=0.005)
    assert np.isnan(latitude).tolist() == [False, False, False, True]


@pytest.mark.parametrize("other", ["2020-09-01T00:12", "2020-09-06T00:00", "2020-08-29T00:00"])
def test_rotation_is_sunpys(other):
    (view, frame), (source_view, source_frame) = from_earth("2020-09-01T00:00"), from_earth(other)
    x, y = np.radians(arcsec_of(GRID) / 3600)
    angles = np.arctan(x) * u.rad, np.arctan(y / np.hypot(1, x)) * u.rad  # a grid is a tangent plane
    with propagate_with_solar_surface():
        theirs = SkyCoord(*angles, frame=frame).transform_to(source_frame)
    seen = np.isfinite(theirs.Tx) & theirs.is_visible()
    ours = surface.transformed(ROLLED.affine, *source_pixels(GRID, view, ROLLED, source_view, keep_off_limb=False))
    assert seen.sum() > 500
    assert (np.isfinite(ours[0]) != seen).sum() <= 1
    error = np.hypot(ours[0] - theirs.Tx.arcsec, ours[1] - theirs.Ty.arcsec)
    assert np.nanmax(error[seen]) < 0.05  # arcsec


def test_an_image_moves_west_and_what_is_off_the_limb_stays():
    view = from_earth("2020-09-01T00:00")[0]
    later = replace(view, time=datetime(2020, 9, 3))
    x, y = arcsec_of(GRID).astype("f4")
    rotated = rotate_image(x, GRID, view, GRID, later)
    off_limb = np.hypot(x, y) > view.limb_arcsec + 1
    np.testing.assert_allclose(rotated[off_limb], x[off_limb], atol=2)
    assert x[20, 20] - rotated[20, 20] == pytest.approx(view.limb_arcsec * np.sin(np.radians(2 * 13.35)), rel=0.03)
    assert np.isnan(rotated[20, 3])  # it was behind the east limb
    np.testing.assert_array_equal(rotate_image(x, GRID, view, GRID, view, nearest=True), x)


def test_deprojected_area_of_a_cap():
    view, grid = from_earth("2020-09-01T00:00")[0], Grid.north_up((500, 500), (249.5, 249.5), 4.0)
    cap = grid.within(view.limb_arcsec * np.sin(np.radians(70)))
    area = surface.foreshortening(grid, view)[cap].sum() * surface.pixel_area_mm2(grid, view)
    assert area == pytest.approx(2 * np.pi * 696**2 * (1 - np.cos(np.radians(70))), rel=0.002)
