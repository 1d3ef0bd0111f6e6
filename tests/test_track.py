"""`solarseg track` as a command: its tables, its files, reruns and refusals."""

import json
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sunpy.map
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.table import Table
from helpers import BANDS, FLARE, NOMINAL, ROOT, SHARED, assert_valid_fits, cli, refused, small_images, stack_of
from matplotlib.path import Path as Polygon
from tracking_helpers import planted, saved

import solarseg_cli
from solarseg_cli.locks import locked
from solarseg_cli.pipeline.track.api import track
from solarseg_cli.pipeline.track.sources import find_sources
from solarseg_cli.products.series import read_series
from solarseg_cli.sky import Grid

A, B = (2, -40, 20, 9), (3, -10, -30, 7)
RERUN = ("track", "products", "-o", "series.fits")
LOSS_PER_DAY = np.array([1, 2, 3, 4, 5, 6]) * 1e-3


def write(*hours, spots=(A, B)):
    return [saved(planted(hour, spots)) for hour in hours]


def summary(*arguments, status=0):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def linear_table(path="table.txt", loss=LOSS_PER_DAY):
    rows = [f"2014-01-01 2014-04-01 10 {band}_THIN 1 {-own} 0 0" for band, own in zip(BANDS, loss, strict=True)]
    Path(path).write_text("\n".join(["T_START T_STOP VER_NUM WAVE_STR EFF_AREA EFFA_P1 EFFA_P2 EFFA_P3", *rows]))
    return path


def assert_same(one, other):
    for name in ("series", "regions", "events"):
        np.testing.assert_equal(getattr(one, name), getattr(other, name))


