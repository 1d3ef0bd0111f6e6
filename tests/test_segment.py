import hashlib
import json
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec

import astropy.units as u
import numpy as np
import pytest
import sunpy.map
from aiapy.calibrate import degradation
from astropy.io import fits
from astropy.table import Table
from astropy.time import Time
from helpers import (
    BANDS,
    DISK,
    FLARE,
    NOMINAL,
    SHARED,
    assert_valid_fits,
    cli,
    disk_images,
    labels_of,
    plain_points,
    plain_smooth,
    read_images,
    refused,
    small_images,
    stack_of,
    write_set,
)
from sklearn.metrics import adjusted_rand_score

import solarseg_cli
from solarseg_cli.aia.degradation import read_degradation_table

TABLE = SHARED / "aia/tables/aia_V10_20201119_190000_response_table.txt"


def segments(path):
    return Table.read(path, "SEGMENTS", mask_invalid=False)


def per_band(table, quantity):
    return np.stack([table[f"{quantity}_{band}"] for band in BANDS], axis=1)


def to_nominal(images):
    return np.array([NOMINAL[band] / images[band][1]["EXPTIME"] for band in BANDS])


def test_the_table_follows_from_the_written_labels(disk_product):
    labels, table, images = labels_of(disk_product).ravel(), segments(disk_product), disk_images()
    counts = np.stack([np.bincount(labels, plane.ravel())[1:] for plane in stack_of(images)], axis=1)
    pixels, nominal = np.bincount(labels)[1:], counts * to_nominal(images)
    assert table["label"].tolist() == list(range(1, 21))
    np.testing.assert_array_equal(table["npix"], pixels)
    np.testing.assert_allclose(per_band(table, "counts"), counts, rtol=1e-12)
    np.testing.assert_allclose(per_band(table, "phi"), nominal / nominal.sum(axis=1, keepdims=True), rtol=1e-12)
    np.testing.assert_allclose(table["rate_171"], counts[:, 2] / pixels / 1.999597, rtol=1e-12)
    variance = (1.975 * images[94][0].astype(float).clip(0) + 1.14**2 + 1 / 12) / 16 + 0.18**2
    np.testing.assert_allclose(table["error_94"] ** 2, np.bincount(labels, variance.ravel())[1:], rtol=1e-9)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_each_label_is_the_nearest_stored_centre(metric):
    summary = json.loads(cli("segment", DISK, "-o", "x.fits", "--metric", metric, "--json").stdout)
    labels, images = labels_of("x.fits"), disk_images()
    points = plain_smooth(stack_of(images), 3 / 2.4)[:, labels > 0].T * to_nominal(images)
    points = plain_points(points) if metric == "cosine" else points
    distances = np.stack([np.square(points - centre).sum(axis=1) for centre in per_band(segments("x.fits"), "centre")])
    own = distances[labels[labels > 0] - 1, np.arange(len(points))]
    np.testing.assert_allclose(own, distances.min(axis=0), rtol=1e-4)  # float32 decides near-ties
    assert summary["objective"] == pytest.approx(own.mean(), rel=1e-5)


def test_errors_match_the_scatter_of_simulated_sums():
    rng, means = np.random.default_rng(0), np.array([3.0, 400.0])[:, None, None]
    gains, read_noise = np.array([1.975, 1.122])[:, None, None], np.array([1.14, 1.15])[:, None, None]
    draws = [
        np.round(gains * rng.poisson(means / gains, (2, 20, 20)) + read_noise * rng.normal(size=(2, 20, 20)))
        for _ in range(1000)
    ]
    stated = solarseg_cli.segment(draws[0], bands=[94, 171], k=1).per_band("error")[0]
    np.testing.assert_allclose(stated, np.sum(draws, axis=(2, 3)).std(axis=0), rtol=0.08)


@pytest.mark.filterwarnings("error")
def test_the_product_opens_in_sunpy_and_astropy_and_names_its_inputs(disk_product):
    one = sunpy.map.Map(disk_product)
    assert (one.data.shape, one.data.dtype.name) == ((1024, 1024), "int16")
    assert one.center.Tx.to_value(u.arcsec) == pytest.approx(0)
    assert (one.meta["SEGFMT"], one.meta["CREATOR"]) == (1, f"solarseg {solarseg_cli.__version__}")
    assert segments(disk_product)["rate_171"].unit == u.adu / u.s
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in DISK.iterdir()}
    assert dict(Table.read(disk_product, "INPUTS").iterrows()) == digests
    assert Table.read(disk_product, "BANDS")["band"].tolist() == list(BANDS)
    assert solarseg_cli.read_product(disk_product).table.colnames == segments(disk_product).colnames


