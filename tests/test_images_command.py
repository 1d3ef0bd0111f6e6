"""`sizer` on images, observations and tables of several columns, as a user runs it."""

import json
import shlex
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from helpers import DISK, FLARE, ROOT, SHARED, assert_valid_fits, cli, disk_images, refused, small_images
from PIL import Image

from solarseg_cli import plot, sizer
from solarseg_cli.aia.instrument import CHANNELS
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.sizer.images.methods import METHODS
from solarseg_cli.products.scalespace import read_scalespace
from solarseg_cli.scalespace import images

CLOUDS = ROOT / "sample_data" / "clouds"
FILE_193 = next(DISK.glob("*193.fits"))
Y, X = np.mgrid[:96, :96]


def summary(*arguments):
    return json.loads(cli("sizer", *arguments, "--json").stdout)


def header_of(band=171, exposure=2.0, later=timedelta(), **cards):
    """Of a level-1 cutout near the middle of the disk."""
    header, time = small_images()[band][1], datetime(2014, 1, 1) + later
    header.update(CDELT1=0.6, CDELT2=0.6, CRPIX1=48.5, CRPIX2=48.5, EXPTIME=exposure, T_OBS=time.isoformat())
    header["CRLN_OBS"] -= 13.1988 * (later / timedelta(days=1))
    header.update(cards)
    return header


def frame(name, rate, seed=0, band=171, **details):
    header, random, channel = header_of(band, **details), np.random.default_rng(seed), CHANNELS[band]
    photons = random.poisson(np.broadcast_to(rate, X.shape) * header["EXPTIME"] / channel.gain_dn_per_photon)
    counts = photons * channel.gain_dn_per_photon + random.normal(0, channel.read_noise_dn, X.shape)
    fits.writeto(name, np.rint(counts).astype("f4"), header, "ignore")
    return name


def blob(x, y, sd=3.0):
    return np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * sd**2))


@pytest.mark.fitsverify
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_example(method):
    Path("sample_data").symlink_to(ROOT / "sample_data")
    for line in method.example.splitlines():
        result = cli(*shlex.split(line)[1:])
    assert 3 <= len(result.stdout.splitlines()) <= 26
    assert_valid_fits(f"{method.name}.fits")
    assert np.asarray(Image.open(f"{method.name}.png")).std() > 20
    assert read_scalespace(Path(f"{method.name}.fits")).map.flagged.any()


def test_a_bright_point_has_its_place_and_size_on_the_sun():
    frame("point.fits", 50 + 100 * blob(60, 40), CROTA2=20.0)
    found = summary(
        "s3", "point.fits", "--cutout", "30:90,20:70", "--bandwidths", "1.2,1.8,2.7arcsec", "-o", "map.fits"
    )
    (peak,) = found["features"]
    assert (found["noise"], peak["kind"], peak["size"]) == ("instrument", "peak", pytest.approx(1.8))
    truth = np.array(WCS(header_of(CROTA2=20.0), fix=False).wcs_pix2world(60, 40, 0)) * 3600
    assert (peak["solar_x"], peak["solar_y"]) == pytest.approx(truth, abs=0.7)
    kept = WCS(fits.getheader("map.fits", "CLASS"), fix=False).celestial.wcs_pix2world(peak["x"], peak["y"], 0)
    assert np.array(kept) * 3600 == pytest.approx((peak["solar_x"], peak["solar_y"]), abs=0.01)
    assert peak["latitude"] == pytest.approx(header_of()["CRLT_OBS"], abs=0.2)
    assert fits.getdata("map.fits", "CLASS").shape == (3, 50, 60)


def test_a_file_a_folder_and_a_cube_agree(small):
    cli("smooth", small, "-o", "cube.fits")
    inputs = [(small / "aia_171.fits", {}), (small, {"band": 171}), ("cube.fits", {"band": "171"})]
    first, *others = (sizer("s3", name, bandwidths=[2, 4], **band).map for name, band in inputs)
    assert first.info["noise_parameters"]["gain"] == pytest.approx(1.122 / 16)
    for other in others:
        assert np.array_equal(other.classes, first.classes)


