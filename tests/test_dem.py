"""The dem command, its product and its export."""

import json
import os
import shutil
import sys
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from helpers import BANDS, FLARE, ROOT, TABLE_FILE, assert_valid_fits, cli, refused, small_images, stack_of, write_set

import solarseg_cli
from solarseg_cli.aia.degradation import read_degradation_table
from solarseg_cli.aia.response import shipped_response
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.dem.api import dem
from solarseg_cli.pipeline.dem.settings import dem_settings
from solarseg_cli.thermal import inference

sys.path.append(str(ROOT / "benchmarks"))
from thermal_checks import DISK_SENSITIVITY, write_disk_table

QUICK = ("--floor", "0.4")  # a looser posterior takes fewer steps


@pytest.fixture(autouse=True)
def _table(_own_folder_and_environment):
    os.environ["SOLARSEG_DEGRADATION_TABLE"] = str(write_disk_table(Path("table.txt").absolute()))


@pytest.fixture(scope="module")
def disk_dem(disk_product):
    path, table = disk_product.with_name("dem.fits"), write_disk_table(disk_product.with_name("table.txt"))
    assert cli("dem", disk_product, "-o", path, "--degradation-table", table, "--export").stderr == ""
    return path


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return solarseg_cli.segment(write_set(tmp_path_factory.mktemp("few"), small_images()), k=3)


@pytest.fixture
def seg(few):
    few.save("seg.fits")
    return "seg.fits"


def at(segmentation, time):
    provenance = replace(segmentation.provenance, recipe=f"made at {time}")
    return replace(segmentation, viewpoint=replace(segmentation.viewpoint, time=time), provenance=provenance)


def altered(segmentation, row, **values):
    columns = {name: column.copy() for name, column in segmentation.segments.items()}
    for name, value in values.items():
        columns[name][row] = value
    return replace(segmentation, segments=columns)


def test_real_disk_converges_and_fits_within_its_errors(disk_dem, disk_product):
    table, segments = Table.read(disk_dem, "DEM"), Table.read(disk_product, "SEGMENTS")
    assert table["label"].tolist() == list(range(1, 21))
    assert set(table["flag"]) == {"ok"}
    assert table["rhat"].max() < 1.05
    assert table["ess"].min() >= 400
    assert (table["dem_low"] > 0).all()
    assert ((table["dem_low"] < table["dem"]) & (table["dem"] < table["dem_high"])).all()
    assert (table["dem"].unit, table["em"].unit, table["predicted_171"].unit) == ("cm-5 K-1", "cm-5", "adu/s")
    logt = np.asarray(table["logt"][0])
    emission = np.asarray(table["dem_mean"]) * 10**logt * np.log(10) * 0.05
    for band, response in zip(BANDS, shipped_response().matrix(BANDS, logt), strict=True):
        observed = np.asarray(segments[f"rate_{band}"]) / DISK_SENSITIVITY[band]
        assert np.asarray(table[f"observed_{band}"]) == pytest.approx(observed)
        assert np.asarray(table[f"error_{band}"]) == pytest.approx(0.1 * observed, rel=0.01)
        assert np.asarray(table[f"predicted_{band}"]) == pytest.approx(emission @ response, rel=1e-3)
        assert np.asarray(table[f"predicted_{band}"]) == pytest.approx(observed, rel=0.1)


def test_export_feeds_demregpy_and_its_mean_logt_agrees(disk_dem):
    from demregpy import dn2dem

    arguments = dict(np.load(disk_dem.with_suffix(".npz")))
    assert arguments.pop("label").tolist() == list(range(1, 21))
    assert arguments.pop("band").tolist() == list(BANDS)
    theirs, _, _, chi2, _ = dn2dem(**arguments)
    logt, table = np.linspace(5.7, 7, 27), fits.getdata(disk_dem, "DEM")
    emission = theirs * np.diff(arguments["temps"])
    assert chi2.max() < 3
    assert table["mean_logt"] == pytest.approx(emission @ logt / emission.sum(axis=1), abs=0.1)
    assert table["em"] == pytest.approx(emission.sum(axis=1), rel=0.35)


