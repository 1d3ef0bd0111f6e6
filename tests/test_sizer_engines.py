"""The engines against plain formulas and against other libraries."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.interpolate import make_smoothing_spline

from solarseg_cli import scalespace as ss
from solarseg_cli.scalespace import credibility, noise, thresholds
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.curves.partitions import best_steps
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial, invert
from solarseg_cli.scalespace.penalty import Posterior, SplineBasis, shrinkage
from solarseg_cli.scalespace.result import Axis, ScaleSpace

T = np.arange(101.0)
NOISE = np.random.default_rng(0).normal(size=101)
FRAME = {"grid": (0, 100, 101), "bandwidths": [4]}


def plain_weights(place, width, derivative):
    design = np.vander(T - place, max(derivative, 1) + 1, increasing=True)
    weighted = design.T * np.exp(-(((T - place) / width) ** 2) / 2)
    return np.linalg.solve(weighted @ design, weighted)[derivative] * max(derivative, 1)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_local_polynomials_and_their_variances(derivative):
    errors = 1 + T / 50
    options = FRAME | {"derivative": derivative}
    independent = ss.regression(T, NOISE, error=errors, **options)
    weights = np.array([plain_weights(place, 4, derivative) for place in T])
    assert independent.estimate[0] == pytest.approx(weights @ NOISE, abs=1e-9)
    assert independent.sd[0] ** 2 == pytest.approx(weights**2 @ errors**2, rel=1e-6)


def test_the_share_of_noise_left_in_a_residual():
    fit = LocalPolynomial(bin_pairs(T, NOISE, make_plan(T, **FRAME)), np.array([4.0]))
    residuals = np.eye(101) - [plain_weights(place, 4, 0) for place in T]
    assert fit.residual_share[0] == pytest.approx((residuals**2).sum(axis=1))


def test_data_beyond_the_grid_count_where_they_lie():
    whole = ss.regression(T, NOISE, noise="local", **FRAME)
    part = ss.regression(T, NOISE, noise="local", grid=(40, 60, 21), bandwidths=[4])
    assert part.estimate == pytest.approx(whole.estimate[:, 40:61], abs=1e-6)


def test_a_bandwidth_below_the_grid_step_is_still_resolved():
    coarse = ss.regression(T, NOISE, noise="local", grid=(0, 100, 6), bandwidths=[4])
    assert np.corrcoef(coarse.estimate[0], [plain_weights(at, 4, 1) @ NOISE for at in T[::20]])[0, 1] > 0.9


def test_inverses():
    roots = np.random.default_rng(0).normal(size=(5, 4, 4))
    roots[0, 3] = roots[0, 2]
    matrices = roots @ roots.swapaxes(1, 2)
    inverse, regular = invert(np.moveaxis(matrices, 0, -1))
    assert regular.tolist() == [False, True, True, True, True]
    assert np.moveaxis(inverse, -1, 0)[1:] == pytest.approx(np.linalg.inv(matrices[1:]))


def test_published_thresholds():
    tests = thresholds.gaussian_tests(1, np.geomspace(2, 400, 21), 401, 1)
    assert thresholds.quantile_for(tests[0], 0.05) == pytest.approx(3.746, abs=1e-3)
    assert thresholds.quantile_for(tests.sum(), 0.05) == pytest.approx(4.119, abs=1e-3)
    correlation = np.full((1, 401), 1 - 3 / (4 * 10**2))
    assert thresholds.correlated_tests(correlation, correlation > 0) == pytest.approx(
        thresholds.gaussian_tests(1, np.array([10]), 401, 1)
    )


@pytest.mark.parametrize("rule", ["simulate-row", "bootstrap-row"])
def test_resampled_thresholds_are_near_the_formula(rule):
    x = np.arange(401)
    y, options = np.random.default_rng(1).normal(size=401), {"bandwidths": [10], "resamples": 400}
    formula = ss.regression(x, y, noise="constant", threshold="rowwise", **options).threshold
    assert ss.regression(x, y, noise="constant", threshold=rule, **options).threshold == pytest.approx(
        formula, abs=0.45
    )
    sample = np.random.default_rng(1).uniform(0, 400, 3000)
    assert ss.density(sample, threshold=rule, **options).threshold == pytest.approx(formula, abs=0.3)


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=30))
def test_false_discovery_rule(values):
    p = np.array(values) ** 3
    adjusted = stats.false_discovery_control(p)
    clear = np.abs(adjusted - 0.05) > 1e-9
    assert ((p <= thresholds.step_up(p, 0.05)) == (adjusted <= 0.05))[clear].all()


def test_normal_scores():
    t = np.array([1.0, 3, 5])
    assert thresholds.normal_score(t, 12) == pytest.approx(stats.norm.isf(stats.t.sf(t, 12)), rel=0.005)


def test_credibility_rules():
    draws = np.random.default_rng(0).normal(np.linspace(-5, 5, 60), size=(1000, 60))
    classes = {rule: credibility.credible(draws, rule) for rule in credibility.RULES}
    assert np.array_equal(classes["pointwise"], 1 * ((draws > 0).mean(0) >= 0.95) - ((draws < 0).mean(0) >= 0.95))
    for rule in ("joint", "band"):
        chosen = classes[rule] != 0
        assert (np.sign(draws) == classes[rule])[:, chosen].all(axis=1).mean() >= 0.95
    assert 0 < np.abs(classes["band"]).sum() < np.abs(classes["joint"]).sum() < np.abs(classes["pointwise"]).sum()
    assert credibility.band_width(draws, 0.95) == pytest.approx(thresholds.quantile_for(60, 0.05), abs=0.1)


def test_the_spline_basis_smooths_as_scipy_does():
    x = np.sort(np.random.default_rng(2).uniform(0, 100, 101))
    counts = 1 + np.arange(101) % 3
    basis, reference = SplineBasis(x, counts), make_smoothing_spline(x, NOISE, counts, lam=500)
    coefficients = basis.coefficients(counts * NOISE) * shrinkage(basis.roughness, 500)
    assert basis.at(T[5:95], 1) @ coefficients == pytest.approx(reference(T[5:95], 1), abs=1e-6)


def test_posterior_draws_have_the_t_covariance():
    posterior = Posterior(NOISE[:20], np.arange(20.0), 0.3, 1, 1)
    draws = posterior.draw(np.random.default_rng(0), 20_000)
    expected = posterior.noise_variance * 20 / 18 / (1 + 0.3 * np.arange(20))
    assert draws.var(axis=0) == pytest.approx(expected, rel=0.06)


def local_minimum(loss, y, place=30, width=4):
    weights = np.exp(-(((T - place) / width) ** 2) / 2)
    return optimize.minimize(
        lambda c: weights @ loss(y, c[0] + c[1] * (T - place)), [0, 0], method="Nelder-Mead", tol=1e-10
    ).x


@pytest.mark.parametrize(
    ("family", "y", "loss"),
    [
        ("poisson", np.rint(4 + NOISE), lambda y, eta: np.exp(eta) - y * eta),
        ("binomial", 1.0 * (NOISE > 0), lambda y, eta: np.logaddexp(0, eta) - y * eta),
        ("gamma", NOISE**2, lambda y, eta: y * np.exp(-eta) + eta),
    ],
)
def test_local_likelihood(family, y, loss):
    found = ss.likelihood(T, y, family=family, **FRAME)
    assert found.estimate[0, 30] == pytest.approx(local_minimum(loss, y)[1], abs=1e-4)


def test_huber_fits():
    y = NOISE + 20 * (T == 32)
    cutoff = 1.345 * noise.difference_sd(T, y)
    slope = local_minimum(
        lambda y, fit: np.where(abs(y - fit) < cutoff, (y - fit) ** 2 / 2, cutoff * (abs(y - fit) - cutoff / 2)), y
    )[1]
    assert ss.robust(T, y, threshold="global", **FRAME).estimate[0, 30] == pytest.approx(slope, abs=1e-4)
    least_squares = ss.regression(T, y, noise="local", **FRAME).estimate
    assert ss.robust(T, y, cutoff=1e6, threshold="global", **FRAME).estimate == pytest.approx(least_squares, abs=1e-3)


@pytest.mark.parametrize(("tau", "y"), [(0.2, NOISE), (0.5, NOISE), (0.5, np.rint(NOISE + T / 50))])
def test_quantile_lines_solve_the_linear_programme(tau, y):
    found = ss.quantile(T, y, tau=tau, **FRAME)
    for place in range(0, 101, 7):
        weights = np.exp(-(((T - place) / 4) ** 2) / 2)
        equations = np.column_stack([np.ones(101), T - place, np.eye(101), -np.eye(101)])
        costs, bounds = [0, 0, *(tau * weights), *((1 - tau) * weights)], [(None, None)] * 2 + [(0, None)] * 202
        slope = optimize.linprog(costs, A_eq=equations, b_eq=y, bounds=bounds).x[1]
        assert found.estimate[0, 0, place] == pytest.approx(slope, abs=1e-6)


@given(st.integers(0, 1000), st.floats(0.05, 8))
def test_steps_equal_brute_force(seed, price):
    random = np.random.default_rng(seed)
    y, weights = random.normal(size=8).round(seed % 3), random.uniform(0.5, 2, 8)

    def cost(cuts):
        pieces = zip(np.split(y, cuts), np.split(weights, cuts), strict=True)
        return price * len(cuts) + sum(w @ (v - np.average(v, weights=w)) ** 2 for v, w in pieces)

    least = min(cost(list(cuts)) for count in range(8) for cuts in itertools.combinations(range(1, 8), count))
    assert cost(list(best_steps(y, weights, price)[0][1:])) == pytest.approx(least)


def features_of(*rows, period=0.0):
    classes = np.array([[{"+": 1, "-": -1, ".": 0, "s": 2}[cell] for cell in row] for row in rows], np.int8)
    along = Axis("x", np.arange(len(rows[0]), dtype=float), period=period)
    table = find_features(ScaleSpace("m", classes, Axis("h", np.arange(1.0, len(rows) + 1)), (along,))).features
    return [
        (kind, int(low), int(high))
        for kind, low, high in zip(*(table[k] for k in ("kind", "scale_min", "scale_max")), strict=True)
    ]


def test_features_are_listed_once_with_their_scales():
    assert features_of("+-..++--", "+-..++--", "++++++--") == [("peak", 1, 2), ("trough", 1, 2), ("peak", 1, 3)]
    assert features_of("+..+....", "++++....") == [("rise", 1, 2)]
    assert features_of("++.s.--.") == [("rise", 1, 1), ("fall", 1, 1)]
    assert features_of(".--...++", period=8) == [("peak", 1, 1), ("trough", 1, 1)]
