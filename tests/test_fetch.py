import json
import os
import time
from base64 import b64decode
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from astropy.io import fits
from helpers import BANDS, SHARED, TABLE_FILE, assert_valid_fits, cli, labels_of, small_images, write_set
from hypothesis import given
from hypothesis import strategies as st
from mock_archive import TABLE, MockArchive, at_time, tree_path

import solarseg_cli
from solarseg_cli.archive import client
from solarseg_cli.errors import ArchiveError
from solarseg_cli.pipeline.moments import read_request
from solarseg_cli.pipeline.series.executors import SETS_AT_ONCE
from solarseg_cli.times import now

SLOT = "2015-02-26T20:56"


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE_S", 0.01)


def fetched(*arguments):
    return [(one["source"], one["time"]) for one in json.loads(cli("fetch", *arguments, "--json").stdout)["sets"]]


def stored():
    return sorted(path for path in Path("data").rglob("*") if "fits" in path.name)


def fails(status, words, *arguments):
    result = cli(*arguments, status=status)
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize(
    "typed",
    [
        ["2015-02-26 20:57"],
        ["2015-02-26", "20:57"],
        ["2015/02/26T20:57:00Z"],
        ["2015.02.26_20:57:35_TAI"],
        ["2015-02-26T21:57+01:00"],
        ["2015-02-26", "15:57", "-05:00"],
        ["26 Feb 2015 20:57"],
        ["20150226_2057"],
    ],
)
def test_times_as_typed(typed):
    assert read_request(typed, None).start == datetime(2015, 2, 26, 20, 57)


@given(st.datetimes(datetime(2010, 1, 1), datetime(2040, 1, 1)), st.sampled_from("-/."), st.sampled_from("T _"))
def test_any_time_reads_back(moment, dash, gap):
    typed = f"{moment:%Y{dash}%m{dash}%d{gap}%H:%M:%S}"
    assert read_request([typed], None).start == moment.replace(microsecond=0)


@pytest.mark.parametrize("command", [["fetch"], ["segment", "-o", "out/"]])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["01/02/2015"], "ambiguous"),
        (["2015-02-30"], "not a time"),
        (["2015-02-01", "2015-02-02"], "--every"),
        (["2015-02-02", "2015-02-01", "--every", "1h"], "before it starts"),
        (["2015-02-01", "--every", "12s"], "has a set each"),
        (["2015-02-01", "--every", "5"], "unit"),
        (["2011-01-01", "2026-01-01", "--every", "2min"], "1,000,000"),
        (["2015-02-01", "--base-url", "file:///etc"], "http"),
    ],
)
def test_bad_requests(archive, command, arguments, words):
    fails(2, [words], *command, *arguments)
    assert (archive.requests, os.listdir()) == ([], [])


def test_a_time_gives_the_product_of_its_files(archive):
    archive.add(SLOT)
    result = cli("segment", "2015-02-26T20:57", "-o", "a.fits")
    assert "definitive synoptic set of 2015-02-26T20:56:00" in result.stderr
    assert fits.getval("a.fits", "ARCHIVE") == "synoptic"
    cli("segment", write_set("files", small_images()), "-o", "b.fits")
    np.testing.assert_array_equal(labels_of("a.fits"), labels_of("b.fits"))
    np.testing.assert_array_equal(solarseg_cli.segment(datetime(2015, 2, 26, 20, 57)).labels, labels_of("a.fits"))


def test_an_existing_path_beats_a_time(archive):
    cli("segment", write_set("2015-02-26", small_images()), "-o", "a.fits")
    assert archive.requests == []


@pytest.mark.shared
@pytest.mark.fitsverify
def test_the_real_midnight_files(archive, disk_product):
    """Band 211 of this slot starts on the day before."""
    midnight = datetime(2014, 1, 1)
    for band in BANDS:
        real = SHARED / "aia" / "archive-files" / f"AIA20140101_0000_{band:04d}.fits"
        archive.files[tree_path("synoptic", midnight, band)] = real.read_bytes()
    cli("segment", "2014-01-01", "-o", "a.fits")
    assert len(archive.downloads()) == 6
    np.testing.assert_array_equal(labels_of("a.fits"), labels_of(disk_product))
    assert_valid_fits("a.fits")


def test_what_is_here_needs_no_network_and_damage_is_mended(archive):
    archive.add(SLOT)
    (found,) = solarseg_cli.fetch(SLOT)
    archive.requests.clear()
    cli("smooth", "2015-02-26T20:57", "-o", "cube.fits")
    assert archive.requests == []
    whole = found.paths[2].read_bytes()
    found.paths[2].write_bytes(whole[:9000] + b"x" + whole[9001:])
    assert "damaged" in cli("fetch", SLOT).stderr
    assert (len(archive.downloads()), found.paths[2].read_bytes()) == (1, whole)
    archive.stop()
    assert fetched("2015-02-26T21:00") == [("synoptic", f"{SLOT}:00")]