@pytest.mark.fitsverify
def test_product_is_valid_fits(disk_dem):
    assert_valid_fits(disk_dem)


def test_product_names_its_segmentation_and_paints_maps(disk_dem, disk_product):
    product, source = solarseg_cli.read_product(disk_dem), solarseg_cli.read_product(disk_product)
    assert (product.source.recipe, product.source.model_id) == (source.provenance.recipe, source.model_id)
    assert product.source.time == source.viewpoint.time
    assert [name for name, _ in product.provenance.inputs] == ["disk.fits", "table.txt", "temperature_response.csv"]
    painted = product.paint("mean_logt")
    assert (painted[source.labels == 7] == product.table["mean_logt"][6]).all()
    assert (np.isnan(painted) == (source.labels == 0)).all()


def test_figure_needs_the_product_alone(disk_dem):
    shutil.copy(disk_dem, "only.fits")
    cli("plot", "only.fits")
    assert Path("only.png").stat().st_size > 100_000
    assert (
        sum(len(axes.collections) == 1 and len(axes.texts) == 1 for axes in solarseg_cli.plot("only.fits").axes) == 20
    )


def test_rerun_is_skipped_and_other_settings_are_refused(seg):
    first = json.loads(cli("dem", seg, "-o", "é [1].fits", "--export", "rates.npz", "--json", *QUICK).stdout)
    again = json.loads(cli("dem", seg, "-o", "é [1].fits", "--export", "rates.npz", "--json", "--floor=40%").stdout)
    assert first["written"]
    assert again == first | {"written": False}
    assert "up to date" in cli("dem", seg, "-o", "é [1].fits", "--config", "é [1].fits").stdout
    refused(74, ["é [1].fits", "--overwrite"], "dem", seg, "-o", "é [1].fits")
    refused(74, ["rates.npz", "--overwrite"], "dem", seg, "-o", "new.fits", "--export", "rates.npz")
    refused(74, ["input"], "dem", seg, "-o", seg, "--overwrite")
    same = dem(seg, floor=0.4, degradation_table="table.txt")
    assert same.segments["mean_logt"].tolist() == [row["mean_logt"] for row in first["segments"]]


def test_faults_are_flagged_in_the_table_and_on_stderr(few):
    odd = altered(few, 0, counts_193=few.segments["counts_193"][0] / 300)
    odd = altered(odd, 1, **{f"counts_{band}": -1 for band in BANDS})
    altered(odd, 2, npix=0, **{f"{name}_{band}": 0 for band in BANDS for name in ("counts", "error")}).save("odd.fits")
    result = cli("dem", "odd.fits", "-o", "dem.fits", "-q", "--export", *QUICK)
    assert result.stderr.splitlines() == [
        "solarseg: odd.fits: no signal: segment 2",
        "solarseg: odd.fits: poor fit: segment 1",
    ]
    table = fits.getdata("dem.fits", "DEM")
    assert table["flag"].tolist() == ["poor fit", "no signal", "empty"]
    assert np.isfinite(table["mean_logt"]).tolist() == [True, False, False]
    assert np.load("dem.npz")["label"].tolist() == [1]
    assert cli("dem", "odd.fits", "-o", "dem.fits", *QUICK).stdout.splitlines()[-1].split()[-2:] == ["-", "empty"]


def test_chains_go_on_until_they_agree_or_are_flagged(seg, monkeypatch):
    monkeypatch.setattr(inference, "ROUNDS", (8, 200))
    assert dem(seg, corrected=True, floor=0.4).segments["draws"].tolist() == [16 * 208] * 3
    monkeypatch.setattr(inference, "ROUNDS", (8,))
    assert "not converged: segments 1, 2, 3" in cli("dem", seg, "-o", "dem.fits", *QUICK).stderr
    assert fits.getdata("dem.fits", "DEM")["flag"].tolist() == ["not converged"] * 3


