import json
import os
import random
import shlex
import shutil
import subprocess
import sys
import time
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
from astropy.io import fits
from cron_helpers import crontab_jobs
from helpers import (
    BANDS,
    COMMAND,
    FLARE,
    ROOT,
    TABLE_FILE,
    cli,
    disk_images,
    labels_of,
    process,
    refused,
    small_images,
    write_set,
)
from mock_archive import TABLE, at_time
from PIL import Image
from sklearn.metrics import confusion_matrix

import solarseg_cli
from solarseg_cli.aia import finding, observation
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.locks import locked
from solarseg_cli.times import now

START = datetime(2014, 1, 1)
GAIN = dict(zip(BANDS, (1.975, 1.473, 1.122, 0.962, 0.880, 0.576), strict=True))


def scene(step):
    """The field drifts, so that a fit to each frame would give other centres."""
    return small_images(columns=slice(480 + 4 * (step % 50), 640 + 4 * (step % 50)))


def write_series(count, folder="sets", first=0):
    for step in range(first, first + count):
        write_set(folder, at_time(scene(step), START + timedelta(hours=step)), f"{step}_{{band}}.fits")
    return Path(folder)


def products(folder):
    return sorted(Path(folder).glob("seg_*.fits"))


def inodes(folder):
    return {path.name: path.stat().st_ino for path in products(folder)}


def assert_same_folders(one, other):
    assert sorted(os.listdir(one)) == sorted(os.listdir(other))
    for path in products(one):
        twin = Path(other, path.name)
        assert fits.FITSDiff(path, twin, ignore_keywords=["CHECKSUM"], ignore_comments=["*"]).identical


def recent(minutes_ago):
    moment = now().replace(second=0, microsecond=0)
    return moment - timedelta(minutes=moment.minute % 3 + minutes_ago)


def test_a_series_has_one_model_which_later_runs_reuse():
    cli("segment", write_series(4), "-o", "out", "-k", 6)
    first = inodes("out")
    assert list(first) == [f"seg_20140101_0{hour}0001.fits" for hour in range(4)]
    summary = json.loads(cli("segment", write_series(2, first=20), "-o", "out", "--json").stdout)
    assert [one["written"] for one in summary["products"]] == [False] * 4 + [True] * 2
    assert first.items() <= inodes("out").items()
    results = [solarseg_cli.read_product(path) for path in products("out")]
    assert {(one.model_id, one.k) for one in results} == {(json.loads(Path("out/model.json").read_text())["id"], 6)}
    assert np.mean([one.misfit for one in results[:4]]) == pytest.approx(1, abs=0.02)
    assert results[-1].misfit > 1.1
    for way in (["--model", "out"], ["--model", products("out")[3]], ["--config", products("out")[3]]):
        cli("segment", *Path("sets").glob("0_*"), "-o", "one.fits", "--overwrite", *way)
        np.testing.assert_array_equal(labels_of("one.fits"), results[0].labels)


def test_the_fit_draws_on_the_whole_series():
    write_series(11)
    images = scene(0)
    for band in (94, 131):
        images[band][0][40:60, 40:60] *= 200
    write_set("sets", at_time(images, START + timedelta(hours=11)), "11_{band}.fits")
    cli("segment", "sets", "-o", "out", "-k", 6)
    assert (labels_of(products("out")[-1])[45:55, 45:55] == 6).all()
    assert not (labels_of(products("out")[0]) == 6).any()


def test_other_settings_need_overwrite(small):
    cli("segment", write_series(2), "-o", "out", "-k", 6)
    cli("segment", small, "-o", "other.fits", "-k", 6)
    refused(74, ["out", "k = 6, not 7", "--overwrite"], "segment", "sets", "-o", "out", "-k", 7)
    refused(74, ["other centres"], "segment", "sets", "-o", "out", "--model", "other.fits")
    before = Path("out/model.json").read_bytes()
    cli("segment", "sets", "-o", "out", "--model", "other.fits", "--cutout", "0:999,0:9", "--overwrite", status=65)
    assert Path("out/model.json").read_bytes() == before
    cli("segment", "sets", "-o", "out", "-k", 7, "--overwrite")
    assert [fits.getval(path, "NSEG", "LABELS") for path in products("out")] == [7, 7]
    Path("out/model.json").write_text(Path("out/model.json").read_text().replace("0.4", "0.5"))
    refused(65, ["model.json", "altered"], "segment", "sets", "-o", "out")