def test_a_time_is_fetched_and_the_mirror_is_not_recorded(archive):
    archive.add(datetime(2014, 1, 1))
    arguments = "s3", "2014-01-01T00:00", "--band", "171", "--bandwidths", "2", "-o", "map.fits"
    assert summary(*arguments, "--within", "4min")["band"] == 171
    assert not summary(*arguments)["written"]
    assert not {"base-url", "within"} & read_scalespace(Path("map.fits")).provenance.settings.keys()
    assert "within" not in sizer("s3", "2014-01-01T00:00", band=171, bandwidths=2, within="4min").provenance.settings


def test_the_coronal_hole_is_that_of_segment():
    cli("segment", DISK, "--mask", "coronal-hole", "-k", "2", "-o", "hole.fits")
    found = sizer("s3", DISK, band=335, mask="coronal-hole", bandwidths=[4], planes="no").map
    assert found.info["band"] == 335
    assert np.array_equal(found.classes[0] != 2, fits.getdata("hole.fits", "LABELS") > 0)


def test_saturated_pixels_and_masks_are_not_tested():
    frame("flare.fits", 50 + 9000 * blob(30, 30, 6))
    fits.writeto("left.fits", (X < 60).astype("u1"))
    classes = sizer("s3", "flare.fits", mask="left.fits", bandwidths=[2]).map.classes[0]
    assert (classes[28:33, 28:33] == 2).all()
    assert (classes[:, 60:] == 2).all()
    assert (classes[60:90, 6:60] != 2).all()


@pytest.mark.parametrize("method", ["difference", "ibsizer"])
def test_exposure_pointing_and_rotation_are_no_change(method):
    """In an hour the middle of the disk moves 9.5 arcsec, which sunpy works out here."""
    from astropy import units as u
    from astropy.coordinates import SkyCoord
    from sunpy.coordinates import propagate_with_solar_surface
    from sunpy.map import Map

    later = {"later": timedelta(hours=1), "exposure": 0.7, "CRPIX1": 40.2, "CRPIX2": 51.1}
    before, after = (Map(X * 1.0, header) for header in (header_of(), header_of(**later)))
    for one in (before, after):
        one.meta["date-obs"] = one.meta["t_obs"]
    with propagate_with_solar_surface():
        moved = SkyCoord(before.pixel_to_world(40 * u.pix, 50 * u.pix)).transform_to(after.coordinate_frame)
    x, y = after.wcs.world_to_pixel(moved)
    assert abs(x - 40) > 5
    frame("a.fits", 100 + 3000 * blob(40, 50, 2))
    frame("b.fits", 100 + 3000 * blob(x, y, 2), 1, **later)
    frame("c.fits", 100 + 3000 * blob(x, y, 2) - 30 * blob(x + 15, y - 20, 5), 1, **later)
    assert summary(method, "a.fits", "b.fits")["features"] == []
    (dimming,) = summary(method, "a.fits", "c.fits")["features"]
    assert (dimming["kind"], dimming["x"], dimming["y"]) == (
        "dimming",
        pytest.approx(55, abs=2),
        pytest.approx(30, abs=2),
    )


def test_frames_of_another_band_are_corrected_too():
    frame("a.fits", 200 + 50 * blob(40, 50, 5), WAVELNTH=304)
    frame("b.fits", 200 + 50 * blob(43, 50, 5), 1, exposure=1.0, CRPIX1=51.5, WAVELNTH=304)
    found = summary("difference", "a.fits", "b.fits")
    assert (found["band"], found["noise"], found["features"]) == (304, "constant", [])


def test_a_change_of_ratio_between_two_observations():
    for folder, factor, extra in (("a", 1, 0), ("b", 2, 0), ("c", 2, 0.3)):
        Path(folder).mkdir()
        frame(
            f"{folder}/211.fits",
            100 * factor * (1 + extra * blob(40, 50, 5)),
            ord(folder),
            211,
            exposure=2.9 / factor**2,
        )
        frame(f"{folder}/193.fits", 300 * factor, ord(folder) + 9, 193)
    options = "--transform", "ratio", "--draws", "60", "--cutout", "20:70,30:70"
    assert summary("ibsizer", "a", "b", *options)["features"] == []
    assert [one["kind"] for one in summary("ibsizer", "a", "c", *options)["features"]] == ["brightening"]
    swapped = summary("ibsizer", "a/193.fits", "a/211.fits", "c/193.fits", "c/211.fits", *options)
    assert [one["kind"] for one in swapped["features"]] == ["dimming"]