@pytest.mark.parametrize("fault", ["html", "cut", "short", "flip", "flip-header", "503", "500", "hang-up"])
def test_a_passing_fault_is_retried(archive, fault):
    archive.add(SLOT)
    archive.faults["_0171"] = [fault]
    (found,) = solarseg_cli.fetch(SLOT)
    assert len(archive.downloads()) == 7
    assert found.paths[2].read_bytes() == archive.files[tree_path("synoptic", found.slot, 171)]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("html", "web page"),
        ("cut", "cut off"),
        ("short", "cut off"),
        ("flip", "DATASUM"),
        ("503", "503"),
        ("stall", "timed out"),
        ("drip", "--deadline"),
    ],
)
def test_a_lasting_fault_stores_nothing_bad(archive, fault, words):
    archive.add(SLOT)
    archive.faults["2056_0171"] = fault
    fails(69, ["AIA20150226_2056_0171.fits", words], "segment", SLOT, "-o", "a.fits", "--deadline", "1s")
    assert not Path("a.fits").exists()
    assert all(path.read_bytes() in archive.files.values() and "0171" not in path.name for path in stored())


def test_a_server_that_is_down(archive):
    archive.stop()
    fails(69, ["127.0.0.1", "refused"], "segment", SLOT, "-o", "a.fits")
    fails(69, ["refused"], "segment", "latest", "-o", "out/")
    fails(69, ["refused"], "fetch", "2015-01-01", "2015-02-01", "--every", "1h", "-q")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("flaw", "words"),
    [
        ({"bands": BANDS[:-1]}, "335 is absent"),
        ({"QUALITY": 0x10000}, "dark frame"),
        ({"QUALITY": -(2**31)}, "no image"),
        ({"EXPTIME": 0.0}, "exposure"),
    ],
)
def test_a_flawed_slot_gives_way_to_the_nearest_good_one(archive, flaw, words):
    archive.add("2015-02-26T21:00", **flaw)
    fails(65, ["no good set within 10 min", words], "fetch", "2015-02-26T21:00", "--source", "synoptic")
    archive.add("2015-02-26T20:54")
    archive.add("2015-02-26T21:04", QUALITY=0x104)  # harmless
    result = cli("fetch", "2015-02-26T21:00", "--json")
    assert words in result.stderr
    assert all("_2104_" in name for name in json.loads(result.stdout)["sets"][0]["files"])


def test_the_source_is_chosen_by_who_has_the_time(archive):
    for slot, source in [("2020-01-01T00:00", "synoptic"), ("2020-01-01T00:00", "nrt"), ("2020-01-01T00:06", "nrt")]:
        archive.add(slot, source)
    assert fetched("2020-01-01T00:00") == [("synoptic", "2020-01-01T00:00:00")]
    assert fetched("2020-01-01T00:06") == fetched("latest") == [("nrt", "2020-01-01T00:06:00")]
    assert fetched("2020-01-01T00:00", "--source", "nrt") == [("nrt", "2020-01-01T00:00:00")]
    fails(75, ["no data yet", "00:06"], "fetch", "2020-01-02")
    fails(75, ["no data yet"], "fetch", "2999-01-01")
    fails(65, ["2010-05-13"], "fetch", "2005-01-01")


def test_halves_from_two_sources_make_no_set(archive):
    archive.add("2020-01-01T00:00", "synoptic", bands=BANDS[:3])
    archive.add("2020-01-01T00:00", "nrt", bands=BANDS[3:])
    fails(65, ["no good set"], "segment", "2020-01-01", "-o", "a.fits")
    assert fetched("2020-01-01", "--bands", "94,171") == [("synoptic", "2020-01-01T00:00:00")]


def test_level1_gets_its_header_from_the_query(archive):
    archive.delay_s = 0.02
    archive.add("2015-02-26T20:56:59", "level1")
    cli("segment", "2015-02-26T20:57", "--source", "level1", "-o", "a.fits")
    assert archive.most_busy == 1
    cli("segment", write_set("files", at_time(small_images(), datetime(2015, 2, 26, 20, 56, 59))), "-o", "b.fits")
    assert fits.FITSDiff(
        "a.fits", "b.fits", ignore_hdus=["PRIMARY", "INPUTS"], ignore_comments=["*"], ignore_keywords=["CHECKSUM"]
    ).identical
    assert fetched("latest", "--source", "level1") == [("level1", "2015-02-26T20:56:59")]


