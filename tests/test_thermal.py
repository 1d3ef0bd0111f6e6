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
from solarseg_cli.thermal.posterior import RESPONSE_UNIT, Posterior, Rates, SmoothnessPrior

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


@given(st.integers(0, 10**6), st.floats(-4, 2), st.floats(0.01, 1))
def test_gradient_is_that_of_the_energy(seed, log_noise, floor):
    rng = np.random.default_rng(seed)
    rates = rates_of(gaussian(rng.uniform(5.8, 7), 0.2, 1e27), noise=10**log_noise, floor=floor)
    rates = rates._replace(observed=rng.normal(rates.observed, rates.noise))  # some are negative
    posterior = Posterior.of(rates, RESPONSE, SmoothnessPrior().modes(LOGT))
    position, steps = rng.normal(size=(posterior.dimensions, 1)), 1e-5 * np.eye(posterior.dimensions)
    numeric = (posterior.energy(position + steps) - posterior.energy(position - steps)) / 2e-5
    assert posterior.gradient(position)[:, 0] == pytest.approx(numeric, abs=1e-5 * np.abs(numeric).max())


@pytest.mark.parametrize(("noise", "floor"), [(1e-6, 0.1), (300.0, 0.01)])
def test_residuals_are_logarithmic_for_calibration_and_linear_for_noise(noise, floor):
    rates = rates_of(gaussian(6.2, 0.2, 1e27), noise=noise, floor=floor)
    expected = np.log(1.5) / floor if noise < 1 else rates.observed / 2 / noise
    assert rates.residuals(rates.observed * 1.5) == pytest.approx(expected, rel=1e-3)


def test_brightness_is_the_mean_log_of_the_predicted_rates():
    rates = rates_of(gaussian(6.2, 0.2, 1e27))
    posterior = Posterior.of(rates, RESPONSE, SmoothnessPrior().modes(LOGT))
    position = np.random.default_rng(0).normal(size=(posterior.dimensions, 5))
    position[-1] = 0
    predicted = RESPONSE @ posterior.emission(position) / RESPONSE_UNIT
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
