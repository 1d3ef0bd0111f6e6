"""What everyday tables hold, planted: a code for a missing value, a daily cycle, a step among small wiggles."""

import numpy as np
import pytest
from scipy.signal import lfilter

from solarseg_cli import scalespace
from solarseg_cli.scalespace import timeseries, words
from solarseg_cli.scalespace.timeseries.cycles import find_cycle

HOURS = np.arange(1440.0)
DAILY, STEP = 2 * np.sin(2 * np.pi * HOURS / 24), 3.0 * (HOURS >= 960)


def noise(phi=0.0, count=1440, seed=0):
    return lfilter([1], [1, -phi], np.random.default_rng(seed).normal(0, 0.3, count))


def places(found, *kinds):
    return found.features["position"][np.isin(found.features["kind"], kinds)]


@pytest.mark.parametrize("boundary", ["none", "mirror"])
def test_a_stray_value_erases_no_mode(boundary):
    sample = np.append(np.random.default_rng(0).normal([10, 20, 32], 2, (333, 3)), 9999)
    found = scalespace.density(sample, boundary=boundary)
    assert places(found, "peak") == pytest.approx([10, 20, 32], abs=1)
    assert "1 point far from all the rest" in repr(found)


@pytest.mark.parametrize("method", ["regression", "spline", "knots", "variance", "compare"])
def test_a_stray_x_changes_no_feature(method):
    def run(x, y):
        return getattr(scalespace, method)(*([[(x, y), (x, -y)]] if method == "compare" else (x, y)))

    x = np.linspace(0, 10, 300)
    y = 2 * np.exp(-((x - 5) ** 2)) + noise(count=300)
    clean, found = run(x, y), run(np.append(x, 9999), np.append(y, 0))
    assert found.info["strays"]
    assert "strays" not in clean.info
    assert found.features["position"] == pytest.approx(clean.features["position"], abs=0.2)


@pytest.mark.parametrize(
    "method", [scalespace.regression, timeseries.timeseries, scalespace.jump, scalespace.regressogram, timeseries.sinos]
)
def test_a_cycle_is_not_taken_for_red_noise(method):
    options = {"resamples": 60} if method in (scalespace.regressogram, timeseries.sinos) else {}
    found = method(HOURS, DAILY + STEP + noise(0.6, seed=1), **options)
    assert found.info["noise_parameters"]["sd"] == pytest.approx(0.375, rel=0.2)
    assert np.abs(places(found, "rise", "jump", "increase") - 960).min() < 12
    assert "a cycle of period 24 spans" in repr(found)


def test_a_cycle_is_recovered_with_its_harmonics_from_uneven_times():
    x = np.random.default_rng(0).uniform(0, 1000, 2000)
    truth = np.sin(2 * np.pi * x / 37) + 2 * np.cos(4 * np.pi * x / 37)
    cycle = find_cycle(x, truth + x / 300 + noise(count=2000))
    assert cycle.period == pytest.approx(37, rel=1e-3)
    assert np.std(cycle.at(x) - truth) < 0.1


def test_yearly_spikes_are_named():
    months = HOURS[:120]
    cycle = scalespace.regression(months, months / 40 + 2.4 * (months % 12 == 11) + noise(count=120)).info["cycle"]
    assert (cycle["period"], cycle["first_peak"]) == pytest.approx((12, 11), abs=0.3)


def test_noise_a_line_and_a_passing_wave_hold_no_cycle():
    series = [noise(phi, seed=seed) for phi in (0, 0.6, 0.95, 1) for seed in range(25)]
    assert not any(find_cycle(HOURS, y) for y in [*series, 0.1 * HOURS, 0 * HOURS, DAILY * (HOURS > 720) + noise()])


@pytest.mark.parametrize(("count", "drift"), [(1440, 0), (120, 0), (1440, 1e-4)])
def test_a_wave_has_no_jumps(count, drift):
    x = HOURS[:count]
    assert not len(
        places(scalespace.jump(x, 2 * np.sin(2 * np.pi * x / 24 * (1 + drift * x)) + noise(0, count)), "jump")
    )


def test_an_on_and_off_cycle_keeps_its_jumps():
    found = scalespace.jump(HOURS, 3 * (HOURS % 120 < 60) + noise())
    assert places(found, "jump") == pytest.approx(np.arange(60, 1440, 60), abs=2)


def test_a_strong_rise_is_listed_in_its_own_place():
    found = scalespace.regression(HOURS, DAILY + STEP + noise())
    assert (found.classes == -1).any()  # at the ends, where the cycle is cut off
    assert set(found.features["kind"]) == {"rise", "fall"}
    rise = found.features["kind"] == "rise"
    assert [*found.features["start"][rise], *found.features["end"][rise]] == pytest.approx([960, 960], abs=24)


def test_a_stretch_has_the_extent_of_its_strongest_row():
    x = np.linspace(20, 80, 200)
    dip = 0.9 * np.exp(-0.5 * ((x - 60) / 5) ** 2)
    found = scalespace.compare([(x, noise(count=200)), (x, noise(count=200, seed=1) - dip)])
    flagged = found.location[found.flagged[np.fmax(np.abs(found.statistic), 0).max(axis=1).argmax()]]
    assert [*found.features["start"], *found.features["end"]] == pytest.approx(flagged[[0, -1]])
    assert flagged[0] < 55 < 65 < flagged[-1]


def test_the_strongest_of_many_features_are_printed():
    found = scalespace.regression(HOURS, 1.5 * DAILY + STEP + noise(0.6))
    assert len(found.features["kind"]) > words.LISTED
    assert "\nrise from" in repr(found)
