"""Regions and their tracks, against planted truths, plain formulas and sunpy's rotation."""

import cv2
import numpy as np
import pytest
import sunpy.map
from astropy import units as u
from helpers import disk_images
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from tracking_helpers import FIELD, painted, planted, rotated_disks

import solarseg_cli
from solarseg_cli.evolution.outlines import rings_of
from solarseg_cli.evolution.regions import find_regions, intensities
from solarseg_cli.pipeline.track.api import track

EIGHT_WAYS = np.ones((3, 3))
A, B, C = (2, -40, 20, 9), (2, -40, -4, 6), (3, -10, -30, 7)
BRIDGE = (2, -40, 7, 6)  # joins A and B
label_maps = arrays(np.int16, st.tuples(st.integers(1, 12), st.integers(1, 12)), elements=st.integers(0, 3))


def followed(*frames, **options):
    return track([planted(hours, spots) for hours, spots in frames], label="2-4", **options)


def ids(series):
    """At each time, by label and then from large to small."""
    return [series.at(index)["track_id"].tolist() for index in range(len(series.times))]


def events(series):
    hours = (series.events["time"] - np.datetime64("2014-01-01")) // np.timedelta64(1, "h")
    columns = (series.events[name].tolist() for name in ("event", "track_id", "other_track"))
    return sorted(zip(hours.tolist(), *columns, strict=True))


@given(label_maps, st.integers(1, 5))
def test_regions_are_scipys(labels, least):
    regions = find_regions(labels, [[1, 3], [2]], least)
    ours = {(label, *sorted(own)) for label, own in zip(regions.label, regions.each(regions.pixels), strict=True)}
    theirs = set()
    for group in ([1, 3], [2]):
        parts, count = ndimage.label(np.isin(labels, group), EIGHT_WAYS)
        found = (np.flatnonzero(parts == part + 1) for part in range(count))
        theirs |= {(group[0], *pixels) for pixels in found if len(pixels) >= least}
    assert ours == theirs


@given(label_maps)
def test_outlines_enclose_exactly_their_pixels(labels):
    regions = find_regions(labels, [[1, 2]], 1)
    enclosed = np.zeros((len(regions.npix), labels.size), int)
    for ring in rings_of(regions):
        corners = np.column_stack([ring.x, ring.y]).astype("f4")
        inside = [cv2.pointPolygonTest(corners, (x, y), False) > 0 for y, x in np.ndindex(labels.shape)]
        enclosed[ring.region] += (-1 if ring.hole else 1) * np.array(inside)
    for row, own in zip(enclosed, regions.each(regions.pixels), strict=True):
        np.testing.assert_array_equal(row, np.isin(np.arange(labels.size), own))


def test_a_hole_of_the_real_disk_against_sunpy_and_the_raw_image():
    maps = [sunpy.map.Map(*pair) for pair in disk_images().values()]
    product = solarseg_cli.segment(maps, k=8)
    series, solar_map = track(product), product.to_map()
    region, parts = series.to_table("regions")[0], ndimage.label(product.labels == 1, EIGHT_WAYS)[0]
    rows, columns = np.nonzero(parts == np.bincount(parts.ravel())[1:].argmax() + 1)
    assert region["npix"] == len(rows) > 20_000

    def place(x, y):
        sky = solar_map.pixel_to_world(x * u.pix, y * u.pix)
        return sky, [sky.Tx.arcsec, sky.Ty.arcsec]

    centre, arcsec = place(columns.mean(), rows.mean())
    carrington = centre.transform_to("heliographic_carrington")
    np.testing.assert_allclose(list(region["hpc_x", "hpc_y"]), arcsec, atol=0.01)
    np.testing.assert_allclose(list(region["hgc_lon", "hgc_lat"]), [carrington.lon.deg, carrington.lat.deg], atol=0.01)
    box = [*place(columns.min() - 0.5, rows.min() - 0.5)[1], *place(columns.max() + 0.5, rows.max() + 0.5)[1]]
    np.testing.assert_allclose([region[f"boundbox_c{key}"] for key in ("1ll", "2ll", "1ur", "2ur")], box, atol=0.01)

    limb = 975.962627 / 2.4
    mu = np.sqrt(1 - (np.hypot(rows - 511.5, columns - 511.5) / limb) ** 2)
    assert region["area_raw"] == pytest.approx(len(rows) * (695.508 / limb) ** 2, rel=0.002)  # SPoCA's radius
    assert region["area_atdiskcenter"] == pytest.approx((1 / mu).sum() * (695.508 / limb) ** 2, rel=0.002)
    assert not region["clipped_spatial"]

    image, header = disk_images()[193]
    rates = image[rows, columns].astype(float) / header["EXPTIME"]
    np.testing.assert_allclose(list(region["mean_intensity", "total_intensity"]), [rates.mean(), rates.sum()], 1e-3)
    assert region["variance"] == pytest.approx(rates.var(), rel=0.01)
    for name, value in {"min": rates.min(), "max": rates.max(), "median": np.median(rates)}.items():
        assert abs(region[f"{name}_intensity"] - value) < np.sqrt(2 * value) / 8  # half a step of the stored image
    barycentre = place(*(np.average(at, weights=rates) for at in (columns, rows)))[1]
    np.testing.assert_allclose(list(region["barycenter_x", "barycenter_y"]), barycentre, atol=0.1)


def test_a_lost_pixel_does_not_cost_its_region():
    rates = np.array([[1, 3, np.nan]], "f4")
    found = intensities(find_regions(np.ones((1, 3), np.int16), [[1]], 1), FIELD, rates)
    assert [found[f"{name}_intensity"][0] for name in ("min", "mean", "total")] == [1, 2, 6]