@pytest.mark.fitsverify
def test_other_images_with_their_figure_and_animation():
    image = 3 * blob(50, 40) + np.random.default_rng(0).normal(size=X.shape)
    np.save("plain [é].npy", image)
    sky = {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CRPIX1": 10,
        "CRPIX2": 20,
        "CRVAL1": 5,
        "CRVAL2": 6,
        "CDELT1": -1e-3,
        "CDELT2": 1e-3,
    }
    fits.writeto("stars.fits", image, fits.Header(sky))
    options = "--cutout", "10:90,0:96", "--bandwidths", "2,3,4", "--streamlines"
    plain = summary("s3", "plain [é].npy", *options, "-o", "a.fits", "--movie", "a.gif")
    stars = summary("s3", "stars.fits", *options, "-o", "b.fits")
    assert (plain["noise"], len(plain["features"])) == ("constant", 1)
    assert stars["features"][0]["strength"] == pytest.approx(plain["features"][0]["strength"], rel=1e-4)
    assert fits.getval("b.fits", "CRPIX1", "CLASS") == 0
    assert Image.open("a.gif").n_frames == 3
    assert_valid_fits("b.fits")
    assert not summary("s3", "stars.fits", "--config", "b.fits", "-o", "b.fits")["written"]


def test_a_synoptic_map_and_a_stack_of_draws():
    random = np.random.default_rng(0)
    cards = {"CTYPE1": "CRLN-CEA", "CTYPE2": "CRLT-CEA", "CRPIX1": 0.5, "CRPIX2": 48.5, "CRVAL1": 0, "CDELT1": 3.75}
    fits.writeto("carrington.fits", 3 * blob(23.5, 71.5, 4) + random.normal(size=X.shape), fits.Header(cards))
    listed = summary("mrbsizer", "carrington.fits", "--sphere", "--degree", "20", "--draws", "40")["features"]
    (best,) = (one for one in listed if one["kind"] == "bright")
    assert (best["longitude"], best["latitude"]) == pytest.approx((90, 30), abs=6)
    np.save("draws.npy", blob(20, 20)[:40, :40] + 0.1 * random.normal(size=(50, 40, 40)))
    found = summary(
        "mrbsizer", "draws.npy", "--levels", "auto", "--rule", "joint,band", "--planes", "no", "-o", "m.fits", "--plot"
    )
    assert (found["draws"], len(found["levels"])) == (50, 2)


def test_longitudes_rise_across_a_synoptic_map_of_hmi():
    cards = {"CTYPE1": "CRLN-CEA", "CTYPE2": "CRLT-CEA", "CRPIX1": 48.5, "CRPIX2": 48.5, "CDELT2": "none"}
    header = fits.Header(cards | {"CRVAL1": 795420.0, "CDELT1": -3.75})
    fits.writeto("hmi.fits", 9 * blob(23.5, 47.5, 4) + np.random.default_rng(0).normal(size=X.shape), header)
    listed = summary("mrbsizer", "hmi.fits", "--sphere", "--degree", "20", "--draws", "40")["features"]
    assert [one["longitude"] for one in listed if one["kind"] == "bright"] == [pytest.approx(90, abs=6)]


@pytest.mark.parametrize(("factor", "pixel"), [(1, 0.6), (5, 0.6), (1, 2.4)])
def test_a_frame_that_was_scaled_or_subsampled_gets_its_true_noise(factor, pixel):
    frame("a.fits", 100, CDELT1=pixel, CDELT2=pixel)
    with fits.open("a.fits", "update", output_verify="ignore") as hdus:
        hdus[0].data *= factor
    found = summary("s3", "a.fits")
    excess = found["noise_parameters"]["gain"] / (factor * CHANNELS[171].gain_dn_per_photon)
    assert (found["features"], found["noise"]) == ([], "instrument")
    assert excess == pytest.approx(1 if (factor, pixel) == (1, 0.6) else 1 / 0.75, rel=0.1)


def test_a_huge_array_is_refused_unread():
    np.save("image.npy", np.zeros((32, 32)))
    np.lib.format.open_memmap("huge.npy", "w+", np.uint8, (8200, 8200))
    refused(65, ["huge.npy", "8192²"], "sizer", "s3", "image.npy", "--error", "huge.npy")