def test_flare_is_hot_and_its_saturated_label_gets_no_dem():
    source = solarseg_cli.segment(sorted(FLARE.glob("*T01-50*")), k=3)
    product = dem(source, corrected=True, logt_range=(5.7, 7.3), floor=0.2)
    assert source.segments["saturated"][-1]
    assert product.segments["label"].tolist() == [1, 2, 3]
    assert np.isnan(product.paint("em")[source.labels == 4]).all()
    assert product.segments["mean_logt"].max() > 6.8
    assert product.per_band("observed") == pytest.approx(source.per_band("rate")[:3])


def test_plasma_above_the_range_is_flagged(few):
    logt = np.linspace(5.5, 8, 51)
    rates = shipped_response().matrix(BANDS, logt) @ (1e28 * np.exp(-0.5 * ((logt - 7.15) / 0.07) ** 2))
    counts = rates * few.segments["npix"][0] * few.bands["exposure"]
    hot = altered(few, 0, **{f"counts_{band}": count for band, count in zip(BANDS, counts, strict=True)})
    assert dem(hot, corrected=True, floor=0.15).segments["flag"].tolist() == ["above range", "ok", "ok"]
    wide = dem(hot, corrected=True, floor=0.15, logt_range="5.7:7.4").segments
    assert wide["flag"][0] == "ok"
    assert wide["mean_logt"][0] == pytest.approx(7.15, abs=0.05)


def test_figure_of_nothing_fitted(few):
    dark = altered(few, slice(None), **{f"counts_{band}": -1 for band in BANDS})
    figure = solarseg_cli.plot(dem(dark, corrected=True))
    figure.draw_without_rendering()
    assert [text.get_text() for axes in figure.axes for text in axes.texts] == [f"{n}\nno signal" for n in (1, 2, 3)]


def test_undated_counts_need_corrected_and_any_bands_do():
    source = solarseg_cli.segment(stack_of(small_images())[2:4], bands=(171, 193), k=2)
    source.save("plain.fits")
    refused(65, ["plain.fits", "no date", "--corrected"], "dem", "plain.fits", "-o", "dem.fits")
    cli("dem", "plain.fits", "-o", "out", "--corrected", *QUICK)
    table = fits.getdata("out/dem_plain.fits", "DEM")
    assert (table["mean_logt_high"] - table["mean_logt_low"]).min() > 0.5


def test_late_dates_hold_the_table_and_widen_the_floor(few):
    at(few, datetime(2014, 2, 1) + timedelta(days=20 * 365.25)).save("late.fits")
    assert "20.0 years" in cli("dem", "late.fits", "-o", "dem.fits", "--floor", "0.3,94=0.5").stdout
    bands, held = fits.getdata("dem.fits", "BANDS"), np.array(list(DISK_SENSITIVITY.values()))
    assert fits.getval("dem.fits", "HELDYRS", "DEM") == pytest.approx(20)
    assert bands["sensitivity"] == pytest.approx(held)
    assert bands["floor"] == pytest.approx(np.hypot([0.5] + [0.3] * 5, np.log(held) / 5 * 20))


@pytest.mark.shared
def test_solarsofts_table_is_held_from_june_2020():
    table, end = read_degradation_table(TABLE_FILE), datetime(2020, 6, 1, 12)
    for band in BANDS:
        assert table.sensitivity(band, datetime(2014, 1, 1)) == pytest.approx(DISK_SENSITIVITY[band], abs=1e-4)
        assert table.last_change(band) == end
        assert table.sensitivity(band, datetime(2035, 1, 1)) == table.sensitivity(band, end)
        drifts = [table.unknown_drift(band, datetime(year, 6, 1)) for year in (2019, 2025, 2035)]
        assert drifts[0] == 0 < drifts[1] == pytest.approx(drifts[2] / 3, rel=1e-2)