def test_refit_matches_labels_to_the_last_frame():
    for step in range(4):
        images = scene(0)
        images[94][0][:60] *= 1 + step  # reorders the centres by warmth
        write_set("sets", at_time(images, START + timedelta(hours=step)), f"{step}_{{band}}.fits")
    cli("segment", "sets", "-o", "out", "-k", 5, "--refit")
    results = [solarseg_cli.read_product(path) for path in products("out")]
    assert len({one.model_id for one in results}) == 4
    assert any((np.diff(one.segments["logt_proxy"]) < 0).any() for one in results)
    last = solarseg_cli.segment(list(Path("sets").glob("3_*")), model=results[2])
    assert set(solarseg_cli.compare(last, results[3]).relabelling.items()) == {(n, n) for n in range(1, 6)}
    assert "4 up to date" in cli("segment", "sets", "-o", "out").stdout


def kept_share(images, disk_product):
    cli("segment", write_set("later", images), "--model", disk_product, "-o", "later.fits")
    before = labels_of(disk_product)
    return (labels_of("later.fits") == before)[before > 0].mean()


def test_labels_survive_a_flares_exposures(disk_product):
    images = disk_images()
    for (image, header), factor in zip(images.values(), (0.2, 0.05, 0.1, 0.01, 0.1, 1), strict=True):
        image *= factor
        header["EXPTIME"] *= factor
    assert kept_share(images, disk_product) > 0.99


@pytest.mark.shared
def test_labels_survive_ten_years(archive, disk_product):
    archive.files[TABLE] = TABLE_FILE.read_bytes()
    images = at_time(disk_images(), datetime(2024, 1, 1))
    # From aiapy, for 2024 and for 2014.
    lost = np.divide([0.9032, 0.5072, 0.7399, 0.4930, 0.4022, 0.1722], [0.9137, 0.7525, 0.8764, 0.8872, 0.8251, 0.4435])
    for (image, _), factor in zip(images.values(), lost, strict=True):
        image *= factor
    assert kept_share(images, disk_product) > 0.99
    assert archive.requests == [TABLE]
    assert TABLE_FILE.name in fits.getdata("later.fits", "INPUTS")["name"]


def test_under_fresh_noise_each_label_overlaps_itself_most(disk_product):
    images, rng = disk_images(), np.random.default_rng(1)
    for band, (image, _) in images.items():
        image += rng.normal(0, np.sqrt((GAIN[band] * np.nan_to_num(image).clip(0) + 1.45) / 16))
    kept_share(images, disk_product)
    table = confusion_matrix(labels_of(disk_product).ravel(), labels_of("later.fits").ravel())
    assert table.argmax(axis=1).tolist() == list(range(21))


def test_bad_sets_are_named_and_stop_nothing():
    sets = write_series(5)
    (sets / "1_171.fits").unlink()
    (sets / "2_94.fits").write_bytes((sets / "2_94.fits").read_bytes()[:20000])
    fits.setval(sets / "3_211.fits", "QUALITY", value=1 << 13)
    (sets / "notes.fits").write_text("not an image")
    errors = cli("segment", sets, "-o", "out", "-q", status=65).stderr
    assert all(words in errors for words in ("171 is missing", "2_94.fits: the file is cut off", "3_211.fits: QUAL"))
    assert "notes" not in errors
    assert [path.name[13:15] for path in products("out")] == ["00", "04"]


