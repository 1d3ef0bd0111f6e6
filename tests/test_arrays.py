"""Smoothing, the transform, sums and matching, against plain formulas."""

from itertools import permutations

import numpy as np
import pytest
from helpers import plain_points, plain_smooth
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from solarseg_cli.segmentation import matching
from solarseg_cli.segmentation.smoothing import SmoothedBands
from solarseg_cli.segmentation.sums import sum_by_label
from solarseg_cli.segmentation.transform import Transform

seeds = st.integers(0, 9999)
shapes = st.tuples(st.integers(1, 90), st.integers(1, 90))


def smooth(stack, sigma):
    return SmoothedBands(stack, np.isfinite(stack).all(axis=0), sigma).rows(np.arange(stack.shape[1]))


@given(seed=seeds, shape=shapes, sigma=st.just(0) | st.floats(0.1, 60), lost=st.sampled_from([0, 0.1, 0.6]))
def test_smoothing_is_normalised_convolution(seed, shape, sigma, lost):
    rng = np.random.default_rng(seed)
    stack = rng.uniform(1, 100, (2, *shape)).astype("f4")
    stack[0, rng.random(shape) < lost] = np.nan
    # scipy drops 6e-5 of the weight beyond 4 sigma, and we keep part of that.
    np.testing.assert_allclose(smooth(stack, sigma), plain_smooth(stack, sigma), rtol=3e-4)


@pytest.mark.parametrize("sigma", [1.25, 3, 5, 7.4, 30])
def test_a_point_spreads_into_a_gaussian_with_no_ringing(sigma):
    for y in (250, 251, 252):  # each phase of the thinned rows
        stack = np.zeros((1, 501, 501), "f4")
        stack[0, y, 250] = 1
        spread, squared = smooth(stack, sigma)[0], (np.arange(501)[:, None] - y) ** 2 + (np.arange(501) - 250) ** 2
        expected, core = np.exp(-squared / (2 * sigma**2)) / (2 * np.pi * sigma**2), squared < (2.5 * sigma) ** 2
        np.testing.assert_allclose(spread[core], expected[core], rtol=1e-3)
        assert spread.min() >= 0
        assert spread.sum() == pytest.approx(1, abs=1e-4)


@given(seed=seeds, beta=st.floats(0.01, 20), gamma=st.floats(1e-3, 10), bands=st.integers(2, 6))
def test_transform_is_equation_10(seed, beta, gamma, bands):
    rng = np.random.default_rng(seed)
    counts, scales = (rng.lognormal(2, 3, (bands, 50)) - 2).astype("f4"), rng.uniform(0.5, 400, bands)
    points = Transform(beta, gamma).points(counts, np.arange(50), scales)
    np.testing.assert_allclose(points.T, plain_points(counts.T * scales, beta, gamma), atol=5e-6)


def test_a_pixel_with_no_counts_has_equal_shares_at_gamma_zero():
    points = Transform(0.5, 0).points(np.array([[0, 9], [-1, 0]], "f4"), np.arange(2), np.ones(2))
    np.testing.assert_allclose(points.T, [[0.5**0.5] * 2, [1, 0]], atol=1e-6)


@given(seed=seeds, shape=st.tuples(st.integers(1, 600), st.integers(1, 40)), run=st.integers(1, 30))
def test_sums_are_bincounts(seed, shape, run):
    rng = np.random.default_rng(seed)
    labels = rng.integers(5, size=shape).repeat(run, axis=1).astype("i2")
    stack = rng.normal(1, 3, (2, *labels.shape)).astype("f4")
    stack[:, labels == 0] = np.nan
    sums = sum_by_label(stack, labels, 5)
    np.testing.assert_array_equal(sums.pixels, np.bincount(labels.ravel(), minlength=6)[1:])
    for ours, values in ((sums.counts, stack), (sums.positive_counts, stack.clip(0))):
        np.testing.assert_allclose(ours.T, [np.bincount(labels.ravel(), v.ravel(), 6)[1:] for v in values], atol=1e-9)


@given(seed=seeds, k=st.integers(1, 5), other_k=st.integers(1, 5))
def test_rand_index_and_relabelling(seed, k, other_k):
    rng = np.random.default_rng(seed)
    a = rng.integers(k + 1, size=400).astype("i2")
    b = np.where(rng.random(400) < 0.5, a % (other_k + 1), rng.integers(other_k + 1, size=400)).astype("i2")
    both, table = (a > 0) & (b > 0), matching.overlaps(a, b)
    assert matching.adjusted_rand_index(table) == pytest.approx(adjusted_rand_score(a[both], b[both]))
    most = max((np.array([0, *order])[b] == a)[both].sum() for order in permutations(range(1, 6)))
    assert (matching.best_relabelling(table)[b] == a)[both].sum() == most
