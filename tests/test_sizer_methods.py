"""What each method for curves promises, beyond the rates that test_sizer_calibration.py checks."""

import re
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.interpolate import make_smoothing_spline

from solarseg_cli import scalespace as ss
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace.curves.spacings import critical_values

T = np.arange(401.0)
BUMP = 2 * np.exp(-((T - 200) ** 2) / 200)
SMALL = {"grid": (0, 400, 101), "bandwidths": [8, 16, 40]}
OF_PAIRS = {
    "regression": partial(ss.regression, **SMALL),
    "sicon": partial(ss.regression, derivative=2, **SMALL),
    "spline": partial(ss.spline, **SMALL),
    "jump": partial(ss.jump, **SMALL),
    "mutagram": partial(ss.mutagram, resamples=100, **SMALL),
    "causal": ss.causal,
    "robust": partial(ss.robust, resamples=100, **SMALL),
    "quantile": partial(ss.quantile, tau=0.5, **SMALL),
    "posterior": partial(ss.posterior, **SMALL),
    "regressogram": partial(ss.regressogram, resamples=100),
    "knots": ss.knots,
    "bsizer": partial(ss.bsizer, draws=200, **SMALL),
    "circular": partial(ss.circular, period=401, bandwidths=[8, 16]),
    "varying": lambda x, y: ss.varying(x, y, np.sin(x * x), **SMALL),
    "additive": lambda x, y: ss.additive(np.column_stack([x, np.sin(x * x)]), y, resamples=100),
}


def noise(seed=0, size=401):
    return np.random.default_rng(seed).normal(size=size)


def listed(found, kind):
    return found.features["position"][found.features["kind"] == kind]


@pytest.mark.parametrize("name", OF_PAIRS)
def test_units_order_and_sign(name):
    analyse, y = OF_PAIRS[name], 3 * BUMP + 6 * (T > 300) + noise()
    found, order = analyse(T, y), np.random.default_rng(0).permutation(401)
    assert found.flagged.any()
    assert np.mean(analyse(T[order], 1e-9 * (y[order] + 1e4)).classes == found.classes) > 0.995
    assert np.mean(analyse(T, -y).classes == np.where(found.classes == 2, 2, -found.classes)) > 0.97


@pytest.mark.parametrize("value", [0, 1234.1])
@pytest.mark.parametrize("name", [*OF_PAIRS, "variance", "compare"])
def test_a_constant_has_no_features(name, value):
    analyse = (OF_PAIRS | {"variance": ss.variance, "compare": lambda x, y: ss.compare([(x, y), (x[::2], y[::2])])})[
        name
    ]
    assert not analyse(T, np.full(401, value)).flagged.any()


@pytest.mark.parametrize("name", OF_PAIRS)
def test_ties_gaps_and_few_points(name):
    x = np.concatenate([np.repeat(np.arange(0, 100, 10), 4), np.repeat(np.arange(310, 401, 10), 4)])
    for keep in (np.s_[:], np.s_[::7])[: 1 if name == "additive" else 2]:
        found = OF_PAIRS[name](x[keep], noise(3, 80)[keep])
        assert found.flagged.mean() < 0.02


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(-1e3, 1e3).filter(lambda slope: abs(slope) > 1e-3))
def test_a_line_gives_its_slope_in_every_cell(seed, slope):
    x = 1e6 + np.random.default_rng(seed).exponential(size=300)
    found = ss.regression(x, slope * (x - 1e6) + 5, noise="local")
    assert found.estimate[found.classes != 2] == pytest.approx(slope, rel=1e-5)
    assert set(np.unique(found.classes)) <= {np.sign(slope), 2}
    assert not ss.regression(x, slope * (x - 1e6) + 5, derivative=2, noise="local").flagged.any()


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_smoothing_never_adds_modes(seed):
    x = np.random.default_rng(seed).uniform(0, 6, 60)
    for found in (ss.density(x), ss.circular(x, kernel="wrapped", threshold="global", bandwidths=[0.1, 0.2, 0.4, 1])):
        signs = [np.sign(row[np.abs(row) > 1e-9]) for row in found.estimate]
        closed = bool(found.position[0].period)
        turns = [np.count_nonzero(np.diff(np.append(row, row[:closed]))) for row in signs]
        assert turns == sorted(turns, reverse=True)


