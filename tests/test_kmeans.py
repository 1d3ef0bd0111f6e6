import numpy as np
import pytest
from helpers import FLARE, SHARED, disk_images, plain_points, plain_smooth, read_images, stack_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.utils.estimator_checks import check_estimator

import solarseg_cli
from solarseg_cli import AlphaKMeans


def excess_over_sklearn(counts, k, seeds):
    points = plain_points(counts)
    theirs = np.mean([KMeans(k, n_init=5, random_state=seed).fit(points).inertia_ for seed in seeds])
    fits = [AlphaKMeans(k, random_state=seed).fit(counts) for seed in seeds]
    return np.mean([np.square(points - fit.cluster_centers_[fit.labels_]).sum() for fit in fits]) / theirs - 1


def pixels(stack, sigma, step):
    return plain_smooth(stack, sigma)[:, ::step, ::step].reshape(len(stack), -1).T


# These sets are thinned to keep scikit-learn quick; benchmarks/quality.py runs whole ones.
@pytest.mark.parametrize("k", [2, 5, 20, 100])
def test_objective_is_level_with_sklearn(k):
    disk = pixels(stack_of(disk_images())[:, 112:912, 112:912], 1.25, 2 if k < 100 else 4)
    flare = pixels(stack_of(read_images(FLARE.glob("*T01-44*"))), 1, 1)
    assert np.mean([excess_over_sklearn(counts, k, range(2)) for counts in (disk, flare)]) <= 0.002


@pytest.mark.shared
def test_objective_on_other_real_sets():
    limb = read_images((SHARED / "data/limb-2010-11-03-idl-maps").iterdir())
    late = read_images((SHARED / "data/synoptic-nrt-2024-10-04").glob("*0[123][1379][135].fits"))
    sets = pixels(stack_of(limb), 5, 2), pixels(stack_of(late), 1.25, 3)
    assert np.mean([excess_over_sklearn(counts, 20, range(2)) for counts in sets]) <= 0.002


def has_own_segment(labels, patch):
    own = labels == np.bincount(labels[patch]).argmax()
    return own[patch].mean() > 0.9 and patch[own].mean() > 0.5


def test_a_rare_hot_patch_gets_the_segment_that_full_kmeans_gives_it():
    stack = stack_of(disk_images())[:, 212:812, 212:812].copy()
    patch = np.zeros(stack.shape[1:], bool)
    patch[100:108, 200:209] = True  # 0.02 %
    stack[1, patch] *= 300
    counts = stack.reshape(6, -1).T
    assert has_own_segment(KMeans(20, n_init=2, random_state=0).fit_predict(plain_points(counts)), patch.ravel())
    for seed in range(8):
        assert has_own_segment(AlphaKMeans(20, random_state=seed).fit_predict(counts), patch.ravel())
    # On an image of this size the fit sees a lattice of the pixels.
    larger, patch = np.tile(stack, (1, 3, 3)), np.tile(patch, (3, 3))
    assert has_own_segment(solarseg_cli.segment(larger, sigma=0).labels.ravel(), patch.ravel())


@given(seed=st.integers(0, 999), k=st.integers(1, 12), n=st.integers(12, 400))
def test_small_fits_are_fixed_points_with_no_empty_cluster(seed, k, n):
    counts = np.random.default_rng(seed).lognormal(3, 1, (n, 6))
    fit, points = AlphaKMeans(k, random_state=seed).fit(counts), plain_points(counts)
    distances = np.square(points[:, None] - fit.cluster_centers_).sum(axis=2)
    np.testing.assert_allclose(distances[np.arange(n), fit.labels_], distances.min(axis=1), atol=1e-7)
    means = [points[fit.labels_ == label].mean(axis=0) for label in range(k)]
    np.testing.assert_allclose(fit.cluster_centers_, means, atol=1e-5)


def test_as_many_clusters_as_distinct_points_even_if_one_is_rare():
    counts = np.eye(6)[np.arange(900_000) % 3] * 50
    counts[123_457] = [0, 0, 0, 9, 0, 0]
    assert sorted(np.bincount(AlphaKMeans(4, random_state=0).fit_predict(counts))) == [1, 299_999, 300_000, 300_000]
    with pytest.raises(ValueError, match=r"distinct pixels \(4\)"):
        AlphaKMeans(5, random_state=0).fit(counts)


@pytest.mark.parametrize("options", [{"beta": 0}, {"gamma": -1}, {"metric": "x"}, {"n_clusters": 0}, {"n_init": 0}])
def test_estimator_refuses_bad_parameters(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AlphaKMeans(**options).fit(np.ones((30, 6)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_sklearn_conventions():
    reason = "it clusters negative values by position, where we take directions of counts"
    results = check_estimator(AlphaKMeans(), expected_failed_checks={"check_clustering": reason})
    assert sum(result["status"] == "passed" for result in results) > 35