def test_colours_of_two_populations_and_of_one():
    """Noise alone makes each population's spread, and k-means then cuts one of them up."""
    for folder, hot in (("one", 0), ("two", 0.5)):
        Path(folder).mkdir()
        for band in (171, 193, 211):
            frame(f"{folder}/{band}.fits", 400 * (1 + hot * (X > 47) * (band == 211)), band, band)
    options = "--bands", "171,193,211", "--sigma", "0.7"
    assert [max(summary("features", name, *options, "--components", "2")["modes"]) for name in ("one", "two")] == [1, 2]
    found = summary("dimension", "one", *options)
    assert (found["spacing"], set(found["effective"])) == (3, {2})
    assert summary("multinormal", "two", *options)["features"]
    cli("segment", "one", *options, "-k", "3", "-o", "cut.fits")
    fits.writeto("same.fits", (fits.getdata("cut.fits", "LABELS") == 2).astype("u1"))
    assert summary("multinormal", "one", "--mask", "same.fits", *options)["features"]
    rejected = [sizer("multinormal", "one", mask=f"cut.fits:{label}").map.flagged.any() for label in (1, 2, 3)]
    assert sum(rejected) <= 1  # each has a chance of 5 %


@pytest.mark.fitsverify
def test_labels_are_carried_to_new_pixels(small):
    cli("segment", small, "-k", "5", "--cutout", "0:160,0:80", "-o", "part.fits")
    cli("segment", small, "--model", "part.fits", "--cutout", "0:160,80:120", "-o", "rest.fits")
    cli(
        "sizer",
        "classify",
        small,
        small,
        "--groups",
        "part.fits",
        "--cutout",
        "0:160,80:120",
        "-o",
        "new.fits",
        "--plot",
    )
    assert np.mean(fits.getdata("new.fits", "LABELS")[0] == fits.getdata("rest.fits", "LABELS")) > 0.9
    assert fits.getval("new.fits", "CRPIX2", "LABELS") == fits.getval("rest.fits", "CRPIX2", "LABELS")
    assert_valid_fits("new.fits")


def test_a_table_as_people_save_it():
    clean = summary("s3", CLOUDS / "events.csv", "--points")
    text = (CLOUDS / "events.csv").read_text().replace(",", ";").replace(".", ",").replace("longitude", "Longitude")
    Path("saved.csv").write_text(f"\ufeffEvents of one year\n{text}\n;3\n", newline="\r\n")
    saved = summary("s3", "saved.csv", "--points", "--x", "LONGITUDE", "-o", "events.fits", "--plot")
    assert (saved["features"], saved["dropped"]) == (clean["features"], 1)
    assert {round(one["y"] / 16) for one in clean["features"] if one["kind"] == "ridge"} == {-1, 1}


def test_a_map_and_an_array_are_their_files():
    from sunpy.map import Map

    image = fits.getdata(frame("point.fits", 50 + 100 * blob(60, 40)))
    np.save("point.npy", image)
    for given, name in ((Map("point.fits"), "point.fits"), (image, "point.npy")):
        ours, theirs = (sizer("s3", one, bandwidths=[2, 3], planes=False).map for one in (given, name))
        assert (ours.info, ours.smooth) == (theirs.info, None)
        assert np.array_equal(ours.classes, theirs.classes)


@pytest.mark.parametrize(
    ("method", "name", "options"),
    [
        ("s3", "events", {"points": True}),
        ("scattered", "stations", {"error": 0.5}),
        ("features", "events", {}),
        ("multinormal", "labelled", {"groups": "kind"}),
        ("lasso", "predictors", {"y": "irradiance"}),
    ],
)
def test_a_data_frame_is_its_file(method, name, options):
    path = CLOUDS / f"{name}.csv"
    ours, theirs = (sizer(method, one, **options).map for one in (pd.read_csv(path, comment="#"), path))
    assert theirs.flagged.any()
    assert np.array_equal(ours.classes, theirs.classes)


def test_python_does_not_ignore_a_movie():
    with pytest.raises(UsageError, match="command line"):
        sizer("s3", blob(40, 40), movie="a.gif")


def test_a_data_frame_is_no_image():
    with pytest.raises(UsageError, match="s3 --points"):
        sizer("s3", pd.DataFrame({"a": range(20), "b": range(20)}))