def test_real_flare_frames_as_cubes_and_thinned():
    cli("smooth", FLARE, "-o", "cubes", "--every", "4min", "--sigma", 1)
    cli("segment", "cubes", "-o", "a", "-k", 3)
    cli("segment", FLARE, "-o", "b", "-k", 3, "--every", "4min", "--sigma", 1)
    assert 1 < len(products("a")) == len(products("b")) < len(os.listdir(FLARE)) / 6
    for one, other in zip(products("a"), products("b"), strict=True):
        np.testing.assert_array_equal(labels_of(one), labels_of(other))


def test_resuming_decodes_no_image_and_needs_no_download(archive, monkeypatch):
    for step in range(4):
        archive.add(START + timedelta(hours=step), images=scene(step), QUALITY=0x10000 * (step == 2))
    arguments = ["segment", "2014-01-01", "2014-01-01T03:00", "--every", "1h", "-o", "range", "--keep", "0"]
    assert "3 written, 1 skipped" in cli(*arguments).stdout
    assert "dark frame" in Path("range/skipped.csv").read_text()
    assert list(Path("data").rglob("*.fits")) == []
    cli("segment", write_series(3), "-o", "files")
    monkeypatch.setattr(observation, "read_pixels", None)
    archive.requests.clear()
    assert "0 written, 3 up to date" in cli(*arguments).stdout
    assert "0 written, 3 up to date" in cli("segment", "sets", "-o", "files").stdout
    assert not any(f"_0{hour}00_" in path for path in archive.downloads() for hour in (0, 1, 3))


def test_resuming_from_files_reads_only_the_headers_of_what_has_changed(monkeypatch):
    sets, read = write_series(3), []
    cli("segment", sets, "-o", "out", "-k", 3)
    monkeypatch.setattr(finding, "_scan_version", lambda path, _: read.append(path.name[0]) or scan(path))
    assert "0 written, 3 up to date" in cli("segment", sets, "-o", "out").stdout
    assert read == []
    with Path("out/.solarseg.index").open("ab") as index:
        index.write(b'["torn')
    write_set(sets, at_time(scene(9), START + timedelta(hours=1)), "1_{band}.fits")
    products("out")[2].unlink()
    assert "1 written, 1 up to date, 1 failed" in cli("segment", sets, "-o", "out", status=74).stdout
    assert set(read) == {"1", "2"}
    with products("out")[0].open("r+b") as damaged:
        damaged.seek(9000)
        damaged.write(b"damage")
    assert "2 written, 1 up to date" in cli("segment", sets, "-o", "out", "--overwrite").stdout


def test_a_file_that_is_replaced_during_the_listing_is_read_again(monkeypatch):
    sets = write_series(2)
    sound = (late := sets / "1_171.fits").read_bytes()
    late.write_bytes((sets / "1_193.fits").read_bytes())

    def listed_then_mended(*arguments):
        holdings = finding.find_images(*arguments)
        late.write_bytes(sound)
        return holdings

    with monkeypatch.context() as racing:
        racing.setattr("solarseg_cli.pipeline.series.listing.find_images", listed_then_mended)
        cli("segment", sets, "-o", "out", "-k", 3, status=65)
    assert "1 written, 1 up to date" in cli("segment", sets, "-o", "out").stdout


def test_memory_is_flat(monkeypatch):
    monkeypatch.setenv("SOLARSEG_THREADS", "1")
    cli("segment", write_series(1, "warm"), "-o", "model", "-k", 4)
    peaks = []
    for count in (10, 40):
        write_series(count)
        tracemalloc.start()
        cli("segment", "sets", "-o", f"out{count}", "--model", "model")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[1] - peaks[0]) / 30 < 60_000  # one set's headers take ten times that, and its pixels more


def test_latest_catches_up_with_files_that_come_late(archive):
    arguments = ["segment", "latest", "-o", "out/", "-q", "--catch-up", "30min", "-k", 4]
    slots = [recent(15) - timedelta(minutes=3 * step) for step in (20, 3, 2, 1, 0)]
    for slot in (slots[0], slots[1], slots[4]):
        archive.add(slot, "nrt")
    archive.add(slots[2], "nrt", QUALITY=0x40010000)
    archive.add(slots[3], "nrt", bands=BANDS[:4])
    assert cli(*arguments).output == ""
    first, record = inodes("out"), Path("out/skipped.csv").read_text()
    assert list(first) == [f"seg_{slot:%Y%m%d_%H%M%S}.fits" for slot in (slots[1], slots[4])]
    assert all(words in record for words in ("dark frame", f"\n{slots[3].isoformat()},"))
    archive.add(slots[3], "nrt")
    assert cli(*arguments).output == ""
    assert len(inodes("out").items() - first.items()) == 1
    assert slots[3].isoformat() not in Path("out/skipped.csv").read_text()