def test_densities_have_unit_mass():
    x = np.random.default_rng(0).uniform(0, 6, 2500)
    for found in (ss.density(x, boundary="mirror"), ss.circular(x * 60, period=360), ss.circular(x, kernel="wrapped")):
        assert np.trapezoid(found.smooth, found.location) == pytest.approx(1, abs=1e-3)


def test_rounded_values_are_not_modes():
    assert ss.density(noise(0, 50_000).round(1)).features["kind"].tolist() == ["peak"]
    assert ss.intervals(noise(0, 400).round(1), resamples=100).info["modes"] == 1


def test_millions_of_points_need_little_memory():
    x, y = np.linspace(0, 1, 2_000_000), noise(0, 2_000_000)
    tracemalloc.start()
    ss.regression(x, y, noise="local")
    ss.density(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes


def test_sicon_finds_a_bump_that_sizer_cannot():
    y = 0.3 * T + BUMP + noise()
    assert not (ss.regression(T, y).classes == -1).any()
    assert listed(ss.regression(T, y, derivative=2), "concave") == pytest.approx([200], abs=6)


def test_poisson_noise():
    found = ss.regression(T, np.full(401, 50), noise="poisson", gain=2, read_noise=3, **SMALL)
    assert found.sd == pytest.approx(ss.regression(T, T * 0, error=np.full(401, 109**0.5), **SMALL).sd)


def test_the_stiffest_spline_is_the_least_squares_line():
    found, line = ss.spline(T, noise(), error=np.ones(401), bandwidths=[1e5]), stats.linregress(T, noise())
    assert found.estimate == pytest.approx(line.slope)
    assert found.sd == pytest.approx(1 / np.sqrt(401 * T.var()))


def test_sizes_of_jumps_and_kinks():
    step, kink = ss.jump(T, 6 * (T >= 200) + 0.3 * noise()), ss.mutagram(T, 0.2 * abs(T - 200) + 0.3 * noise(), **SMALL)
    assert step.features["size"] == pytest.approx([6], rel=0.1)
    assert kink.features["kind"].tolist() == ["kink"]
    assert kink.features["size"] == pytest.approx([0.4], rel=0.2)


@pytest.mark.parametrize("events", [False, True])
def test_later_data_change_no_column(events):
    x = np.sort(np.random.default_rng(0).uniform(0, 400, 401))
    y = None if events else 3 * (x > 200) + noise()
    whole, part = ss.causal(x, y), ss.causal(x[:250], None if events else y[:250])
    columns = len(part.location)
    assert np.array_equal(whole.classes[:, :columns], part.classes)
    np.testing.assert_allclose(whole.statistic[:, :columns], part.statistic, atol=1e-9)
    np.testing.assert_allclose(whole.arrays["limit"][:, :columns], part.arrays["limit"])


def test_the_first_alarm_brackets_the_change():
    found = ss.causal(T, 4 * (T >= 200) + noise(), horizon=401)
    alarm = found.features["kind"] == "first alarm"
    assert found.features["start"][alarm] < 200 <= found.features["end"][alarm] < 215
    bursts = np.concatenate([np.arange(0, 200.0), np.arange(200, 300, 0.2)])
    assert 200 < listed(ss.causal(bursts), "first alarm") < 220


def test_survival_undoes_censoring_and_length_bias():
    random = np.random.default_rng(0)
    lives, cut, biased = random.exponential(1, 20_000), random.exponential(2, 20_000), random.gamma(2, size=20_000)
    frame = {"grid": (0.8, 2, 13), "bandwidths": [0.2], "target": "hazard"}
    assert ss.survival(np.minimum(lives, cut), lives <= cut, **frame).smooth == pytest.approx(1, abs=0.08)
    assert ss.survival(biased, length_biased=True, **frame).smooth == pytest.approx(1, abs=0.08)
    assert listed(ss.density(biased), "peak") == pytest.approx([1], abs=0.3)


def test_robust_lists_the_spikes_and_beats_regression():
    spiked = np.arange(7, 401, 20)
    y = 1.5 * BUMP + noise() + 30 * np.isin(T, spiked)
    found, oracle = ss.robust(T, y, **SMALL), ss.oracle_map(T, 1.5 * BUMP, 1, **SMALL)
    assert found.tables["outliers"]["x"].tolist() == spiked.tolist()
    plain = ss.regression(T, y, **SMALL)
    assert ss.distance(found, oracle).info["distance"] < ss.distance(plain, oracle).info["distance"] / 2


def test_standard_errors_of_engine_m_match_the_scatter():
    options = {"grid": (0, 400, 3), "bandwidths": [30], "threshold": "global"}
    for analyse in (
        ss.robust,
        partial(ss.quantile, tau=0.5),
        lambda x, y, **o: ss.likelihood(x, y**2, family="gamma", **o),
    ):
        maps = [analyse(T, noise(seed), **options) for seed in range(80)]
        estimates, sds = np.array([[one.estimate.flat[1], one.sd.flat[1]] for one in maps]).T
        assert sds.mean() == pytest.approx(estimates.std(), rel=0.25)


def test_overdispersion_is_estimated():
    counts = np.random.default_rng(0).negative_binomial(5, 0.2, 401)
    found = ss.likelihood(T, counts, overdispersed=True)
    assert found.info["noise_parameters"]["dispersion"] == pytest.approx(5, rel=0.2)
    assert ss.likelihood(T, counts).info["noise_parameters"] == found.info["noise_parameters"]
    assert ss.likelihood(T, counts, dispersion=1).flagged.sum() > 100
    assert not found.flagged.any()
    steep = np.random.default_rng(0).poisson(1e4 * (1 + 20 * BUMP))
    assert ss.likelihood(T, steep).info["noise_parameters"]["dispersion"] < 1.5


@pytest.mark.parametrize("name", ["spline", "robust", "quantile", "causal", "mutagram", "regressogram", "varying"])
def test_correlation_is_allowed_for_unless_the_noise_is_named(name):
    walk = noise().cumsum()
    analyse = OF_PAIRS[name] if name != "varying" else partial(ss.varying, covariates=noise(1), **SMALL)
    found = analyse(T, walk)
    assert not found.flagged.any()
    (named,) = re.findall(r"--noise (\S+) takes them as independent", " ".join(found.info["remarks"]))
    assert analyse(T, walk, noise=named).flagged.any()


@pytest.mark.parametrize("robust", [False, True])
def test_varying_coefficients_are_recovered(robust):
    z = np.column_stack([noise(1), noise(2)])
    found = ss.varying(T, 5 + z[:, 0] * T / 100 - 2 * z[:, 1] + 0.05 * noise(), z, robust=robust, **SMALL)
    assert found.smooth[:, 1, 50] == pytest.approx([5, 2, -2], abs=0.05)
    assert found.estimate[:, 1, 50] == pytest.approx([0, 0.01, 0], abs=0.002)
    assert found.flagged.any(axis=(1, 2)).tolist() == [False, True, False]


def test_additive_components_allow_for_each_other():
    a = np.random.default_rng(0).uniform(0, 10, 401)
    x, y = np.column_stack([a, a + 3 * noise(1)]), (a - 5) ** 2 / 5 + a + 0.3 * noise()
    found = ss.additive(x, y, local_bandwidth=True, resamples=200)
    assert found.flagged.any(axis=(1, 2)).tolist() == [True, False]
    assert listed(found, "trough") == pytest.approx([2.5], abs=0.5)
    assert found.estimate[0, 8, 75] == pytest.approx(2, abs=0.2)
    assert np.median(found.arrays["local_bandwidth"][0]) < np.median(found.arrays["local_bandwidth"][1])
    assert ss.additive(x, y, test="linear", resamples=200).flagged[1].any()


@pytest.mark.parametrize("options", [{}, {"bayes": True}, {"threshold": "simulate-global"}])
def test_an_offset_is_a_level_and_not_a_trend(options):
    curves, options = [(T, np.sin(T / 40) + noise(1)), (T, np.sin(T / 40) + 1 + noise(2))], options | {"resamples": 200}
    level = ss.compare(curves, **SMALL, **options)
    assert level.estimate[-1].mean() == pytest.approx(1, abs=0.25)
    assert level.classes[-1, 50] == 1
    assert not ss.compare(curves, mode="trend", **SMALL, **options).flagged.any()


def test_residual_series_locate_a_difference():
    found = ss.compare([(T, noise(1)), (T, 2 * BUMP + noise(2))], mode="residual-series", resamples=200)
    assert found.classes[:, 2, 50].tolist() == [-1, 1]


@pytest.mark.parametrize("paired", [False, True])
def test_turning_the_data_turns_the_map(paired):
    x = np.random.default_rng(0).vonmises(0, 1, 300)
    y = np.cos(x) + noise(0, 300) if paired else None
    found, turned = (ss.circular(x + turn, y, threshold="global") for turn in (0, np.pi / 2))
    assert np.array_equal(np.roll(found.classes[:, :-1], 45, axis=1), turned.classes[:, :-1])
    assert listed(turned, "peak") == pytest.approx([np.pi / 2], abs=0.5)


def test_the_band_of_bsizer_covers_curves_from_its_prior():
    x, covered = T[:60], 0
    for seed in range(40):
        truth = 0.05 * noise(seed, 60).cumsum().cumsum()
        found = ss.bsizer(
            x, truth + noise(100 + seed, 60), noise="constant", bandwidths=[4], grid=(0, 59, 60), draws=300
        )
        slope = make_smoothing_spline(x, truth, lam=60 / 59 * 4**4)(x, 1)
        covered += (np.abs(found.estimate - slope) <= found.threshold * found.sd).all()
    assert 32 <= covered <= 40


def test_the_gibbs_sampler():
    x, options = T[:150], {"draws": 300, "bandwidths": [5, 10], "grid": (0, 149, 50)}
    y = 3 * np.sin(x / 15) + 0.5 * noise(0, 150)
    exact, sampled = (ss.bsizer(x, y, noise="constant", hyperprior=prior, **options) for prior in (None, (0.5, 0.001)))
    assert sampled.estimate == pytest.approx(exact.estimate, abs=0.015)
    assert sampled.sd == pytest.approx(exact.sd, rel=0.3)
    red = np.convolve(noise(1, 451), 0.7 ** np.arange(51), "valid")
    correlated = ss.bsizer(T, red, noise="ar1", **options)
    assert correlated.info["noise_parameters"]["phi"] == pytest.approx(np.corrcoef(red[1:], red[:-1])[0, 1], abs=0.05)
    assert not correlated.flagged.any()
    mistimed = ss.bsizer(
        x + 3 * noise(2, 150), 10 * np.sin(x / 15) + 0.5 * noise(0, 150), noise="constant", x_error=3, **options
    )
    assert mistimed.info["noise_parameters"]["sd"] < 1  # 1.5 if the errors of x are put down to y


def test_posterior_means():
    y, options = BUMP + noise(), {"error": np.ones(401), "bandwidths": [6]}
    spline, found = make_smoothing_spline(T, y, lam=6**4), ss.posterior(T, y, threshold="pointwise", **options)
    assert found.smooth[0] == pytest.approx(spline(T), abs=1e-6)
    assert found.estimate[0] == pytest.approx(spline(T, 1), abs=1e-6)
    steps = np.diff(np.eye(401), axis=0)
    covariance = np.linalg.inv(np.eye(401) + 36 * steps.T @ steps)
    walk = ss.posterior(T, y, prior="rw1", threshold="blocks", **options)
    assert walk.smooth[0] == pytest.approx(covariance @ y, abs=1e-6)
    assert walk.sd[0, :-1] ** 2 == pytest.approx(np.diag(steps @ covariance @ steps.T), rel=1e-5)


def test_knots_keep_a_rise_out_of_the_flat_half():
    maps = [
        ss.knots(T, np.maximum(T - 200, 0) / 20 + noise(seed), threshold="fdr", noise="constant") for seed in range(30)
    ]
    shares = [one.flagged[row, :200].sum() / max(one.flagged[row].sum(), 1) for one in maps for row in range(2, 6)]
    assert np.mean(shares) <= 0.05
    assert all(one.classes[5, 300] == 1 for one in maps)


def test_critical_values_of_modehunt():
    additive = critical_values(100, "additive", 0.05, 20_000, 0)
    assert additive[0] - np.sqrt(2 * np.log(np.e * 99 / 2)) == pytest.approx(1.70, abs=0.08)
    assert critical_values(100, "none", 0.05, 20_000, 0) == pytest.approx(3.79, abs=0.08)


def test_minimal_intervals_equal_brute_force():
    x = np.sort(np.random.default_rng(0).beta(4, 4, 100))
    limits, rises = critical_values(100, "additive", 0.05, 200, 0), []
    for j, k in zip(*np.triu_indices(100, 2), strict=True):
        lean = np.sqrt(3 / (k - j - 1)) * np.sum(2 * (x[j + 1 : k] - x[j]) / (x[k] - x[j]) - 1)
        rises += [(x[j], x[k])] * bool(lean > limits[k - j - 2])
    minimal = [(a, b) for a, b in rises if sum(a <= c and d <= b for c, d in rises) == 1]
    table = ss.intervals(x, resamples=200).tables["intervals"]
    assert minimal
    assert list(zip(table["start"][table["sign"] == 1], table["end"][table["sign"] == 1], strict=True)) == minimal


def test_distance_is_a_metric_that_grows_with_a_shift():
    first, near, far = (ss.oracle_map(T, np.roll(2 * BUMP, shift), 1) for shift in (0, 5, 25))
    distances = [
        ss.distance(*pair).info["distance"] for pair in ((first, first), (first, near), (near, first), (first, far))
    ]
    assert 0 == distances[0] < distances[1] == distances[2] < distances[3]


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (BadInputError, "one length", lambda: ss.regression(T, T[:5])),
        (BadInputError, "misses the data", lambda: ss.regression(T, T, grid=(500, 600, 11))),
        (UsageError, "too narrow", lambda: ss.regression(T, T, bandwidths=[1e-6])),
        (UsageError, "at least 1000 resamples", lambda: ss.mutagram(T, T, significance=0.001, resamples=50, **SMALL)),
        (UsageError, "no threshold", lambda: ss.spline(T, T, threshold="simulate-row", **SMALL)),
        (TypeError, "bandwidth", lambda: ss.density(T, bandwidth=3)),
        (BadInputError, "whole counts", lambda: ss.likelihood(T, T / 7)),
        (BadInputError, "more successes", lambda: ss.likelihood(T, T, family="binomial")),
        (BadInputError, "360 for degrees", lambda: ss.circular(T)),
        (BadInputError, "must be 1", lambda: ss.survival(T, T)),
        (BadInputError, "combination", lambda: ss.varying(T, T, np.ones(401))),
        (BadInputError, "in common", lambda: ss.compare([(T, T), (T + 500, T)])),
        (BadInputError, "beyond the mirrors", lambda: ss.density(T, boundary="mirror", grid=(0, 100, 51))),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_bumps_in_the_mean_are_not_changes_of_variance():
    from solarseg_cli.scalespace import variance

    x = np.arange(300.0)
    mean = 5 * np.exp(-((x - 90) ** 2) / 200) + 4 * np.exp(-((x - 210) ** 2) / 400)
    maps = [variance(x, np.random.default_rng(seed).normal(mean)) for seed in range(20)]
    assert sum(np.isin(one.classes, (-1, 1)).any() for one in maps) <= 3