@pytest.fixture(scope="module")
def flare(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flare")
    cli("segment", FLARE, "-o", folder, "-k", 4)
    return folder


def test_the_flare_has_a_row_for_each_time_and_label(flare):
    cli("track", flare, "-o", "series.fits", "--plot")
    series, products = Table.read("series.fits", "SERIES", mask_invalid=False), sorted(flare.glob("seg_*.fits"))
    assert series["label"].tolist() == [1, 2, 3, 4, 5] * len(products)
    for rows, path in zip(np.split(series.as_array(), len(products)), products, strict=True):
        segments, bands = fits.getdata(path, "SEGMENTS"), fits.getdata(path, "BANDS")
        assert rows["time"][0].decode() == fits.getval(path, "DATE-OBS", "LABELS")
        assert rows["npix"][len(segments) :].sum() == rows["total_171"][len(segments) :].sum() == 0
        for band, exposure in zip(bands["band"], bands["exposure"], strict=True):
            with np.errstate(invalid="ignore"):
                expected = {name: segments[f"{name}_{band}"] for name in ("rate", "phi")}
                expected |= {"total": segments[f"counts_{band}"] / exposure}
                expected |= {"total_error": segments[f"error_{band}"] / exposure}
                expected |= {"rate_error": expected["total_error"] / segments["npix"]}
            for name, values in expected.items():
                np.testing.assert_allclose(rows[f"{name}_{band}"][: len(segments)], values, rtol=1e-6)
    regions = Table.read("series.fits", "REGIONS")
    assert (series["rate_171"].unit, regions["area_raw"].unit, regions["hgc_lon"].unit) == ("adu/s", u.Mm**2, "deg")
    bare = {"time", "track_id", "label", "npix", "clipped_spatial", "from_track", "to_track"}
    assert {name for name in regions.colnames if regions[name].unit is None} == bare
    assert len(set(regions["track_id"][(regions["label"] == 5) & (regions["npix"] > 1000)])) == 1
    assert Path("series.png").stat().st_size > 50_000


def test_a_refitted_series_is_one_series():
    cli("segment", FLARE, "-o", "products/", "-k", 3, "--refit", "--every", "6min")
    assert len({fits.getval(path, "MODELID", "LABELS") for path in Path("products").glob("seg_*")}) > 1
    assert summary(*RERUN)["times"] >= 3


def test_one_product_prints_its_areas_and_writes_nothing():
    (path,) = write(0, spots=[(2, 0, 0, 20)])
    row = next(line.split() for line in cli("track", path).stdout.splitlines() if line.split()[:2] == ["2", "2"])
    cap = 2 * np.pi * 696**2 * (1 - np.cos(np.radians(20)))
    assert float(row[4].replace(",", "")) == pytest.approx(cap, rel=0.01)
    assert os.listdir() == ["products"]


def test_the_regions_are_headed_in_plain_words():
    printed = cli("track", *write(0), "--label", "1+2,3").stdout
    assert "2 connected regions of 1500 arcsec2 or more, in labels 1+2, 3 (+ joins labels into one region)" in printed


def test_a_coronal_hole_mask_joins_its_labels():
    product = planted(0, [A, B])
    settings = {**product.provenance.settings, "mask": ["coronal-hole"]}
    series = track(replace(product, provenance=replace(product.provenance, settings=settings)))
    assert series.regions["npix"].tolist() == [np.count_nonzero(product.labels)]


@pytest.mark.fitsverify
@pytest.mark.parametrize("least", ["0", "1e9px"])
def test_valid_fits_with_and_without_regions(least):
    Path("products").mkdir()
    write(0)[0].rename("products/séance [1].fits")
    for hours in (1, 2):
        write(hours)
        cli(*RERUN, "--min-area", least, "--outlines", "o.ecsv")
    assert_valid_fits("series.fits")
    assert "séance [1].fits" in dict(read_series(Path("series.fits")).provenance.inputs)


def test_the_figure_follows_the_series_but_replaces_no_other_file():
    write(0)
    Path("series.png").write_text("mine")
    assert "series.png" in cli(*RERUN, "--plot", status=74).stderr
    Path("series.png").unlink()
    cli(*RERUN, "--plot")
    first = Path("series.png").read_bytes()
    write(6, spots=[])
    cli(*RERUN, "--plot")
    assert Path("series.png").read_bytes() != first


def test_cron_with_pruning_and_a_late_product():
    for hour in (0, 6, 18, 12, 24):
        (path,) = write(hour)
        assert summary(*RERUN)["added"] == 1
        path.unlink()
    assert not summary(*RERUN)["written"]
    assert_same(read_series(Path("series.fits")), track([planted(hour, [A, B]) for hour in (0, 6, 12, 18, 24)]))


def test_products_are_not_read_twice_and_make_sees_the_series_as_new():
    first, second = write(0, 6)
    cli(*RERUN)
    content = Path("series.fits").read_bytes()
    first.write_bytes(first.read_bytes()[:2880].ljust(5760, b"\xff"))
    second.write_bytes(b"")
    os.utime("series.fits", (0, 0))
    assert cli(*RERUN, "-q").output == ""
    assert Path("series.fits").read_bytes() == content
    assert Path("series.fits").stat().st_mtime > 0


def test_a_series_among_its_own_products():
    write(0, 6)
    Path("products/notes.txt").write_text("")
    fits.PrimaryHDU(np.zeros((3, 3))).writeto("products/other.fits")
    cli("track", "products", "-o", "products/series.fits")
    write(12)
    assert summary("track", *Path("products").glob("se*.fits"), "-o", "products/series.fits")["added"] == 1


def test_a_remade_product_replaces_its_rows_and_keeps_the_ids():
    write(0, 6, 12)
    cli(*RERUN)
    saved(planted(6, [(2, -40, 20, 12), B], recipe="again"))
    assert summary(*RERUN)["added"] == 0
    series = read_series(Path("series.fits"))
    assert series.regions["track_id"].tolist() == [1, 2, 3] * 3
    assert series.at(1)["npix"][1] > 1.5 * series.at(2)["npix"][1]


def test_bad_products_are_named_and_the_rest_are_taken():
    good, cut = write(0, 6)
    cut.write_bytes(cut.read_bytes()[:-4000])
    shutil.copy(good, "products/copy.fits")
    planted(0, [A], recipe="rival").save("products/twin.fits")
    solarseg_cli.segment(stack_of(small_images()), k=3).save("products/unplaced.fits")
    result = cli(*RERUN, "-q", status=65)
    causes = [(cut.name, "cut off"), ("twin", "same time"), ("unplaced", "plain arrays")]
    lines = result.stderr.splitlines()
    assert all(name in line and cause in line for line, (name, cause) in zip(lines, causes, strict=True))
    assert len(read_series(Path("series.fits")).times) == 1


@pytest.mark.parametrize("cause", ["--model", "pixels"])
def test_products_that_do_not_belong_together(cause):
    write(0)
    product = planted(6, [A])
    centres = product.segments | {"centre_94": product.segments["centre_94"] + 0.01}
    change = {"segments": centres} if cause == "--model" else {"grid": Grid.north_up((200, 200), (99.5, 99.5), 2.4)}
    stray = saved(replace(product, **change))
    refused(65, [stray.name, cause], "track", "products")
    cli(*RERUN, status=65)
    assert not Path("series.fits").exists()
    cli("track", "products/seg_20140101_000000.fits", "-o", "series.fits")
    refused(65, [stray.name, "series.fits", "--overwrite"], "track", stray, "-o", "series.fits")
    write(12)  # a series that stands is not held up by a stray
    assert summary(*RERUN, status=65)["added"] == 1


def test_settings_hold_until_overwritten():
    write(0)
    cli(*RERUN, "--label", "2+3", "--min-area", "20px")
    write(6)
    refused(74, ["--label 2+3", "--overwrite"], *RERUN, "--label", "2")
    kept = {"label": "2+3", "min-area": "2000arcsec2"}
    assert summary(*RERUN)["settings"] == summary(*RERUN, "--min-area", "2000 arcsec2")["settings"] == kept
    assert summary("track", "products", "--config", "series.fits")["settings"] == kept
    assert summary(*RERUN, "--label", "2", "--overwrite")["settings"]["label"] == "2"


def test_overlapping_and_killed_runs():
    write(0)
    cli(*RERUN)
    write(6)
    with locked(Path(".series.fits.lock")):
        refused(75, ["series.fits", "another run"], *RERUN)
    (left := Path(".solarseg-partial-series-0123456789ab")).write_text("half")
    assert summary(*RERUN)["added"] == 1
    assert not left.exists()


def test_a_damaged_series_is_not_replaced():
    write(0)
    cli(*RERUN)
    whole = Path("series.fits").read_bytes()
    Path("series.fits").write_bytes(whole[:-5760])
    refused(65, ["series.fits", "cut off", "--overwrite"], *RERUN)
    Path("series.fits").write_bytes(whole[:-3000])
    refused(74, ["series.fits", "--overwrite"], *RERUN)


@pytest.mark.parametrize(
    ("status", "words", "arguments"),
    [
        (2, ["--label", "1 to 3"], ["products", "--label", "7"]),
        (2, ["--label", "twice"], ["products", "--label", "1-2", "--label", "2+3"]),
        (2, ["--label hot"], ["products", "--label", "hot"]),
        (2, ["--min-area", "unit"], ["products", "--min-area", "100"]),
        (2, ["--plot", "-o"], ["products", "--plot"]),
        (2, [".csv"], ["products", "-o", "series.png"]),
        (2, ["--outlines", ".reg"], ["products", "--outlines", "o.txt"]),
        (2, ["own files"], ["products", "-o", "s.ecsv", "--outlines", "s.ecsv"]),
        (65, ["no segmentation"], ["."]),
        (65, ["absent.fits"], ["absent.fits"]),
        (65, ["not a solarseg product"], [next(FLARE.iterdir())]),
        (74, ["never overwritten"], ["products", "-o", "products/seg_20140101_000000.fits", "--overwrite"]),
        (74, ["no folder"], ["products", "-o", "absent/series.fits"]),
        (74, ["mine.reg", "--overwrite"], ["products", "--outlines", "mine.reg"]),
    ],
)
def test_refusals(status, words, arguments):
    write(0)
    Path("mine.reg").write_text("circle(1,2,3)")
    refused(status, words, "track", *arguments)


@pytest.mark.parametrize("suffix", ["csv", "ECSV"])
def test_text_tables_are_extended_and_restored(suffix):
    def run(**options):
        return cli("track", "products", "-o", f"s.{suffix}", **options)

    def table(name=""):
        return Table.read(f"s{name}.{suffix}", format=f"ascii.{suffix.lower()}")

    (first,) = write(0, spots=[A])
    (mine := Path(f"s_regions.{suffix}")).write_text("mine")
    assert mine.name in run(status=74).stderr
    mine.unlink()
    run()
    shutil.copy(f"s.{suffix}", "stale")
    first.unlink()
    write(6)
    run()
    os.replace("stale", f"s.{suffix}")  # as a run leaves it that is killed after writing the product
    os.utime(f"s.{suffix}", (0, 0))
    mine.unlink()
    run()
    assert table()["time"].tolist() == ["2014-01-01T00:00:00.000"] * 4 + ["2014-01-01T06:00:00.000"] * 4
    assert table()["rate_171"][:2].tolist() == [100, 200]
    assert table("_regions")["track_id"].tolist() == [1, 2, 1, 2, 3]
    assert table("_events")["event"].tolist() == ["birth"]
    assert table()["area_raw"].unit == (u.Mm**2 if suffix == "ECSV" else None)


def test_outlines_lie_on_the_regions(disk_product):
    for target in ("o.reg", "o.ecsv", "each/"):
        cli("track", disk_product, "--label", "1", "--outlines", target)
    assert Path("o.reg").read_text() == next(Path("each").iterdir()).read_text()
    solar_map, regions, table = sunpy.map.Map(disk_product), track(disk_product, label=1).regions, Table.read("o.ecsv")
    shapes = re.findall(r"^(-?)polygon\(([\d.,]+)\) #.* tag=\{track (\d+)\}", Path("o.reg").read_text(), re.MULTILINE)
    areas = np.zeros(len(regions["npix"]) + 1)
    for (sign, corners, number), ring in zip(shapes, table.group_by("ring").groups, strict=True):
        x, y = np.array(corners.split(","), float).reshape(-1, 2).T - 1  # DS9 counts from 1
        areas[int(number)] += float(f"{sign}0.5") * abs(x @ np.roll(y, 1) - y @ np.roll(x, 1))
        if not sign:
            sky = SkyCoord(ring["hpc_x"].quantity, ring["hpc_y"].quantity, frame=solar_map.coordinate_frame)
            np.testing.assert_allclose(np.array(solar_map.wcs.world_to_pixel(sky))[:, :-1], [x, y], atol=0.02)
            ours = np.argwhere(solar_map.data == 1)[:, ::-1]
            assert Polygon(np.column_stack([x, y])).contains_points(ours).sum() >= regions["npix"][int(number) - 1]
    np.testing.assert_array_equal(areas[1:], regions["npix"])


def test_past_thirty_days_all_rates_are_corrected():
    for days in (0, 20, 40, 60):
        saved(planted(24 * days, labels=planted(0, [A]).labels, gains=1 - LOSS_PER_DAY * days))
        assert summary(*RERUN, "--degradation-table", linear_table())["corrected"] == (days > 30)
        rates = read_series(Path("series.fits")).series["rate_335"][::4]
        np.testing.assert_allclose(rates, 100 if days > 30 else [100, 88][: len(rates)], rtol=1e-6)
    series = read_series(Path("series.fits"))
    for band in BANDS:
        np.testing.assert_allclose(series.series[f"phi_{band}"][::4], NOMINAL[band] / sum(NOMINAL.values()), rtol=1e-3)
        np.testing.assert_allclose(series.series[f"total_{band}"][1::4], 200 * series.series["npix"][1], rtol=1e-6)
    np.testing.assert_allclose(series.regions["mean_intensity"][1::2], 200, rtol=0.02)
    errors = series.series["total_error_335"][::4]
    np.testing.assert_allclose(errors[0] / errors, [1, 0.88, 0.76, 0.64], rtol=1e-6)

    assert not summary(*RERUN)["written"]  # and no table is asked for
    cli(*RERUN, "--degradation-table", linear_table(loss=np.zeros(6)))
    np.testing.assert_allclose(read_series(Path("series.fits")).series["rate_335"][::4], [100, 88, 76, 64], rtol=1e-6)


@pytest.mark.shared
def test_the_correction_is_aiapys():
    table = next((SHARED / "aia" / "tables").glob("*response_table.txt"))
    series = track([planted(0), planted(24 * 3000)], degradation_table=table)
    np.testing.assert_allclose(100 / series.series["rate_335"][::4], [0.4435, 0.1722], atol=1e-4)  # from aiapy 0.12.1


def test_a_dem_that_comes_later_fills_its_rows(flare):
    Path("products").mkdir()
    first, _ = (Path(shutil.copy(path, "products")) for path in sorted(flare.glob("seg_*.fits"))[:2])
    cli(*RERUN)
    cli("dem", first, "-o", "products/dem_1.fits", "--degradation-table", linear_table(), "-q")
    first.unlink()
    assert summary(*RERUN)["written"]
    series, fitted = read_series(Path("series.fits")), fits.getdata("products/dem_1.fits", "DEM")
    assert np.isfinite(fitted["mean_logt"]).any()
    assert series.series["dem_flagged"][:4].tolist() == [flag not in ("ok", "empty") for flag in fitted["flag"]]
    np.testing.assert_allclose(series.series["mean_logt"], [*fitted["mean_logt"], *[np.nan] * 6], rtol=1e-6)
    assert not summary(*RERUN)["written"]
    stated = [one.stated_time() for one in find_sources([Path("products")], None, print)]
    assert stated == [str(time)[:19] for time in series.times]


def test_the_manuals_overlay():
    Path("sample_data").symlink_to(FLARE.parent)
    cli("track", saved(planted(0, [A])), "--label", 2, "--outlines", "hole.ecsv")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / "track.md").read_text("utf-8"), re.S | re.M)
    exec(blocks[0], names := {})
    assert len(names["axes"].lines) == 1


def test_span_bounds_a_series_and_keeps_its_ids(monkeypatch):
    write(*range(4))
    cli(*RERUN, "--span", "2h")
    write(*range(4, 8))
    assert summary(*RERUN, "--span", "2h")["added"] == 3
    bounded, whole = read_series(Path("series.fits")), track("products")
    np.testing.assert_equal(bounded.times, whole.times[-3:])
    np.testing.assert_equal(bounded.at(0), whole.at(5))
    monkeypatch.setattr("solarseg_cli.pipeline.track.sources.Source.read", None)
    monkeypatch.setattr("solarseg_cli.pipeline.track.sources.file_digest", None)
    assert not summary(*RERUN, "--span", "2h")["written"]