def test_latest_on_a_beat(archive):
    for step in range(12):
        archive.add(recent(15 + 3 * step), "nrt")
    cli("segment", "latest", "-o", "out/", "--catch-up", "30min", "--every", "15min", "-k", 3)
    assert len(products("out")) in (2, 3)
    assert {int(path.name[15:17]) % 15 for path in products("out")} == {0}


def test_stale_data_is_one_line_and_75(archive):
    archive.add(recent(9 * 60), "nrt")
    for options, status in ([], 75), (["--max-age", "1d"], 0):
        result = cli("segment", "latest", "-o", "out/", "-q", "--catch-up", "6min", *options, status=status)
        assert len(result.output.splitlines()) == (status > 0)
    assert len(products("out")) == 1
    archive.announce(recent(15), "nrt")  # listed, but with no files
    assert "--max-age" in cli("segment", "latest", "-o", "out/", "-q", "--catch-up", "6min", status=75).stderr


def test_an_archive_that_lists_slots_but_delivers_none_goes_stale(archive):
    archive.add(recent(7 * 60), "nrt")
    archive.add(recent(15), "nrt", bands=BANDS[:5])
    arguments = ["segment", "latest", "-o", "out/", "-q", "--catch-up", "8h", "-k", 3]
    assert "--max-age is 6 h" in cli(*arguments, status=75).stderr
    archive.add(recent(90), "nrt")  # as before an eclipse
    assert cli(*arguments, "--max-age", "1h").output == ""


def test_an_overlapping_run_steps_back():
    cli("segment", write_series(1), "-o", "out")
    write_series(2)
    with locked(Path("out/.solarseg.lock")):
        refused(75, ["another run"], "segment", "sets", "-o", "out")


def on_path():
    """An environment as bare as cron's, in which ``solarseg`` is this checkout's."""
    Path("bin").mkdir()
    Path("bin/solarseg").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    Path("bin/solarseg").chmod(0o755)
    kept = {name: value for name, value in os.environ.items() if name.startswith(("SOLARSEG", "PYTHON", "NUMBA"))}
    return kept | {"PATH": f"{Path.cwd()}/bin:/usr/bin:/bin", "HOME": str(Path.cwd())}


def test_the_shipped_crontab_line(archive):
    slot = recent(15)
    archive.add(slot, "nrt")
    Path("solar").mkdir()
    cli("segment", "latest", "-o", "solar/reference.fits")
    jobs, environment = crontab_jobs(), on_path()
    assert all(job in (ROOT / "docs" / "recipes.md").read_text() for job in jobs)
    for job in jobs:
        run = subprocess.run(job, shell=True, env=environment, capture_output=True, text=True, check=False)
        assert (run.returncode, run.stdout, run.stderr) == (0, "", "")
    assert [path.name for path in products("solar/products")] == [f"seg_{slot:%Y%m%d_%H%M%S}.fits"]