@pytest.mark.shared
def test_table_comes_from_the_data_folder(seg):
    del os.environ["SOLARSEG_DEGRADATION_TABLE"]
    Path("store").mkdir()
    shutil.copy(TABLE_FILE, "store")
    cli("dem", seg, "-o", "dem.fits", "--data-dir", "store", *QUICK)
    assert fits.getdata("dem.fits", "BANDS")["sensitivity"] == pytest.approx(list(DISK_SENSITIVITY.values()), abs=1e-4)


def test_batch_finishes_the_good_names_the_bad_and_resumes(few):
    Path("in").mkdir()
    for hour in range(4):
        at(few, datetime(2014, 1, 1, hour)).save(f"in/seg{hour}.FITS")
    shutil.copy("in/seg0.FITS", "in/same.fits")
    Path("in/cut.fits").write_bytes(Path("in/same.fits").read_bytes()[:9000])
    replace(at(few, datetime(2014, 1, 1)), provenance=few.provenance).save("twin.fits")
    arguments = "dem", "in", "twin.fits", "-o", "in", "--overwrite", *QUICK
    result = cli(*arguments, "--threads", 2, status=65)
    assert [line.split()[1] for line in sorted(result.stderr.splitlines())] == ["in/cut.fits:", "twin.fits:"]
    assert sorted(Path("in").glob("dem*")) == [Path(f"in/dem_20140101_0{hour}0000.fits") for hour in range(4)]
    before = Path("in/dem_20140101_020000.fits").read_bytes()
    column = fits.getdata("in/dem_20140101_020000.fits", "DEM")["dem"].copy()
    Path("in/dem_20140101_020000.fits").write_bytes(before[:5760])
    assert "1 written, 3 up to date, 2 failed" in cli(*arguments, "--threads", 1, status=65).stdout
    assert (fits.getdata("in/dem_20140101_020000.fits", "DEM")["dem"] == column).all()


@pytest.mark.parametrize(
    ("status", "words", "arguments"),
    [
        (2, ["--floor", "0.01 to 1"], ["--floor", "10"]),
        (2, ["--floor", "BAND=SHARE"], ["--floor", "304=0.2"]),
        (2, ["--floor"], ["--floor", "0,2"]),
        (2, ["--logt-range", "5.5:8"], ["--logt-range", "7:6"]),
        (2, ["--logt-range"], ["--logt-range", "4:7"]),
        (2, ["--prior-length"], ["--prior-length", "0"]),
        (2, ["--export", ".npz"], ["--export", "seg.fits"]),
        (2, ["folder"], ["seg.fits"]),
        (2, [".fits"], ["-o", "dem.npz"]),
        (2, ["takes no name"], ["-o", "out", "--export", "x.npz"]),
        (65, ["seg.fits", "response table"], ["--degradation-table", "seg.fits"]),
        (65, ["absent.txt"], ["-o", "out", "--degradation-table", "absent.txt"]),
        (74, ["no folder"], ["-o", "absent/dem.fits"]),
    ],
)
def test_refusals(seg, status, words, arguments):
    refused(status, words, "dem", seg, "-o", "dem.fits", *arguments)


def test_other_files_are_refused(disk_dem):
    Path("empty").mkdir()
    refused(65, ["dem.fits", "not a solarseg segmentation"], "dem", disk_dem, "-o", "x.fits")
    refused(65, ["absent.fits"], "dem", "absent.fits", "-o", "x.fits")
    assert "empty: there is no segmentation" in cli("dem", "empty", "-o", "out", status=65).stderr
    assert not Path("out").exists()


def test_table_without_area_is_refused():
    Path("zero.txt").write_text(Path("table.txt").read_text().replace("0.4435", "0"))
    with pytest.raises(BadInputError, match="band 335"):
        read_degradation_table(Path("zero.txt")).sensitivity(335, datetime(2014, 1, 1))


@pytest.mark.parametrize("spelt", ["94=0.3,0.1", "10 %, 94 = 30%", "094=.3", {94: 0.3}, ["0.1", "94=0.3"]])
def test_floors_as_people_type_them(spelt):
    assert dem_settings({"floor": spelt}).floor == "0.1,94=0.3"
