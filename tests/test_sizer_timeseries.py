"""The methods for time series, against plain formulas and other libraries. Their rates are in the calibration."""

import json
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, assert_valid_fits, cli, refused
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, optimize, signal, stats
from scipy.interpolate import make_smoothing_spline
from scipy.linalg import toeplitz

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.pipeline.sizer.api import sizer
from solarseg_cli.pipeline.sizer.timeseries.methods import METHODS
from solarseg_cli.products.scalespace import read_scalespace
from solarseg_cli.scalespace import regression
from solarseg_cli.scalespace import timeseries as ts
from solarseg_cli.scalespace.timeseries import (
    changes,
    estimators,
    models,
    pens,
    power,
    pyramids,
    sampling,
    spectra,
    whittle,
    windows,
)

sys.path.append(str(ROOT / "benchmarks"))
from calibration.timeseries import BUMP, FLARE, T, after, ar, fgn, gappy, on, power_law, three_sines, train, white

SERIES = ROOT / "sample_data" / "series"
FUNCTIONS = [getattr(ts, method.name.replace("-", "_")) for method in METHODS]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def write(name, **columns):
    rows = zip(*columns.values(), strict=True)
    Path(name).write_text("\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)]))
    return name


@given(st.integers(0, 999), st.floats(0, 0.15), st.floats(0, 0.5), st.floats(1e-3, 1e4))
def test_slots_survive_jitter_gaps_repeats_and_shuffling(seed, jitter, missing, cadence):
    random = np.random.default_rng(seed)
    slots = np.flatnonzero((random.random(400) > missing) & (abs(T - 100) > 10))
    x = 1e6 + cadence * (slots + random.uniform(-jitter, jitter, len(slots)))
    rows = random.permutation(np.append(np.arange(len(slots)), random.integers(len(slots), size=30)))
    series = sampling.with_gaps(x[rows], slots[rows], 20)
    np.testing.assert_allclose(series.y, slots)
    assert series.repeats == 30
    assert series.cadence == pytest.approx(cadence, rel=0.03)
    assert np.abs(np.diff(series.slots) - np.diff(slots)).max() <= 1
    assert np.array_equal(*(np.minimum(np.diff(one), 8) for one in (series.slots, slots)))


def test_random_times_are_sent_to_regression(random):
    with pytest.raises(BadInputError, match="no regular cadence; `regression`"):
        ts.timeseries(random.random(300), white(random, 300))


@pytest.mark.parametrize("derivative", [1, 2])
@pytest.mark.parametrize(("count", "options", "lags"), [
    (400, {"phi": 0.7}, lambda lag: 0.7**lag),
    (1500, {"hurst": 0.8}, lambda lag: (abs(lag + 1) ** 1.6 - 2 * lag**1.6 + abs(lag - 1) ** 1.6) / 2),
    (1500, {"index": 2.0}, lambda lag: models.powerlaw(2.0, len(lag))),
])  # fmt: skip
def test_the_deviation_is_that_of_the_full_covariance_matrix(random, count, options, lags, derivative):
    slots = np.flatnonzero((random.random(count) > 0.05) & (abs(np.arange(count) - count / 3) > count / 30))
    found = ts.dependent(slots, white(random, len(slots)), sd=1.0, derivative=derivative, **options)
    covariance = toeplitz(lags(np.arange(slots[-1] - slots[0] + 1.0)))[np.ix_(slots - slots[0], slots - slots[0])]
    for row in (3, 8, 13, 20):
        for cell in (0, 57, 150, 333):
            if found.classes[row, cell] != 2:
                u = (slots - found.location[cell]) / found.scale.values[row]
                design, kernel = np.vander(u, derivative + 1, increasing=True), np.exp(-(u**2) / 2)
                weights = np.linalg.solve(design.T * kernel @ design, design.T * kernel)[derivative]
                weights *= derivative / found.scale.values[row] ** derivative
                assert found.sd[row, cell] == pytest.approx(np.sqrt(weights @ covariance @ weights), rel=0.04)


@pytest.mark.parametrize("lags", [models.ar1(0.7, 64), models.fgn(0.8, 64), models.powerlaw(1.5, 64)])
def test_draws_have_the_model_covariance(random, lags):
    drawn = models.Noise("", {}, lags[None]).draw(random, 20_000)
    np.testing.assert_allclose(drawn[:, 0] @ drawn / len(drawn), lags, atol=0.04)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_fits_agree_with_statsmodels(random):
    from statsmodels.regression.linear_model import yule_walker

    y = signal.lfilter([1], [1, -0.5, -0.2], white(random, 3000))
    expected = yule_walker(y, 2, "mle")[0]
    np.testing.assert_allclose(-estimators.yule_walker(estimators.sample_autocovariance(y, 3))[1:], expected)
    fitted = on(ts.timeseries, y + 0.01 * np.arange(3000), noise="differenced", order=2).info["noise_parameters"]
    np.testing.assert_allclose([fitted["phi1"], fitted["phi2"]], expected, atol=0.04)


@pytest.mark.parametrize(("family", "noise", "key", "value"), [
    ("ar1", ar, "phi", 0.7), ("fgn", fgn, "hurst", 0.8), ("powerlaw", lambda r, n: power_law(r, n, 1.5), "index", 1.5)
])  # fmt: skip
def test_whittle_recovers_the_parameter_through_gaps(random, family, noise, key, value):
    fits = []
    for _ in range(8):
        series = sampling.with_gaps(*gappy(noise(random, 1024), random), 20)
        fits.append(whittle.fit_noise(series, whittle.candidates((family,), series.span, floor=0.0)).parameters[key])
    assert np.mean(fits) == pytest.approx(value, rel=0.06)


def test_differenced_noise(random):
    series = [sampling.with_gaps(T, 0.02 * T + ar(random), 20) for _ in range(30)]
    assert np.mean([estimators.differenced(one, 400)[0].parameters["phi"] for one in series]) == pytest.approx(0.7, 0.1)
    free = np.mean([estimators.differenced(one, 400, penalty=1e-7)[0].autocovariance[:3] for one in series], axis=0)
    np.testing.assert_allclose(free, [1, 0.7, 0.49], atol=0.15)
    assert "still correlated" in on(ts.timeseries, power_law(random, 4000), noise="differenced").info["remarks"][0]


def test_wider_pilots_flag_less(random):
    found = on(ts.timeseries, ar(random), noise="pilot")
    areas = found.flagged.mean(axis=(1, 2))
    assert len(areas) == 4
    assert areas[0] > areas[1] > areas[2] >= areas[3] == 0
    assert found.info["residual_share"] == pytest.approx([0.25, 0.5, 0.75, 1], abs=0.07)


def test_a_wrong_model_is_flagged(random):
    assert on(ts.dependent, fgn(random), hurst=0.5, sd=1.0).flagged.mean() > 0.05


@pytest.mark.parametrize("data", [
    white,
    lambda r: 20 * BUMP + white(r),
    lambda r: 3 * FLARE + white(r),
    lambda r: after(400, 10) + white(r),
    lambda r: 100 * np.sin(T / 20) + white(r),
    lambda r: np.sin(T / 20),
    lambda r: after(400),
    lambda r: (1 + after(400, 5)) * white(r),
    lambda r: r.poisson(0.3, 400),
])  # fmt: skip
def test_regression_gives_independent_data_its_plain_map(random, data):
    y = data(random)
    np.testing.assert_array_equal(regression(T, y).statistic, regression(T, y, noise="local").statistic)


@pytest.mark.parametrize("noise", [0, 0.01, 1])
@pytest.mark.parametrize("signal", [lambda x: x, lambda x: 30 * np.sin(x / 30)])
def test_a_smooth_curve_on_uneven_x_is_not_correlation(random, signal, noise):
    x = np.cumsum(random.exponential(size=300))
    assert regression(1e6 + x, signal(x) + noise * white(random, 300)).info["noise"] == "local"


@pytest.mark.parametrize("count", [30, 50, 100, 240])
def test_clean_bumps_and_cycles_are_not_correlation(random, count):
    t, u = np.arange(count), np.linspace(0, 1, count)
    bumps = 100 * (np.exp(-((u - 0.3) ** 2) / 0.005) + np.exp(-((u - 0.7) ** 2) / 0.005))
    for signal_ in (bumps, 6 * np.sin(t * np.pi / 6)):
        assert sum(regression(t, signal_ + white(random, count)).info["noise"] == "local" for _ in range(10)) >= 9


def test_tied_x_sorted_by_y_is_not_correlation(random):
    x, y = np.repeat(np.arange(50.0), 8), np.sort(random.normal(size=(50, 8))).ravel()
    assert regression(x, y).info["noise"] == "local"


def test_regression_allows_for_red_noise_and_says_so(random):
    write("red.csv", x=T, y=ar(random, phi=0.9))
    assert "peak" in cli("sizer", "regression", "red.csv", "--noise", "local").stdout
    lines = cli("sizer", "regression", "red.csv", "-o", "map.fits").stdout.splitlines()
    assert lines[1] == "no significant feature"
    assert "residuals are correlated" in lines[2]
    assert read_scalespace(Path("map.fits")).map.info["noise_parameters"]["sd"] > 0


def test_a_long_shuffled_random_walk(random):
    order = random.permutation(300_000)
    found = regression(order, np.cumsum(white(random, 300_000))[order])
    assert (found.info["noise"], found.info["points"], found.flagged.any()) == ("powerlaw", 300_000, False)


def test_window_statistics_are_as_defined(random):
    y = ar(random, 200)
    left, right = y[8:40], y[40:72]  # the third place of a window of 32
    mean, variance, acf1 = (changes.contrast(name, [32])(y[None])[0][0, 2] for name in changes.STATISTICS)
    assert windows.boundaries(np.arange(200), 32)[2] == 40
    assert mean == pytest.approx(stats.ttest_ind(right, left).statistic / 4)
    assert variance == pytest.approx(np.log(right.var() / left.var()))
    before, later = (1 - np.sum(np.diff(one) ** 2) / (64 * one.var()) for one in (left, right))
    assert acf1 == pytest.approx(np.arctanh(later) - np.arctanh(before))


@pytest.mark.parametrize("threshold", ["simulate-global", "simulate-row", "fdr"])
def test_sinos_places_a_step(random, threshold):
    features = on(ts.sinos, white(random) - after(400, 2), threshold=threshold).features
    strongest = features["strength"].argmax()
    assert (features["kind"][strongest], features["position"][strongest]) == ("decrease", pytest.approx(200, abs=6))


def test_spectral_change_names_the_period(random):
    features = on(ts.spectral_change, train(2048, 6, 768, 512) + white(random, 2048)).features
    np.testing.assert_allclose(features["period"], 6, rtol=0.3)
    assert features["power_ratio"][0] > 3 > 1 / 3 > features["power_ratio"][-1]


def test_the_pyramid_is_daubechies_without_the_ends(random):
    y = white(random, 300)
    taps = np.array([1 - 3**0.5, 3**0.5 - 3, 3 + 3**0.5, -1 - 3**0.5]) / 32**0.5
    np.testing.assert_allclose(pyramids.pyramid(y)[0], np.correlate(y, taps)[::2], atol=1e-12)
    assert max(np.abs(level).max() for level in pyramids.pyramid(T)) < 1e-9  # a line, which only an end would show
    for level, at in ((1, 100), (2, 50), (3, 20)):
        (touched,) = np.nonzero(pyramids.pyramid(np.eye(400) - np.eye(400)[0])[level - 1][:, at].round(9))
        assert pyramids.centres(T, level, at + 1)[at] == (touched[0] + touched[-1]) / 2


def test_mrad_sums_have_unit_variance(random):
    maps = [on(ts.mrad, fgn(random, 1024), hurst=0.8, mean=0, sd=1, threshold="pointwise") for _ in range(60)]
    np.testing.assert_allclose(np.nanmean([one.statistic**2 for one in maps], axis=(0, 2)), 1, atol=0.2)
    assert np.mean([one.flagged.any(axis=0) for one in maps]) < 0.05
    assert pyramids.hurst_exponent(np.array([fgn(random, 1024) for _ in range(40)])).mean() == pytest.approx(0.8, 0.05)
    y = white(random, 64)
    blocks = on(ts.mrad, y, hurst=0.5, mean=0, sd=1, windows=[16], blocks=True).statistic[0]
    np.testing.assert_allclose(blocks, np.repeat(y.reshape(4, 16).sum(axis=1) / 4, 16), rtol=1e-5)


def test_the_spectrum_is_the_mode_and_in_units_of_density(random):
    ordinates, worth = spectra.periodogram(ar(random, 128) + 3 * np.sin(np.arange(128)))
    prior = spectra.Prior(len(ordinates), worth)
    values, rough = prior.basis.values, prior.penalties[4] * prior.basis.roughness

    def cost(c):
        ratios = ordinates * np.exp(-values @ c)
        return worth * np.sum(values @ c + ratios) + rough @ c**2 / 2, worth * (1 - ratios) @ values + rough * c

    best = optimize.minimize(cost, np.zeros(len(ordinates)), jac=True, method="BFGS", tol=1e-9).x
    np.testing.assert_allclose(values @ prior.modes(ordinates)[4], values @ best, atol=2e-3)
    flat = ts.spectrum(12 * np.arange(4000), 3 * white(random, 4000))
    np.testing.assert_allclose(10 ** flat.smooth[-1], 2 * 12 * 9, rtol=0.15)


def test_the_scale_derivative_of_three_sines(random):
    x, sines, noise = three_sines(random)
    found = ts.scale_derivative(x, y := sines.sum(axis=0) + noise, bayes=True)
    parts = found.tables["components"]
    np.testing.assert_allclose(sum(column for name, column in parts.items() if name != "x"), y, atol=1e-9)
    np.testing.assert_allclose(np.log10(found.tables["splits"]["penalty"][:3]), np.log10([3e-4, 0.1, 4]), atol=0.4)
    penalty = found.scale.values[18] ** 4 / (x[1] - x[0])
    finer, coarser = (make_smoothing_spline(x, y, lam=penalty * np.exp(step))(x) for step in (-0.01, 0.01))
    np.testing.assert_allclose(found.estimate[18, 100:-100], (coarser - finer)[100:-100] / 0.02, atol=1e-3)
    slow = found.classes[np.searchsorted(found.scale.values, found.tables["splits"]["bandwidth"][2])]
    assert np.mean(slow == np.sign(sines[2])) > 0.7


@given(st.integers(1, 9), st.integers(0, 99))
def test_pens_are_the_extremes_of_their_windows(thickness, seed):
    y = white(np.random.default_rng(seed), 40)
    upper, lower = pens.pen(y, thickness, 0.5)
    spans = [y[t : t + thickness + 1] for t in range(40 - thickness)]
    np.testing.assert_allclose(upper, np.max(spans, axis=1) + thickness / 4)
    np.testing.assert_allclose(lower, np.min(spans, axis=1) - thickness / 4)


def test_like_series_overlap_wholly(random):
    y = ar(random)
    np.testing.assert_allclose(ts.thick_pen(T, np.transpose([y, 3 * y + 5])).tables["means"]["overlap"], 1)


@pytest.mark.parametrize("method", FUNCTIONS)
def test_units_do_not_matter_and_a_constant_has_no_features(random, method):
    t = np.arange(512)
    y = ar(random, 512, 0.5) * (1 + after(512, 2)) + after(512, 6) + train(512, 12, 60, 60, 8)
    options = {ts.scale_derivative: {"bayes": True}, ts.mrad: {"hurst": 0.5}}.get(method, {})
    found, scaled, flipped = (
        method(x, values, **options) for x, values in ((t, y), (1e9 + 12 * t, 1e-9 * y + 1e-6), (t, -y))
    )
    assert found.flagged.any()
    assert np.mean(found.classes == scaled.classes) > 0.999
    odd = method in (ts.timeseries, ts.dependent, ts.sinos, ts.mrad, ts.scale_derivative)
    assert np.mean(np.where(found.flagged & odd, -found.classes, found.classes) == flipped.classes) > 0.97
    for level in (0.0, 0.1, 1e9):
        with np.errstate(all="raise", under="ignore"):
            assert not method(t, np.full(512, level), **options).flagged.any()


@pytest.mark.parametrize("method", [ts.timeseries, ts.dependent, ts.spectral_change, ts.scale_derivative, ts.thick_pen])
def test_memory_is_linear(random, method):
    y = ar(random, 20_000)
    tracemalloc.start()
    on(method, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 20_000 * 600  # a square matrix would be 20,000 doubles for each sample


@pytest.mark.parametrize(("method", "options", "words"), [
    (ts.dependent, {"noise": "ar1", "hurst": 0.8}, "--hurst is not a parameter"),
    (ts.dependent, {"white_share": 1.0}, "below 1"),
    (ts.timeseries, {"pilots": [5]}, "--noise pilot"),
    (ts.timeseries, {"noise": "differenced", "lags": (20, 10)}, "FIRST:LAST"),
    (ts.sinos, {"windows": [300]}, "8 to 200 samples"),
    (ts.wavelet, {"threshold": "simulate-row"}, "--inner sizer"),
])  # fmt: skip
def test_settings_that_cannot_work(random, method, options, words):
    with pytest.raises(UsageError, match=words):
        on(method, white(random), **options)


@pytest.mark.fitsverify
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_several_curves_make_one_product(method):
    arguments = ["sizer", method.name, SERIES / "waves.csv", "--y", "train,sunspot", "-o", "map.fits"]
    arguments += ["--interval", "2015-02-26T21:30:00:2015-02-26T22:10:00"] * any(
        o.name == "interval" for o in method.options
    )
    arguments += ["--noise", "pilot", "--grid", "2015-02-26T20:00:2015-02-26T23:00:41"] * (method.name == "timeseries")
    assert cli(*arguments).stdout.startswith("map.fits: ")
    assert_valid_fits("map.fits")
    summary = json.loads(cli(*arguments, "--json").stdout)
    assert summary["extra"].get("curve") == (None if method.name == "thick-pen" else ["train", "sunspot"])


FOUND = {
    "timeseries": "rise from 2015-02-27 01:5",
    "dependent": "peak at 2015-02-27 02:3",
    "sinos": "increase at 2015-02-26 22:00",
    "mrad": "above from 2015-02-26 22:2",
    "thick-pen": "associated",
    "spectrum": "peak (period 3.",
    "spectral-change": "at 2015-02-26 21:4",
    "wavelet": "level 3: peak",
    "wavelet-power": "wave train from 2015-02-26 21:4",
    "scale-derivative": "component 3: period about 2.",
}


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_each_example_finds_what_was_planted(method):
    Path("sample_data").symlink_to(ROOT / "sample_data")
    assert FOUND[method.name] in cli(*method.example.split()[1:]).stdout
    assert Path(f"{method.name}.png").exists()


def test_a_gap_is_named_and_the_advice_works():
    arguments = ["sizer", "spectrum", SERIES / "corona.csv", "--y", "bump"]
    refused(65, ["corona.csv", "gap of 41 samples", "2015-02-26T23:19:00", "`timeseries`"], *arguments)
    cli(*arguments, "--interval", re.search(r"--interval (\S+)", cli(*arguments, status=65).stderr)[1])
    arguments[1] = "timeseries"
    refused(65, ["--reference holds 0", "2015-02-26T20:00:00"], *arguments, "--reference", "2016-01-01:2016-01-02")


def test_the_level_holds_over_all_labels(random):
    y = white(random, (400, 12))
    y[:, 3], y[5:, 11] = y[:, 3] + 4 * BUMP, np.nan
    write("labels.csv", time=T.repeat(12), label=np.tile(np.arange(1, 13), 400), y=y.ravel())
    together, alone = (sizer("timeseries", "labels.csv", label=label).map for label in ("all", 4))
    assert together.info["left_out"] == ["12"]
    assert set(together.features["curve"]) == {"4"}
    assert stats.norm.sf(alone.threshold[0]) / stats.norm.sf(together.threshold[3, 0]) == pytest.approx(11, rel=0.05)
    refused(65, ["label 12", "too few"], "sizer", "timeseries", "labels.csv", "--label", "4,12")


def test_the_figure_names_each_curves_noise():
    from solarseg_cli.pipeline.sizer.drawing import figure_of

    figure = figure_of(sizer("timeseries", SERIES / "corona.csv", y=["flaring", "bump"]))
    assert all(re.search(r"noise \(.*sd \d", axes.get_title()) for axes in figure.axes[::2])


def test_the_manuals_code_finds_its_step():
    page = (ROOT / "docs" / "sizer-timeseries.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    assert names["found"].features["position"] == pytest.approx([600], abs=5)


@pytest.mark.parametrize("count", [60, 67])
def test_the_envelope_is_the_gaussian_posterior(random, count):
    sizes = np.abs(white(random, count) * (1 + after(count, 5)))
    envelope = power.Envelope(sizes)
    cosines = fft.dct(np.eye(len(envelope.kept)), norm="ortho")[:count]
    for weights in (power.MEAN, power.GROWTH):
        sums = np.array([np.correlate(cosine, weights) for cosine in cosines.T])
        np.testing.assert_allclose(envelope.variance(weights), envelope.kept @ sums**2)


@pytest.mark.parametrize("size", [16, 35])
def test_adjacent_windows_meet_at_the_boundaries(size):
    left, right = windows.adjacent(np.arange(200).__getitem__, 200, size)
    assert right.tolist() == (left + size).tolist() == windows.boundaries(np.arange(200), size).tolist()
