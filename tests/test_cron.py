"""The shipped crontab over simulated days. benchmarks/soak_cron.py runs it for months, and kills it too."""

import errno
import os
from datetime import timedelta
from unittest.mock import Mock

import pytest
from cron_helpers import START, Machine
from mock_archive import tree_path

from solarseg_cli.archive import client
from solarseg_cli.locks import locked

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


@pytest.fixture
def machine(archive, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE_S", 0.001)
    monkeypatch.setenv("SOLARSEG_BANDS", "171,193")
    monkeypatch.setenv("SOLARSEG_K", "4")
    return lambda cadence: Machine(archive, "home", cadence, side=32).running()


def test_the_disk_levels_off_in_silence(machine, monkeypatch):
    monkeypatch.setenv("SOLARSEG_MAX_AGE", "3d")
    monkeypatch.setattr("solarseg_cli.pipeline.plan.SAME_SENSITIVITY", 100 * DAY)  # there is no table to fetch
    with machine(DAY) as cron:
        cron.eclipses, usage = [(START + day * DAY, START + day * DAY + HOUR) for day in range(2, 50, 6)], []
        for _ in range(8):
            assert cron.watch() == []
            cron.tidy()
            usage.append(cron.disk())
            cron.wait(6 * DAY)
    assert usage[2]["series.fits"][1] < usage[-1]["series.fits"][1]
    assert sum(files for files, _ in usage[-1].values()) <= sum(files for files, _ in usage[-2].values())
    assert [size for _, size in usage[-1].values()] == pytest.approx([size for _, size in usage[-2].values()], rel=0.05)
    skipped = (cron.home / "solar/products/skipped.csv").read_text()
    assert [f"{start:%Y-%m-%d}" in skipped for start, _ in cron.eclipses[:7]] == [False] * 4 + [True] * 3


def test_an_outage_a_full_disk_and_a_bad_file_cost_a_mail_each_and_no_good_slot(machine, archive, monkeypatch):
    with machine(HOUR) as cron:
        assert cron.watch() == []

        cron.wait(8 * HOUR)
        archive.faults["/"] = "hang-up"
        assert ["cannot reach" in line for line in cron.watch()] == [True]
        archive.faults.clear()

        with monkeypatch.context() as full:
            full.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
            assert ["No space" in line for line in cron.watch()] == [True]

        archive.faults[tree_path("nrt", bad := cron.published - HOUR, 171)] = "short"
        assert ["cut off" in line for line in cron.watch()] == [True]
        assert cron.watch() == []
    slots = [START + step * HOUR for step in range(-4, 8)]
    assert cron.times() == [slot for slot in slots if slot not in (bad, START - 3 * HOUR)]  # the second is the dark
    assert f'{bad.isoformat()},"failed: ' in (cron.home / "solar/products/skipped.csv").read_text()


def test_a_run_that_is_catching_up_is_no_fault_but_one_that_is_stuck_is(machine):
    with machine(HOUR) as cron:
        assert cron.watch() == []
        with locked(cron.home / "solar/products/.solarseg.lock"):
            assert cron.watch() == []
            cron.wait(2 * HOUR)
            assert ["another run" in line for line in cron.watch()] == [True]


def test_an_archive_of_gaps_is_not_asked_for_them_all_again(machine, archive):
    with machine(HOUR) as cron:
        assert cron.watch() == []
        cron.wait(3 * DAY)
        archive.files = {name: body for name, body in archive.files.items() if name.endswith(".json")}
        counts = []
        for _ in range(2):
            archive.requests.clear()
            assert ["--max-age" in line for line in cron.watch()] == [True]
            counts.append(len(archive.requests))
    assert counts[1] < counts[0] / 8


@pytest.mark.parametrize("fault", ["503", "500"])
def test_a_slot_that_the_server_fails_to_send_after_an_outage_is_made_later(machine, archive, fault):
    with machine(HOUR) as cron:
        assert cron.watch() == []
        cron.wait(20 * HOUR)
        archive.faults[tree_path("nrt", missed := START + 6 * HOUR, 171)] = fault
        assert len(cron.watch()) == 1
        cron.wait(HOUR)
        assert cron.watch() == []
        assert missed not in cron.times()
        archive.faults.clear()
        assert cron.watch() == []
    assert missed in cron.times()
    assert "to retry" not in (cron.home / "solar/products/skipped.csv").read_text()


def test_a_gap_too_long_to_bridge_is_named_once(machine):
    with machine(HOUR) as cron:
        assert cron.watch() == []
        cron.wait(8 * DAY)
        assert ["too old to catch up" in line for line in cron.watch()] == [True]
        assert cron.watch() == []
