"""The DEM sampler, against plain formulas, importance sampling and planted truths."""

import sys

import numpy as np
import pytest
from helpers import BANDS, ROOT
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from solarseg_cli.aia.response import shipped_response
from solarseg_cli.thermal.diagnostics import effective_size, split_rhat
from solarseg_cli.thermal.inference import LOGT, Inference
from solarseg_cli.thermal.model import RESPONSE_UNIT, Rates, SmoothnessPrior
from solarseg_cli.thermal.posterior import evaluated, posterior_of

sys.path.append(str(ROOT / "benchmarks"))
from thermal_checks import coverage, default_inference

RESPONSE = shipped_response().matrix(BANDS, LOGT)
INSIDE = (LOGT > 5.69) & (LOGT < 7.01)


def gaussian(peak, width, total):
    shape = np.exp(-0.5 * ((LOGT - peak) / width) ** 2)
    return total * shape / shape.sum()


def rates_of(*emissions, noise=1e-3, floor=0.1, response=RESPONSE):
    observed = np.array(emissions) @ response.T
    return Rates(observed, np.full(observed.shape, noise), np.full(observed.shape, floor))


def test_intervals_cover_the_tuning_prior():
    shares = coverage(500, seed=0)
    assert 0.85 <= shares["mean_logt"] <= 0.95
    assert 0.85 <= shares["em"] <= 0.95
    assert shares["converged"] >= 0.99


def test_posterior_is_that_of_the_stated_model():
    """Importance sampling of the manual's formulas, with none of the sampler's modes, coordinates or transforms."""
    rng, response, floor, count = np.random.default_rng(1), RESPONSE[2:5], 0.3, 200_000
    rates = rates_of(gaussian(6.2, 0.15, 1e27), floor=floor, response=response)
    covariance = 4**2 * np.exp(-0.5 * ((LOGT[:, None] - LOGT) / 0.2) ** 2)
    shapes = np.exp(rng.multivariate_normal(np.zeros(len(LOGT)), covariance, count, method="eigh"))
    misses = np.log(rates.observed) - np.log(shapes @ response.T)
    ln_factor = misses.mean(axis=1) + rng.normal(0, floor / 3**0.5, count)  # its exact conditional, for a flat prior
    weights = np.exp(-0.5 * 3 * misses.var(axis=1) / floor**2)
    assert weights.sum() ** 2 / (weights**2).sum() > 5000
    total = shapes[:, INSIDE].sum(axis=1)
    plain = {"mean_logt": shapes[:, INSIDE] @ LOGT[INSIDE] / total, "em": np.log(total) + ln_factor}

    estimates = Inference(response, SmoothnessPrior(), (5.7, 7)).estimates(rates.take([0] * 16), seed=0)
    ours = {"mean_logt": [one.mean_logt for one in estimates], "em": np.log([one.em for one in estimates])}
    for name, values in plain.items():
        shares = [weights[values < quantile].sum() / weights.sum() for quantile in np.mean(ours[name], axis=0)]
        assert shares == pytest.approx([0.5, 0.05, 0.95], abs=0.015), name


def test_planted_dems_come_back_and_bands_widen_where_aia_is_blind():
    planted = [(6.0, 0.12, 1e26), (6.3, 0.15, 1e28), (6.7, 0.12, 1e31)]
    rates = rates_of(*(gaussian(*one) for one in planted), noise=1e-4)
    for (peak, _, total), found in zip(planted, default_inference().estimates(rates, 0), strict=True):
        assert found.mean_logt[0] == pytest.approx(peak, abs=0.04)
        assert found.em[0] == pytest.approx(total, rel=0.15)
        assert np.trapezoid(found.dem_mean[INSIDE], 10 ** LOGT[INSIDE]) == pytest.approx(total, rel=0.15)
        decades = np.log10(found.dem[2] / found.dem[1])
        assert decades[np.abs(LOGT - peak).argmin()] < 0.7
        assert decades[-1] > 2.5


def plain_energy(position, rates, response, modes, posterior):
    """The manual's model in float64, for the columns of a position."""
    folded = response @ np.exp(modes @ position[:-1])
    brightness = posterior.origin + posterior.scale * position[-1]
    predicted = folded * np.exp(brightness - np.log(folded).mean(axis=0))
    misfit = (rates.residuals(predicted.T) ** 2).sum(axis=1)
    return (misfit + (position[:-1] ** 2).sum(axis=0) + ((brightness - np.log(10)) / np.log(1e3)) ** 2) / 2