def test_the_real_disk_rotated_over_five_days():
    products = []
    for maps in rotated_disks(range(6)):
        products.append(solarseg_cli.segment(maps, **{"model": products[0]} if products else {"k": 8, "mask": "disk"}))
    series = track(products, label="all")
    first, regions = series.at(0), series.regions
    in_view = ~first["clipped_spatial"] & (first["boundbox_c1ur"] < 150)  # 9 degrees west, and 75 after five days
    large = first["track_id"][in_view & (first["area_atdiskcenter"] > 20_000)]
    assert len(large) >= 4
    for number in large:
        own = regions["track_id"] == number
        assert own.sum() == 6
        np.testing.assert_allclose(regions["area_atdiskcenter"][own], regions["area_atdiskcenter"][own][0], rtol=0.1)
        assert (np.diff(regions["hpc_x"][own]) > 0).all()
    # A smaller one may touch a neighbour of its label after resampling, which must then be on record.
    for number in first["track_id"][in_view & (first["area_atdiskcenter"] > 5_000)]:
        merged = number in series.events["track_id"][series.events["event"] == "merge"]
        assert merged or (regions["track_id"] == number).sum() == 6


def test_rotation_carries_a_region_far_beyond_its_own_width():
    small = (2, -50, 35, 3)
    series = followed((0, [small, C]), (120, [small, C, (2, -115, 35, 3)]))  # the third is where the first had been
    later = series.at(1)
    assert later["track_id"][np.argsort(later["hgc_lon"])].tolist() == [3, 1, 2]
    assert events(series) == [(120, "birth", 3, 0)]


def test_birth_split_merge_and_end():
    series = followed((0, [A, B, BRIDGE]), (12, [A, B]), (24, [A, B, C]), (36, [A, B, BRIDGE, C]), (48, [A, B, BRIDGE]))
    assert ids(series) == [[1], [1, 2], [1, 2, 3], [1, 3], [1]]
    assert events(series) == [(12, "split", 2, 1), (24, "birth", 3, 0), (36, "merge", 2, 1), (48, "end", 3, 0)]


def test_missing_frames_and_a_region_that_one_frame_misses():
    series = followed((0, [A, C]), (6, [A, C]), (54, [A, C]), (60, [A]), (66, [A, C]), (72, []), (78, [A, C]))
    assert ids(series) == [[1, 2], [1, 2], [1, 2], [1], [1, 2], [], [1, 2]]
    assert events(series) == []


def test_a_track_keeps_to_its_label_and_the_saturated_one_is_followed():
    flare = (4, *C[1:])
    series = followed((0, [C]), (1, [flare]), (2, [flare]))
    assert ids(series) == [[1], [2], [2]]
    assert series.series["npix"][series.series["saturated"]].tolist() == [0, *series.regions["npix"][1:]]


def test_a_place_that_comes_round_again_is_a_new_track():
    assert ids(followed((0, [A]), (27 * 24, [A]))) == [[1], [2]]


def test_off_the_limb_regions_stand_still_for_a_day():
    labels = painted(0, [])
    labels[:15, :15] = 2
    series = track([planted(hours, labels=labels) for hours in (0, 20, 60)], label=2)
    assert ids(series) == [[1], [1], [2]]
    assert series.regions["clipped_spatial"].all()
    assert np.isnan(series.regions["hgc_lon"]).all()
    assert not series.regions["area_atdiskcenter"].any()


def test_a_region_too_thin_for_the_coarse_map():
    labels = painted(0, [])
    labels[101, 20:180] = 2
    series = track([planted(hours, labels=labels) for hours in (0, 0.01)], label=2, min_area="150px")
    assert series.footprint(0).stride == 3
    assert ids(series) == [[1], [1]]


STORY = [[A, B, BRIDGE], [A, B, BRIDGE], [A, B], [A, B, C], [A, B, C], [A, B]]


@settings(max_examples=25)
@given(st.permutations(range(len(STORY))))
def test_any_order_of_arrival_tells_the_same_story_and_changes_no_id(order):
    series, given_out = None, {}
    for step in order:
        series = track(planted(6 * step, STORY[step]), extend=series, label="2-4")
        now = dict(zip(series.times.tolist(), ids(series), strict=True))
        assert now.items() >= given_out.items()
        given_out = now
    a, b, c = ids(series)[3]
    assert ids(series) == [[a], [a], [a, b], [a, b, c], [a, b, c], [a, b]]
    assert events(series) == [(12, "split", b, a), (18, "birth", c, 0), (30, "end", c, 0)]
    assert (np.diff(series.series["time"]) >= np.timedelta64(0, "ms")).all()


def test_earlier_products_take_the_ids_of_later_ones():
    late = followed((0, [A]))
    series = track([planted(-24 * days, [(2, -40, 20, 9)]) for days in (1, 2)], extend=late)
    assert ids(series) == [[1], [1], [1]]
    assert len(late.times) == 1


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({}, [1, 2, 2, 3]),
        ({"label": "joined"}, [1]),
        ({"label": ["2 + 3", "Saturated"]}, [2, 2, 2]),
        ({"label": 2, "min_area": 25_000 * u.Mm**2}, [2]),
        ({"label": "2", "min_area": "1e6 arcsec^2"}, []),
    ],
)
def test_choices(options, labels):
    assert track(planted(36, [A, B, C]), **options).regions["label"].tolist() == labels