def test_the_trees_are_fetched_in_parallel(archive):
    archive.delay_s = 0.3
    archive.add(SLOT)
    cli("fetch", SLOT)
    assert archive.most_busy > 1


@pytest.mark.parametrize(
    ("change", "taken"),
    [
        ({"QUALITY": "0x00000004"}, "20:56:59"),
        ({"QUALITY": "MISSING"}, "20:56:59"),
        ({"QUALITY": "0x00010000"}, "20:57:11"),
        ({"QUALITY": "-2147483648"}, "20:57:11"),
        ({"QUALITY": "2147483648"}, "20:57:11"),
        ({"image": "NoDataDirectory"}, "20:57:11"),
        ({"EXPTIME": "MISSING"}, "20:57:11"),
    ],
)
def test_level1_records(archive, change, taken):
    archive.add("2015-02-26T20:56:59", "level1")
    archive.add("2015-02-26T20:57:11", "level1")
    archive.records[3].update(change)
    assert fetched("2015-02-26T20:57", "--source", "level1") == [("level1", f"2015-02-26T{taken}")]


@pytest.mark.shared
def test_a_recorded_jsoc_reply_is_understood():
    from solarseg_cli.archive.level1 import _records

    exchanges = json.loads((SHARED / "aia" / "replies" / "show-and-files.json").read_text())
    (record,) = _records(exchanges[0]["response"]["body"].encode())
    assert (record["T_REC"], record["image"]) == ("2025-01-15T00:00:11Z", "/SUM95/D1825993008/S00000/image_lev1.fits")


def test_a_range_includes_its_end_and_a_date_is_its_day(archive):
    for slot in ("01T00", "01T12", "02T00"):
        archive.add(f"2015-01-{slot}:00")
    listing = cli("fetch", "2015-01-01", "2015-01-02", "--every", "12h", "--dry-run").stdout
    assert "3 sets; 18 files to fetch, about 19 MB" in listing
    assert (archive.downloads(), stored()) == ([], [])
    assert len(fetched("2015-01-01", "--every", "6h")) == 2  # the other two are gaps
    assert (
        "6 files to fetch, about 6 MB"
        in cli("fetch", "2015-01-01", "latest", "--every", "12h", "--dry-run", "--source", "synoptic").stdout
    )
    assert len(fetched("2015-01-01", "2015-01-02", "--every", "12h")) == 3
    fails(65, ["no good set in this range"], "fetch", "2014-01-01", "--every", "12h")


def grow_older(days):
    for path in Path("data").rglob("*"):
        os.utime(path, (time.time() - days * 86400,) * 2)


def test_keep_removes_only_our_downloads(archive):
    archive.add(SLOT)
    archive.add("2015-02-27T00:00")
    (old,) = solarseg_cli.fetch(SLOT)
    (mine := old.paths[0].with_name("AIA20150226_1000_0094.fits")).write_bytes(b"mine")
    old.paths[1].write_bytes(b"put here by hand")
    grow_older(10)
    (new,) = solarseg_cli.fetch("2015-02-27")
    assert len(stored()) == 13
    cli("fetch", "2015-02-27", "--keep", "1w")
    assert [path.absolute() for path in stored()] == sorted([mine, old.paths[1], *new.paths])


def test_latest_is_kept_for_two_days_unless_it_was_asked_for_by_time(archive):
    slots = [now().replace(minute=0, second=0, microsecond=0) - timedelta(hours=ago) for ago in (3, 2, 1)]
    for slot in slots:
        grow_older(3)
        archive.add(slot, "nrt")
        cli("fetch", "latest")
        cli("fetch", slots[0], "--source", "nrt")
    assert {path.name[12:16] for path in stored()} == {f"{slot:%H%M}" for slot in slots[::2]}


def test_a_proxy_from_the_environment(archive, monkeypatch):
    proxy = MockArchive()
    proxy.add(SLOT)
    monkeypatch.setenv("http_proxy", proxy.url)
    cli("fetch", SLOT)
    proxy.stop()
    assert archive.requests == []
    assert all(request.startswith(archive.url) for request in proxy.requests)


def test_a_password_in_an_address_is_not_shown(archive):
    archive.faults["/"] = "503"
    address = archive.environment["SOLARSEG_BASE_URL"].replace("//", "//me:secret@")
    assert "secret" not in cli("fetch", SLOT, "--base-url", address, status=69).output


@pytest.mark.parametrize("address", ["http://me:secret@127.0.0.1:99999", "http://me:secret/1@127.0.0.1", "me:secret@x"])
def test_nor_is_it_shown_when_the_address_is_refused(address):
    result = cli("fetch", SLOT, "--base-url", address, status=2)
    assert "--base-url" in result.stderr
    assert "secret" not in result.output


