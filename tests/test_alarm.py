"""`sizer causal --alarm`: its rate, its causality, its memory, and the way from an archive to it."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from helpers import COMMAND, ROOT, assert_valid_fits, cli, labels_of, refused, small_images
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import owens_t

from solarseg_cli.pipeline.sizer.api import sizer
from solarseg_cli.pipeline.sizer.timeseries.tails import recent_table
from solarseg_cli.products import store
from solarseg_cli.products.scalespace import read_scalespace
from solarseg_cli.scalespace.timeseries import find_rises, watch
from solarseg_cli.scalespace.timeseries.watching import crossing_level, lead_in
from solarseg_cli.times import now

sys.path.append(str(ROOT / "benchmarks"))
from calibration.timeseries import ar, power_law, white

START = np.datetime64("2015-02-26T00:00:00")
ALARM = ["sizer", "causal", "curve.csv", "--alarm"]


def stamp(slot):
    return START + np.asarray(slot) * np.timedelta64(180, "s")


def write(y, slots=None, path="curve.csv"):
    slots = np.arange(len(y)) if slots is None else slots
    Path(path).write_text("time,rate\n" + "".join(f"{stamp(slot)},{y[slot]:.4f}\n" for slot in slots))


def flaring(count, *onsets, seed=0):
    t = np.arange(count)
    flares = (15 * (t >= onset) * np.exp(-np.abs(t - onset) / 15) for onset in onsets)
    return 100 + ar(np.random.default_rng(seed), count, 0.8) + sum(flares)


def announced(*arguments):
    """The slot of each line."""
    lines = cli(*ALARM, *arguments).stdout.splitlines()
    return [int((np.datetime64(line.split()[0]) - START) / np.timedelta64(180, "s")) for line in lines]


def rises_in(y, **options):
    return find_rises(watch(np.arange(len(y)), y, **options))


@pytest.mark.parametrize("noise", [white, lambda r, n: ar(r, n, 0.9), lambda r, n: power_law(r, n, 1), power_law])
@pytest.mark.parametrize("gaps", [False, True])
def test_the_rate_of_false_alarms_is_as_set(noise, gaps):
    random, x = np.random.default_rng(1), np.arange(16_000.0)
    kept = (random.random(len(x)) > 0.1) & (x % 480 > 24) if gaps else x >= 0
    y = np.array([noise(random, len(x)) for _ in range(16)])
    watched = watch(x[kept], y[:, kept], false_alarm=250)  # over all 16, so one in 4000 for each
    assert 32 <= sum(len(find_rises(watched, curve)) for curve in range(16)) <= 128  # 64 are expected


def test_the_crossing_level_inverts_owens_formula():
    correlation = np.array([[0.0, 0.6, 0.99]])
    level = crossing_level(np.array(1e-5), correlation, np.array([[1e9]]))
    assert 2 * owens_t(level, np.sqrt((1 - correlation) / (1 + correlation))) == pytest.approx(1e-5, rel=0.01)


@settings(max_examples=10)
@given(st.integers(0, 300), st.integers(0, 99))
def test_later_data_change_nothing(count, seed):
    random = np.random.default_rng(seed)
    x, y = np.cumsum(random.choice([1, 1, 1, 2, 30], 300)), np.cumsum(random.standard_t(2, 300))
    whole, early = watch(x, y), watch(x[:count], y[:count])
    for name in ("slope", "sd", "threshold"):
        np.testing.assert_array_equal(getattr(whole, name)[..., :count], getattr(early, name))


def test_the_tail_gives_what_the_whole_gives():
    x, y, lead = np.arange(4000.0), flaring(4000), lead_in(3700)
    whole, tail = watch(x, y, first=3700), watch(x[lead:], y[lead:], first=3700 - lead)
    assert lead > 1000
    np.testing.assert_array_equal(whole.sd[..., 3700:], tail.sd[..., -300:])
    np.testing.assert_array_equal(whole.threshold[..., 3700:], tail.threshold[..., -300:])


@pytest.mark.parametrize("seed", range(4))
def test_a_long_rise_is_one_and_a_fall_is_none(seed):
    t, noise = np.arange(1200), white(np.random.default_rng(seed), 1200)
    assert [900 < rise.seen < 930 for rise in rises_in(noise + 0.5 * np.clip(t - 900, 0, 150), false_alarm=1e6)] == [
        True
    ]
    assert rises_in(noise - 30 * (t > 900), false_alarm=1e6) == []


def test_a_giant_flare_does_not_deafen_it():
    y = flaring(900, 700) + 1e4 * (np.arange(900) == 500)
    assert [rise.seen for rise in rises_in(y)] == [500, 700]


def test_a_mostly_empty_label_soon_stops_ringing_for_its_flicker():
    random = np.random.default_rng(0)
    y = (random.random(3000) < 0.01) * random.uniform(1, 2, 3000) + 100 * (np.arange(3000) == 2900)
    seen = [rise.seen for rise in rises_in(y)]
    assert seen[0] == np.flatnonzero(y[15:])[0] + 15  # the first is news
    assert [time for time in seen if time > 800] == [2900]


def test_each_rise_is_announced_once_as_the_series_grows():
    y, heard = flaring(420, 300, 345), {}
    for count in [1, 2, 9, 40, 299, *range(301, 420, 9), 420, 420]:
        write(y[:count])
        if slots := announced():
            heard[count] = slots
    assert heard == {301: [300], 346: [345]}
    Path("curve.csv.alarm.json").unlink()
    assert announced() == [300, 345]  # as one run over it all


def test_slots_that_come_late_are_examined():
    y, slots = flaring(600, 300, 500), np.arange(600)
    write(y, slots[(slots < 295) | (slots > 370)])
    assert announced() == [500]
    write(y, slots[slots != 300])
    assert announced() == [301]
    write(y, np.append(slots[::-1], slots[290:310]))  # in any order, and some twice
    assert announced() == []
    write(y, slots[200:])  # a rolling file
    assert announced() == []


def test_a_rolling_series_gives_old_samples_no_second_chance():
    y = flaring(700, seed=3)
    for stop in range(200, 700, 100):
        write(y, np.arange(stop - 200, stop))
        assert all(slot >= stop - 100 for slot in announced("--false-alarm", "1h")) or stop == 200


def test_json_and_quiet():
    write(flaring(290, 300))
    assert cli(*ALARM, "--json").output == ""
    write(flaring(310, 300))
    (rise,) = json.loads(cli(*ALARM, "--json").stdout)["rises"]
    assert (rise["time"], rise["after"], rise["y"]) == (str(stamp(300)), str(stamp(297)), "rate")
    assert cli(*ALARM, "--json").output == ""
    assert announced("-q", "--state", "other.json") == [300]


def test_overlapping_runs_announce_it_once():
    write(flaring(310, 300))
    runs = [subprocess.Popen([*COMMAND, *ALARM], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(len(run.communicate()[0].splitlines()) for run in runs) == [0, 1]
    assert [run.returncode for run in runs] == [0, 0]


def test_refusals():
    write(flaring(310, 300))
    Path("notes.json").write_text('{"mine": 1}')
    refused(65, ["notes.json", "not the state"], *ALARM, "--state", "notes.json")
    refused(74, ["no folder"], *ALARM, "--state", "nowhere/state.json")
    refused(65, ["absent.csv"], "sizer", "causal", "absent.csv", "--alarm")
    refused(2, ["--false-alarm", "--alarm"], "sizer", "causal", "curve.csv", "--false-alarm", "1d")
    assert "--false-alarm" in cli(*ALARM, "--significance", 0.01, status=2).stderr
    assert "--history" in cli(*ALARM, "--bandwidths", "1d", status=2).stderr
    Path("notes.fits").write_text("mine")
    cli(*ALARM, "-o", "notes.fits", "--state", "curve.csv.alarm.json", status=74)
    assert announced() == [300]  # none of those lost it


@pytest.mark.fitsverify
def test_the_map_follows_the_series():
    y = flaring(310, 300)
    for count in (1, 310):
        write(y[:count])
        cli(*ALARM, "-o", "latest.fits", "--plot")
        assert_valid_fits("latest.fits")
    found = read_scalespace(Path("latest.fits")).map
    assert found.features["time"].tolist() == [f"{stamp(300)}.000"]
    assert np.flatnonzero(found.flagged.any(axis=0))[0] == 300
    np.testing.assert_array_equal(sizer("causal", "curve.csv", alarm=True).map.classes, found.classes)


def test_only_the_end_of_a_series_product_is_read():
    def save(count):
        columns = {"time": np.datetime_as_string(stamp(np.arange(count)), "ms").repeat(2).astype("S23")}
        columns |= {"label": np.tile([1, 2], count), "total_171": curves[:, :count].T.ravel()}
        hdus, provenance = [store.table_hdu("SERIES", columns)], store.Provenance("track", {}, [], "")
        store.write_product(Path("series.fits"), "series", provenance, hdus, overwrite=True)

    curves = np.array([np.zeros(5000), flaring(5000, 4900)])
    arguments = ["sizer", "causal", "series.fits", "--y", "total_171", "--label", "all", "--alarm"]
    save(4890)
    assert cli(*arguments, "--false-alarm", "3000d").output == ""
    save(5000)
    assert cli(*arguments, "--false-alarm", "3000d").output.startswith(f"{stamp(4900)} rise in total_171, label 2 ")
    assert len(recent_table(Path("series.fits"), None, float(stamp(4999).astype(int)), 2048)) < 2 * 3300


@pytest.mark.parametrize(("columns", "heard"), [("label,npix", [300, 440]), ("label,other", [300, 306, 350, 440])])
def test_a_brightening_that_passes_through_the_segments_rings_once(columns, heard):
    t = np.arange(450)
    steps = {1: 40 * (t >= 306), 2: 50 * (t >= 300), 3: 90 * (t >= 300) * (t < 350), 4: 30 * (t >= 440)}
    steps[5] = 70 * (t >= 350)  # what label 3 loses
    curves = {label: flaring(len(t), seed=label) + step for label, step in steps.items()}
    rows = (f"{stamp(slot)},{label},9,{y[slot]}\n" for slot in t for label, y in curves.items())
    Path("curve.csv").write_text(f"time,{columns},total\n{''.join(rows)}")
    lines = cli(*ALARM, "--y", "total", "--label", "all").stdout.splitlines()
    assert [line.split()[0] for line in lines] == stamp(heard).astype(str).tolist()
    assert ", label 3 of" in lines[0]
    assert lines[0].endswith("also in label 2")


def test_the_state_holds_only_rises_that_can_be_met_again():
    write(flaring(6000, 500, 5000))
    assert announced("--false-alarm", "3000d") == [500, 5000]
    assert [len(rises) for rises in json.loads(Path("curve.csv.alarm.json").read_text())["rises"].values()] == [1]
    assert announced("--false-alarm", "3000d") == []


def test_from_the_archive_to_the_alarm(archive):
    """Real frames with photon noise and a flickering Sun, of which a patch brightens at slot 34."""
    random, onset, patch = np.random.default_rng(0), 34, np.s_[8:18, 8:18]
    frames, flicker = small_images(slice(430, 494), slice(500, 564)), 1 + 0.005 * ar(random, 38, 0.8)
    first = (now() - timedelta(hours=3)).replace(minute=0, second=0, microsecond=0)
    gains = {94: 8, 131: 6, 171: 4, 193: 4, 211: 5, 335: 8}

    def publish(slot):
        images = {}
        for band, (image, header) in frames.items():
            mean = np.clip(image, 0, None) * flicker[slot]
            mean[patch] *= gains[band] if slot >= onset else 1
            images[band] = random.poisson(mean) + random.normal(0, 1, mean.shape), header
        archive.add(first + timedelta(minutes=3 * slot), "nrt", images)

    publish(0)
    cli("fetch", "latest")
    cli("segment", "latest", "-o", "reference.fits", "-k", 5)
    heard = {}
    for slot in range(1, 38):
        if slot != 20:  # never published
            publish(slot)
        if slot > 30 or slot % 10 == 1:  # slot by slot round the onset, and in batches before it
            cli("segment", "latest", "--model", "reference.fits", "-o", "products/", "--catch-up", "40min", "-q")
            cli("track", "products/", "-o", "series.fits", "-q")
            printed = cli("sizer", "causal", "series.fits", "--y", "total_171", "--label", "all", "--alarm", "--json")
            heard |= {slot: json.loads(printed.stdout)["rises"]} if printed.output else {}

    before, *_, after = (labels_of(path)[patch] for path in sorted(Path("products").glob("seg_*.fits")))
    holder = np.bincount(after.ravel()).argmax()
    assert np.mean(before != after) > 0.5  # the pixels have moved to another label
    assert list(heard) in ([onset], [onset + 1], [onset, onset + 1])
    labels = [rise["label"] for rises in heard.values() for rise in rises]
    assert labels.count(holder) == 1
    assert set(labels) <= set(after.ravel().tolist())

    found = sizer("timeseries", "series.fits", y=["total_171", "rate_193"], label="all").map
    assert found.info["left_out"] == ["rate_193 6"]  # no pixel is saturated
    assert len(found.extra[0]) == 11
    assert len(fits.getdata("series.fits", "SERIES")) == 37 * 6