@pytest.mark.fitsverify
def test_all_products_pass_fitsverify(disk_product):
    fits.writeto("bare.fits", stack_of(small_images()))
    write_set("é", small_images(), "l'été 100% {band}" + "x" * 90 + ".fits")
    for name, inputs in {"bare": ["bare.fits"], "flare": list(FLARE.glob("*T01-54*")), "named": ["é"]}.items():
        cli("smooth", *inputs, "-o", f"{name}-cube.fits")
        cli("segment", *inputs, "-o", f"{name}-labels.fits")
        cli("compare", f"{name}-labels.fits", f"{name}-labels.fits", "-o", f"{name}-same.fits")
        for kind in ("cube", "labels", "same"):
            assert_valid_fits(f"{name}-{kind}.fits")
    assert_valid_fits(disk_product)
    assert solarseg_cli.read_product("named-labels.fits").provenance.inputs[0][0].startswith("l'été 100% 94x")


def test_labels_run_from_cool_to_hot():
    # Rough DN for plasma at log T = 6.8, 5.9, 6.4 and 6.15.
    colours = np.array(
        [[60, 20, 15, 20, 15, 30], [1, 20, 900, 130, 20, 3], [3, 4, 30, 150, 250, 35], [2, 5, 200, 450, 120, 3]]
    )
    labels = solarseg_cli.segment(colours.T[:, None, :].repeat(3, axis=1), k=4, sigma=0).labels
    assert labels[0].tolist() == [4, 1, 3, 2]


def test_one_seed_gives_one_result_on_any_number_of_threads(disk_product):
    for threads in (1, 4):
        cli("segment", DISK, "-o", f"{threads}.fits", "--threads", threads)
        np.testing.assert_array_equal(labels_of(f"{threads}.fits"), labels_of(disk_product))
        np.testing.assert_array_equal(segments(f"{threads}.fits"), segments(disk_product))
    cli("segment", DISK, "-o", "other.fits", "--seed", 1)
    assert (labels_of("other.fits") != labels_of(disk_product)).any()


def test_halving_an_exposure_with_its_counts_changes_nothing(disk_product):
    images = disk_images()
    images[193][0][:] /= 2
    images[193][1]["EXPTIME"] /= 2
    cli("segment", write_set("short", images), "-o", "x.fits")
    np.testing.assert_array_equal(labels_of("x.fits"), labels_of(disk_product))
    for column, factor in {"counts_193": 0.5, "rate_193": 1, "phi_193": 1}.items():
        np.testing.assert_allclose(segments("x.fits")[column], factor * segments(disk_product)[column])


def test_betas_agree_with_each_other_and_not_with_euclidean():
    cli("segment", DISK, "-k", 5, "-o", "a.fits")
    cli("segment", DISK, "-k", 5, "-o", "b.fits", "--beta", 0.5)
    cli("segment", DISK, "-k", 5, "-o", "e.fits", "--metric", "euclidean")
    summary = json.loads(cli("compare", "a.fits", "b.fits", "-o", "c.fits", "--json").stdout)
    a, b = labels_of("a.fits"), labels_of("b.fits")
    assert summary["ari"] == pytest.approx(adjusted_rand_score(a[a > 0], b[a > 0]))
    assert 0.45 < summary["ari"] < 0.8
    assert solarseg_cli.compare("a.fits", "e.fits").ari < 0.06
    relabelled = np.array([0, *summary["relabelling"].values()])[b]
    np.testing.assert_array_equal(fits.getdata("c.fits"), np.where(a > 0, relabelled != a, -1))
    assert summary["agreement"] == pytest.approx(np.mean(relabelled[a > 0] == a[a > 0]))


def damaged_small_set():
    images = small_images()
    images[94][0][10:20, 30:50] = np.nan
    images[131][0][60:64, 100:120] = -32768
    images[211][0][5, 5] = np.inf
    images[171][0][90:95, 10:14] = 16000
    return images