def test_the_bare_results_of_arrays_are_drawn():
    random = np.random.default_rng(0)
    points = pd.DataFrame(random.normal(size=(200, 2)) + 5 * (np.arange(200) % 2)[:, None], columns=["a", "b"])
    assert plot(images.features(points, bandwidths=[0.4])).axes[0].get_xlabel() == "a"
    assert plot(images.classify(points, np.arange(200) % 2, points[:1])).axes[0].get_title().startswith("row 1: 0")
    assert plot(images.s3(3 * blob(50, 40) + random.normal(size=X.shape), bandwidths=[3])).axes[1].images


def test_frames_more_than_a_month_apart_are_not_compared():
    frame("a.fits", 100)
    frame("b.fits", 100, 1, later=timedelta(days=54), CRLN_OBS=200.0)
    refused(65, ["b.fits", "30 days", "sensitivity"], "sizer", "difference", "a.fits", "b.fits")


def test_the_sample_stations_have_their_valley_and_their_peak_alone():
    assert [one["kind"] for one in summary("scattered", CLOUDS / "stations.csv")["features"]] == ["valley", "peak"]


def test_groups_of_a_table():
    assert summary("multinormal", CLOUDS / "labelled.csv", "--groups", "kind")["features"][0]["kind"] == "groups differ"


@pytest.mark.parametrize(
    ("status", "words", "arguments"),
    [
        (2, ["takes 2 inputs"], ["difference", FILE_193]),
        (65, ["band 171", "band 193"], ["difference", FILE_193, next(DISK.glob("*171.fits"))]),
        (65, ["its pixels are"], ["difference", FILE_193, next(FLARE.glob("*193.fits"))]),
        (65, ["band 94 is not here"], ["s3", FILE_193, "--band", "94"]),
        (65, ["image.npy", "solar coordinates"], ["s3", "image.npy", "--bandwidths", "3arcsec"]),
        (65, ["image.npy", "solar coordinates"], ["s3", "image.npy", "--mask", "disk"]),
        (65, ["image.npy", "instrument"], ["s3", "image.npy", "--noise", "instrument"]),
        (2, ["10 images of band 171"], ["s3", FLARE, "--band", "171"]),
        (2, ["999 draws"], ["ibsizer", "image.npy", "--credibility", "0.999", "--draws", "200"]),
        (65, ["absent.fits"], ["s3", "absent.fits"]),
        (65, ["events.csv", "FITS", "--points"], ["s3", CLOUDS / "events.csv"]),
        (65, ["cut.npy", "cannot read"], ["s3", "cut.npy"]),
        (2, ["--movie"], ["s3", "image.npy", "--movie", "a.png", "-o", "a.fits"]),
        (2, ["--gain", "constant"], ["s3", "image.npy", "--gain", "2", "--noise", "constant"]),
        (2, ["--mask", "table"], ["features", CLOUDS / "events.csv", "--mask", "disk"]),
        (2, ["--value"], ["scattered", CLOUDS / "events.csv"]),
        (2, ["--groups"], ["classify", DISK]),
        (2, ["no column 'z'"], ["lasso", CLOUDS / "predictors.csv", "--y", "z"]),
    ],
)
def test_refusals(status, words, arguments):
    np.save("image.npy", np.random.default_rng(0).normal(size=(32, 32)))
    Path("cut.npy").write_bytes(Path("image.npy").read_bytes()[:900])
    refused(status, words, "sizer", *arguments)


def test_an_aia_header_on_a_difference_gets_estimated_noise():
    image, header = disk_images()[171]
    fits.writeto("running.fits", (image - np.roll(image, 1))[400:500, 400:500], header, "ignore")
    assert summary("s3", "running.fits", "--bandwidths", "3")["noise"] != "instrument"


@pytest.mark.shared
def test_the_instruments_noise_fits_real_frames():
    """A dim corner of two frames 12 s apart, and of two whose exposures differ by a factor 20."""
    files = sorted((SHARED / "data" / "flare-131-2014-06-11").iterdir())
    for pair in ((0, 1), (6, 7)):
        found = sizer("difference", *(files[k] for k in pair), cutout="10:110,200:300", bandwidths=[1.5]).map
        assert found.statistic.std() == pytest.approx(1, abs=0.2)