@pytest.mark.parametrize("proxy", ["http://me:secret@127.0.0.1:port", "socks5://me:secret@127.0.0.1:9"])
def test_nor_that_of_a_proxy(archive, monkeypatch, proxy):
    monkeypatch.setenv("all_proxy", proxy)
    message = cli("fetch", SLOT, status=69).output
    assert "proxy" in message
    assert "secret" not in message


def test_a_redirect_takes_its_own_proxy_and_leaves_the_password_behind(archive, monkeypatch):
    proxy, mirror = MockArchive(), MockArchive()
    mirror.add(SLOT)
    proxy.faults["/"] = f"302 {mirror.url}"
    monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//gate:key@"))
    monkeypatch.setenv("no_proxy", mirror.url.removeprefix("http://"))
    cli("fetch", SLOT, "--base-url", archive.environment["SOLARSEG_BASE_URL"].replace("//", "//me:s\u20ac%2F@"))
    proxy.stop()
    mirror.stop()
    assert len(mirror.downloads()) == len(proxy.downloads()) == 6
    logins = [
        b64decode(proxy.headers[0][name].split()[1]).decode() for name in ("Authorization", "Proxy-Authorization")
    ]
    assert logins == ["me:s\u20ac/", "gate:key"]
    assert not any("Authorization" in name for headers in mirror.headers for name in headers)


def test_a_loop_of_redirects_ends(archive):
    archive.faults["/"] = f"301 {archive.url}"
    fails(69, ["redirects"], "fetch", SLOT)


def test_retry_after_is_honoured(archive, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time", SimpleNamespace(sleep=(pauses := []).append))
    archive.add(SLOT)
    archive.faults["_0094"] = ["429 7", "503 soon"]
    cli("fetch", SLOT)
    assert pauses == [7, 2 * client.FIRST_PAUSE_S]
    archive.faults["/"] = "503 3600"  # past the deadline
    archive.requests.clear()
    fails(69, ["503"], "fetch", "2015-01-01", "--every", "1h")
    assert len(archive.requests) <= SETS_AT_ONCE


def test_absent_slots_share_a_connection(archive):
    archive.add(SLOT)
    cli("fetch", "2015-01-01", status=65)
    assert len(archive.requests) > 10
    assert len(archive.clients) == 1


def test_bad_files_do_not_hide_the_good_ones_after_them(archive):
    for minute in range(0, 24, 2):
        archive.announce(slot := datetime(2015, 2, 26, 20, minute), "synoptic")
        archive.files[tree_path("synoptic", slot, 94)] = b"no image"
        archive.faults[tree_path("synoptic", slot, 94)] = ["html", "500", "403"][minute % 3]
    archive.add(SLOT)
    arguments = ["2015-02-26T20:00", SLOT, "--every", "2min", "--source", "synoptic", "--json"]
    result = cli("fetch", *arguments, status=69)
    assert [one["time"] for one in json.loads(result.stdout)["sets"]] == [f"{SLOT}:00"]
    assert len(result.stderr.splitlines()) <= 7
    with pytest.raises(ArchiveError):
        solarseg_cli.fetch("2015-02-26T20:00", SLOT, every="28min", within="0")


def test_what_a_killed_download_leaves_is_pruned(archive, monkeypatch):
    archive.add(SLOT)
    with monkeypatch.context() as killed:
        killed.setattr("solarseg_cli.archive.verification.verify", Mock(side_effect=KeyboardInterrupt))
        killed.setattr(Path, "unlink", Mock())
        cli("fetch", SLOT, status=130)
    assert len(stored()) == 1
    grow_older(10)
    cli("fetch", "--keep", "1w")
    assert os.listdir("data/synoptic") == os.listdir("data/receipts/asked") == []


def test_a_file_system_without_locks(archive, monkeypatch):
    """Lustre without -o flock. Newer versions of filelock fall back on a marker file."""
    archive.add(SLOT)
    monkeypatch.setattr("filelock.FileLock.acquire", Mock(side_effect=NotImplementedError))
    fails(74, ["no locks"], "fetch", SLOT)


@pytest.mark.shared
def test_the_table_is_pinned_and_fetched_once(archive):
    archive.files[TABLE] = TABLE_FILE.read_bytes() + b"\n"
    fails(69, ["SHA-256"], "fetch", "--tables")
    archive.files[TABLE] = TABLE_FILE.read_bytes()
    archive.requests.clear()
    paths = {cli("fetch", "--tables").stdout.strip() for _ in range(2)}
    assert (archive.requests, Path(paths.pop()).read_bytes()) == ([TABLE], TABLE_FILE.read_bytes())