def test_bad_pixels_leak_into_nothing():
    images = damaged_small_set()
    first = solarseg_cli.segment(write_set("a", images), k=5)
    missing = (~np.isfinite(stack_of(images)) | (stack_of(images) == -32768)).any(axis=0)
    assert ((first.labels == 0) == missing).all()
    assert ((first.labels == 6) == (images[171][0] == 16000)).all()
    assert first.segments["saturated"].tolist() == [False] * 5 + [True]
    assert first.segments["counts_171"][5] == 20 * 16000
    assert first.bands["n_missing"].tolist() == [200, 80, 0, 0, 1, 0]
    images[193][0][missing | (first.labels == 6)] = 9000
    second = solarseg_cli.segment(write_set("b", images), k=5)
    np.testing.assert_array_equal(second.labels, first.labels)
    np.testing.assert_array_equal(second.per_band("counts")[:5], first.per_band("counts")[:5])


def test_the_saturated_flare_keeps_its_flux():
    start, peak = (solarseg_cli.segment(list(FLARE.glob(f"*T{time}-*"))) for time in ("01-44", "02-02"))
    assert not start.segments["saturated"].any()
    assert np.mean(peak.labels[peak.labels > 0] == 21) > 0.97
    flux = [(one.segments["rate_94"] * one.segments["npix"]).sum() for one in (start, peak)]
    assert 45 < flux[1] / flux[0] < 58
    aligned = solarseg_cli.smooth(list(FLARE.glob("*T02-02*"))).counts
    assert aligned[:, (peak.labels > 0) & (peak.labels < 21)].max() < 15000
    assert peak.segments["counts_94"][20] == pytest.approx(aligned[0][peak.labels == 21].sum(dtype=float))


def test_binned_pixels_that_hide_saturated_ones_are_marked():
    images, hidden = small_images(), read_images(FLARE.glob("*T01-54*"))[211][0][:64, :64].reshape(16, 4, 16, 4)
    images[211][0][:16, :16], saturated = hidden.mean(axis=(1, 3)), (hidden > 15000).sum(axis=(1, 3))
    marked = solarseg_cli.segment(write_set("flare", images)).labels[:16, :16] == 21
    assert saturated[marked].sum() > 0.97 * saturated.sum()

    images[211][0][:16, :16] = 0
    images[211][0][50, 50] = 12000
    for datamax, label in ((14000, 0), (16383, 1)):
        images[211][1]["DATAMAX"] = datamax
        assert np.count_nonzero(solarseg_cli.segment(write_set("bright", images)).labels == 21) == label


@pytest.mark.parametrize(
    ("for_cube", "later"),
    [
        ([], []),
        ([], ["--mask", "r<0.2", "--cutout", "10:150,5:100"]),
        (["--sigma", 6, "--mask", "r>0.1"], []),
        (["--cutout", "10:150,5:100", "--bands", "171,193,335"], ["--metric", "euclidean"]),
        ([], ["--bands", "131,171,193"]),
        ([], ["--sigma", 4]),
    ],
)
def test_smooth_then_segment_is_segment(for_cube, later):
    folder = write_set("set", damaged_small_set())
    cli("smooth", folder, "-o", "cube.fits", *for_cube)
    cli("segment", "cube.fits", "-o", "two.fits", *later)
    cli("segment", folder, "-o", "one.fits", *for_cube, *later)
    np.testing.assert_array_equal(labels_of("two.fits"), labels_of("one.fits"))
    one, two = segments("one.fits"), segments("two.fits")
    for column in one.colnames:
        np.testing.assert_allclose(two[column], one[column], rtol=1e-12)
    assert solarseg_cli.read_product("two.fits").grid == solarseg_cli.read_product("one.fits").grid


def test_the_cube_is_the_smoothed_stack_and_masks_select_after_smoothing(small):
    cli("smooth", small, "-o", "cube.fits", "--sigma", "12arcsec", "--mask", "r<0.2")
    rows, columns = np.indices((120, 160))
    inside = np.hypot(rows + 400 - 511.5, columns + 480 - 511.5) * 2.4 < 0.2 * 975.962608
    # Our Gaussian is cut off between scipy's usual 4 sigma and not at all.
    bounds = [np.where(inside, plain_smooth(stack_of(small_images()), 5, reach), np.nan) for reach in (4, 9)]
    smoothed = fits.getdata("cube.fits", "SMOOTHED")
    np.testing.assert_allclose(smoothed, np.clip(smoothed, np.minimum(*bounds), np.maximum(*bounds)), rtol=1e-4)
    assert (np.isnan(smoothed) == ~inside).all()
    np.testing.assert_array_equal(fits.getdata("cube.fits", "COUNTS"), stack_of(small_images()))