def test_an_idle_run_loads_no_array_library(archive, disk_product):
    archive.add(recent(15), "nrt")
    cli("segment", "latest", "-o", "reference.fits")
    arguments = ["segment", "latest", "--model", "reference.fits", "-o", "out/", "-q", "--plot"]
    cli(*arguments)
    run = process(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert run.returncode == 0
    assert "urllib3" in run.stderr
    assert "numpy" not in run.stderr


def test_the_shipped_makefile(archive):
    for day in (1, 2):
        archive.add(datetime(2014, 1, day))
    shutil.copy(ROOT / "configs" / "Makefile", ".")
    shutil.copy(ROOT / "configs" / "default.yaml", ".")
    environment = on_path()

    def make(*flags):
        return subprocess.run(["make", "DATES=2014-01-01 2014-01-02", *flags], env=environment, check=False).returncode

    assert [make("-q"), make(), make("-q")] == [1, 0, 0]
    assert len({fits.getval(path, "MODELID", "LABELS") for path in Path("products").glob("*.fits")}) == 1
    assert len(list(Path("products").glob("*.fits"))) == 2


def test_twenty_kills_change_nothing(archive):
    count = 30
    for step in range(count):
        archive.add(START + timedelta(hours=step), images=scene(step))
    arguments = ["segment", "2014-01-01", START + timedelta(hours=count - 1), "--every", "1h", "-k", 5, "-q"]
    cli(*arguments, "-o", "calm", "--data-dir", "calm-data")
    rng, seen = random.Random(3), {}
    for _ in range(20):
        # A moment is a random number of requests into the run and a little more, so that it falls amid the work.
        moment = len(archive.requests) + rng.randint(1, 12)
        with subprocess.Popen([*COMMAND, *map(str, arguments), "-o", "killed"]) as child:
            while len(archive.requests) < moment and child.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.05))
            child.kill()
        assert child.returncode in (-9, 0)
        assert seen.items() <= (seen := inodes("killed")).items()
    assert seen
    cli(*arguments, "-o", "killed")
    assert seen.items() <= inodes("killed").items()
    assert_same_folders("calm", "killed")
    assert list(Path("data").rglob(".*")) == []


def test_dask_gives_the_same_products_though_a_worker_dies(monkeypatch):
    from distributed import Client, LocalCluster

    cli("segment", write_series(24), "-o", "local", "-k", 5)
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **places) as cluster, Client(cluster) as client:
        monkeypatch.setattr("solarseg_cli.pipeline.series.executors.__version__", "0.0")
        refused(2, ["need solarseg 0.0"], "segment", "sets", "-o", "dask", "--scheduler", cluster.scheduler_address)
        victim = next(iter(client.run(os.getpid).values()))
        command = [*COMMAND, "segment", "sets", "-o", "dask", "-k", "5", "--scheduler", cluster.scheduler_address]
        with subprocess.Popen(command) as child:
            while len(products("dask")) < 6 and child.poll() is None:
                time.sleep(0.002)
            os.kill(victim, 9)
            assert len(products("dask")) < 24
        assert child.returncode == 0
    assert_same_folders("local", "dask")


def test_a_scheduler_that_is_not_there(small, archive, monkeypatch):
    monkeypatch.setattr("solarseg_cli.pipeline.series.executors.CONNECT_S", 0.2)
    archive.stop()
    refused(
        69, ["no Dask scheduler"], "segment", small, "-o", "out/", "--scheduler", archive.url.replace("http", "tcp")
    )
    refused(2, ["TLS"], "segment", small, "-o", "out/", "--scheduler", archive.url.replace("http", "tls"))
    monkeypatch.setitem(sys.modules, "distributed", None)
    refused(2, ["solarseg[dask]"], "segment", small, "-o", "out/", "--scheduler", "tcp://127.0.0.1:1")


def test_a_movie_keeps_its_colours():
    for step in range(3):
        images = scene(0)
        images[94][0][:20] *= 1 + 30 * (step == 1)  # a label that the other frames lack
        write_set("sets", at_time(images, START + timedelta(hours=step)), f"{step}_{{band}}.fits")
    cli("segment", "sets", "-o", "out", "-k", 5)
    cli("plot", "out")
    assert cv2.VideoCapture("out/movie.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 3
    assert "up to date" in cli("plot", "out").stdout
    cli("plot", *products("out"), "-o", "a.gif")
    with Image.open("a.gif") as movie:
        patches = []
        for frame in range(3):
            movie.seek(frame)
            patches.append(np.array(movie.convert("RGB"), int)[150:300, 850:1200])  # inside the label panel
    assert patches[0].std() > 30
    assert np.abs(patches[0] - patches[1]).mean() < 5