@given(st.integers(0, 10**6), st.floats(-4, 2), st.floats(0.01, 1), st.integers(2, 6), st.floats(0.1, 1))
def test_energy_and_gradient_are_the_plain_formula(seed, log_noise, floor, bands, length):
    rng, response, modes = np.random.default_rng(seed), RESPONSE[:bands], SmoothnessPrior(4, length).modes(LOGT)
    rates = rates_of(gaussian(rng.uniform(5.8, 7), 0.2, 1e27), noise=10**log_noise, floor=floor, response=response)
    rates = rates._replace(observed=rng.normal(rates.observed, rates.noise))  # some are negative
    posterior = posterior_of(rates, response, modes)
    position, steps = rng.normal(size=(posterior.dimensions, 1)), 1e-6 * np.eye(posterior.dimensions)
    here, above, below = (plain_energy(position + s, rates, response, modes, posterior) for s in (0, steps, -steps))
    numeric, found = (above - below) / 2e-6, evaluated(posterior, position)
    assert found.energy == pytest.approx(here, rel=1e-4)  # float32, through a weight of up to 1e4
    assert found.gradient[:, 0] == pytest.approx(numeric, abs=1e-4 * np.abs(numeric).max())


@pytest.mark.parametrize(("noise", "floor"), [(1e-6, 0.1), (300.0, 0.01)])
def test_residuals_are_logarithmic_for_calibration_and_linear_for_noise(noise, floor):
    rates = rates_of(gaussian(6.2, 0.2, 1e27), noise=noise, floor=floor)
    expected = np.log(1.5) / floor if noise < 1 else rates.observed / 2 / noise
    assert rates.residuals(rates.observed * 1.5) == pytest.approx(expected, rel=1e-3)


def test_brightness_is_the_mean_log_of_the_predicted_rates():
    rates = rates_of(gaussian(6.2, 0.2, 1e27))
    posterior = posterior_of(rates.take([0] * 5), RESPONSE, SmoothnessPrior().modes(LOGT))
    position = np.random.default_rng(0).normal(size=(posterior.dimensions, 5))
    position[-1] = 0
    predicted = RESPONSE @ evaluated(posterior, position).emission / RESPONSE_UNIT
    assert np.log(predicted).mean(axis=0) == pytest.approx(np.log(rates.observed).mean(), abs=1e-5)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_effective_size_of_autoregressive_chains(memory):
    draws = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(20, 8, 2200)))[..., 200:]
    assert effective_size(draws).mean() == pytest.approx(16_000 * (1 - memory) / (1 + memory), rel=0.07)
    assert split_rhat(draws).max() < 1.03


def test_diagnostics_see_a_stray_chain_and_a_drift():
    draws = np.random.default_rng(0).normal(size=(16, 200))
    stray = draws + 2 * (np.arange(16) == 0)[:, None]
    assert split_rhat(stray) == pytest.approx(np.sqrt(1 + 4 * 2 * 30 / 32 / 31), abs=0.02)
    assert effective_size(stray) < 200
    assert split_rhat(draws + np.linspace(0, 2, 200)) > 1.1


def test_the_peak_of_a_planted_dem_lies_in_its_interval():
    peaks = np.array([5.9, 6.05, 6.2, 6.4])
    found = default_inference().estimates(rates_of(*(gaussian(peak, 0.15, 1e27) for peak in peaks)), 0)
    _, low, high = np.transpose([one.peak_logt for one in found])
    per_kelvin = peaks - np.log(10) * 0.15**2  # where a Gaussian in log T, divided by T, is highest
    assert ((low < per_kelvin) & (per_kelvin < high) & (high - low < 0.4)).all()


def test_estimates_do_not_depend_on_the_number_of_threads(monkeypatch):
    rates, found = rates_of(*(gaussian(peak, 0.15, 1e27) for peak in np.linspace(6, 6.6, 12))), []
    for threads in "13":
        monkeypatch.setenv("SOLARSEG_THREADS", threads)
        found.append([one.dem for one in default_inference().estimates(rates, 0)])
    np.testing.assert_array_equal(*found)