def test_masks(disk_product, small):
    def selected(images, **settings):
        return solarseg_cli.segment(images, k=2, **settings).labels > 0

    radius = np.hypot(*(np.indices((1024, 1024)) - 511.5)) * 2.4 / 975.962608
    assert ((labels_of(disk_product) > 0) == (radius < 1.2)).all()
    assert selected(DISK, mask="all").all()
    assert (selected(DISK, mask=["Off-Limb", "r < 1.1"]) == ((radius > 1) & (radius < 1.1))).all()
    earlier = np.isin(labels_of(disk_product), [1, 3])
    assert (selected(DISK, mask=f"{disk_product}:1,3") == earlier).all()
    assert (selected(small, mask=f"{disk_product}:1,3") == earlier[400:520, 480:640]).all()
    drawn = np.random.default_rng(0).random((120, 160)) < 0.5
    fits.writeto("mask.fits", np.where(drawn, 1.0, np.nan))
    assert (selected(small, mask="mask.fits") == drawn).all()


def test_a_cutout_in_arcsec_holds_the_pixels_in_the_box():
    in_arcsec = solarseg_cli.segment(DISK, k=3, cutout="-240:480,-120:24 arcsec")
    in_pixels = solarseg_cli.segment(DISK, k=3, cutout="412:712,462:522")
    assert in_arcsec.grid == in_pixels.grid
    np.testing.assert_array_equal(in_arcsec.labels, in_pixels.labels)


def test_a_model_brings_its_centres_and_settings(small):
    cli("segment", DISK, "-o", "model.fits", "-k", 30, "--beta", 0.45, "--sigma", 0, "--bands", "171,193,211")
    cli("segment", small, "-o", "x.fits", "--model", "model.fits", "--cutout", "0:9,0:7")
    np.testing.assert_array_equal(labels_of("x.fits"), labels_of("model.fits")[400:407, 480:489])
    np.testing.assert_array_equal(segments("x.fits")["centre_171"], segments("model.fits")["centre_171"])
    assert (segments("x.fits")["npix"] == 0).any()
    refused(2, ["model.fits", "beta = 0.45"], "segment", small, "-o", "y.fits", "--model", "model.fits", "--beta", 0.3)
    in_memory = solarseg_cli.segment(small, model=solarseg_cli.read_product("x.fits"))
    np.testing.assert_array_equal(in_memory.labels, labels_of("x.fits"))


def test_a_model_labels_a_wholly_saturated_field():
    model, peak = solarseg_cli.segment(list(FLARE.glob("*T01-44*"))), read_images(FLARE.glob("*T02-02*"))
    peak[211][0][:] = 16383
    result = solarseg_cli.segment(write_set("peak", peak), model=model)
    result.save("x.fits")
    assert set(np.unique(labels_of("x.fits"))) <= {0, 21}
    assert result.segments["npix"][20] > 4000


@pytest.mark.shared
@pytest.mark.filterwarnings("ignore")
def test_sensitivity_is_aiapys():
    utilities = import_module("aiapy.calibrate." + ("utils" if find_spec("aiapy.calibrate.utils") else "util"))
    ours, theirs = read_degradation_table(TABLE), utilities.get_correction_table(TABLE)
    for time in ("2010-06-01", "2011-02-15T01:44", "2014-01-01", "2018-07-07", "2026-01-01"):
        for band in BANDS:
            expected = degradation(band * u.AA, Time(time), correction_table=theirs)[0].value
            assert ours.sensitivity(band, datetime.fromisoformat(time)) == pytest.approx(expected, rel=1e-6)
    assert ours.sensitivity(335, datetime(2040, 1, 1)) == pytest.approx(0.1722, abs=1e-4)


@pytest.mark.shared
def test_a_model_undoes_ten_years_of_lost_sensitivity(small):
    then = [0.9137, 0.7525, 0.8764, 0.8872, 0.8251, 0.4435]
    now = [0.9032, 0.5072, 0.7399, 0.4930, 0.4022, 0.1722]
    images = small_images()
    for (image, header), dimming in zip(images.values(), np.divide(now, then), strict=True):
        image *= dimming
        header["T_OBS"] = header["T_OBS"].replace("2014", "2024")
    cli("segment", small, "-o", "model.fits")
    cli("segment", write_set("late", images), "-o", "x.fits", "--model", "model.fits", "--degradation-table", TABLE)
    assert np.mean(labels_of("x.fits") == labels_of("model.fits")) > 0.995
