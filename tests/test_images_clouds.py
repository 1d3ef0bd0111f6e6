"""The methods for scattered and multivariate data, on arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.spatial import distance

from solarseg_cli import scalespace
from solarseg_cli.scalespace import images as im
from solarseg_cli.scalespace import thresholds
from solarseg_cli.scalespace.images import angles, clouds, gibbs, modes, normality, radial, voting


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@given(st.integers(1, 4), st.integers(0, 99))
def test_binning_keeps_the_count_and_the_mean(dimensions, seed):
    points, nodes = np.random.default_rng(seed).random((50, dimensions)), np.linspace(0, 1, 6)
    counts = clouds.binned(points, [nodes] * dimensions)
    assert counts.sum() == pytest.approx(50)
    assert (counts * nodes).sum() == pytest.approx(points[:, -1].sum())


@given(st.integers(0, 99), st.integers(1, 60), st.floats(0, 25))
def test_the_short_cut_is_hochbergs_rule(seed, count, shift):
    statistics = normal(count, seed=seed) ** 2 + shift * np.random.default_rng(seed).random(count)
    level = thresholds.step_up(stats.chi2.sf(statistics, 2), 0.05, "hochberg")
    assert modes._hochberg(statistics, 2, 0.05) == pytest.approx(stats.chi2.isf(level, 2))


def test_the_feet_of_two_clusters_are_no_holes():
    found = im.s3_points(normal(2000, 2) + np.outer(np.arange(2000) % 2, [5, 0]))
    assert (found.classes == 11).any()
    assert "hole" not in found.features["kind"]
    assert found.features["kind"].tolist().count("peak") == 2


def test_a_far_stray_hides_no_cluster():
    labels = np.arange(1000) % 2
    points = np.random.default_rng(0).normal(size=(1000, 2)) + np.outer(labels, [5, 0])
    points[0, 0] = 9999
    for found, kind in ((im.s3_points(points), "peak"), (im.features(points), "mode")):
        assert found.features["kind"].tolist().count(kind) == 2
        assert "1 point" in found.info["remarks"][0]
    assert np.mean(im.classify(points, labels, points[1:200]).features["label"].astype(int) == labels[1:200]) > 0.97


def test_a_splines_ringing_is_no_feature():
    random = np.random.default_rng(1)
    places, noise = random.random((1000, 2)), random.normal(size=1000)
    for apart, height, kind in ((np.hypot(*(places - 0.5).T), 20, "peak"), (places[:, 0] - 0.5, -4, "valley")):
        found = im.scattered(places, height * np.exp(-(apart**2) / (2 * 0.055**2)) + noise)
        assert found.features["kind"].tolist() == [kind]


def test_scattered_noise_is_local_only_where_it_varies():
    random = np.random.default_rng(0)
    places, noise = random.random((1000, 2)), random.standard_t(5, 1000)
    sd = 1 + 2 * (places[:, 0] > 0.5)
    assert im.scattered(places, noise, bandwidths=[0.06]).info["noise"] == "constant"
    found, known = (im.scattered(places, noise * sd, bandwidths=[0.06], error=one) for one in (None, sd * 1.29))
    assert found.info["noise"] == "local"
    assert np.median(found.sd / known.sd) == pytest.approx(1.1, abs=0.2)


def test_angles_are_those_of_a_plain_search():
    points = np.random.default_rng(0).normal(size=(120, 4))
    cloud, apart, plain = angles._Neighbours(points), distance.squareform(distance.pdist(points)), []
    shares = [0.01, 0.1, 0.7]
    assert cloud.radii(shares) == pytest.approx(np.quantile(distance.pdist(points), shares), rel=0.005)
    for anchor, row in zip(points, apart, strict=True):
        vectors = points[[k for k in np.argsort(row) if row[k] > 1][:4]] - anchor
        plain.append([linalg.subspace_angles(vectors[:k].T, vectors[k : k + 1].T)[0] for k in (1, 2, 3)])
    assert cloud.angles(np.ones(1), 3)[0] == pytest.approx(np.mean(plain, axis=0), abs=0.005)


def test_the_splines_derivatives_are_those_of_its_values():
    points = np.random.default_rng(0).random((300, 2)) * 40
    basis, at, step = radial.Basis(points, radial.spread_out(points, 30)), np.array([[17.3, 22.1]]), 1e-2
    assert basis.design == pytest.approx(basis.derivatives(points)[0], abs=1e-7)
    assert basis.design.T @ basis.design == pytest.approx(np.eye(30), abs=1e-6)
    dx, dy = ((basis.derivatives(at + one) - basis.derivatives(at - one)) / (2 * step) for one in step * np.eye(2))
    assert basis.derivatives(at)[1:] == pytest.approx(np.array([dy[0], dx[0], dy[1], dx[1], dx[2]]), abs=1e-6)


def test_a_hole_in_the_coverage_is_no_edge():
    points = np.random.default_rng(0).random((1300, 2))
    points = points[np.hypot(*(points - 0.5).T) > 0.28]
    found = im.scattered(points, 5 + normal(len(points)))
    assert not found.flagged.any()
    assert (found.classes[:, 20, 20] == 2).all()
    zero_filled = (5 + normal(64, 64)) * (np.hypot(*(np.indices((64, 64)) - 32)) > 18)
    assert im.s3(zero_filled).flagged.any()


@pytest.mark.parametrize("family", ["gaussian", "poisson", "binomial"])
def test_a_quadratic_link_is_recovered(family):
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (2000, 2))
    eta = 1.5 - 2 * (points**2).sum(axis=1)
    values = {
        "gaussian": eta + normal(2000),
        "poisson": random.poisson(np.exp(eta)),
        "binomial": random.random(2000) < 1 / (1 + np.exp(-eta)),
    }[family]
    found = im.scattered(points, values, family=family, bandwidths=[0.28], cells=(21,), resamples=60)
    assert found.smooth[0, 10, 10] == pytest.approx(1.5, abs=0.25)
    assert found.classes[0, 10, 10] == 15


def test_four_modes_of_which_each_margin_shows_two():
    corners = 6 * np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
    points = normal(4000, 3) + np.tile(corners, (1000, 1))
    assert scalespace.density(points[:, 0]).features["kind"].tolist().count("peak") == 2
    turn = np.linalg.qr(normal(6, 6))[0][:3]
    found = im.features(points @ turn + 0.1 * normal(4000, 6), bandwidths=[0.25, 0.35])
    places = np.column_stack([found.features[f"x{k + 1}"] for k in range(6)]) @ turn.T
    assert sorted(np.rint(places / 6).tolist()) == sorted((corners / 6).tolist())


@pytest.mark.parametrize("dimensions", [1, 4])
def test_two_modes_in_other_dimensions(dimensions):
    points = normal(4000, dimensions) + 6 * (np.arange(4000) % 2)[:, None]
    assert im.features(points, bandwidths=[0.3], cells=[19]).info["modes"] == [2]


def test_a_gap_that_was_cut_does_not_part_modes():
    def inside(points):
        return np.abs(points[:, 0]) > 0.5

    points = normal(6000, 2)[inside(normal(6000, 2))]
    assert max(im.features(points).info["modes"]) == 2
    assert max(im.features(points, inside=inside).info["modes"]) == 1


def test_the_dimension_of_a_rolled_sheet():
    u, v = np.random.default_rng(0).random((2, 400))
    assert set(im.dimension(np.column_stack([np.cos(3 * u), np.sin(3 * u), 3 * v, 0.1 * v])).info["effective"]) == {2}


def test_kernel_sums_are_the_plain_ones():
    points, queries = normal(40, 3), normal(5, 3, seed=1)
    density, variance, _ = voting._densities(queries, points, "kernel")
    for row in (4, 8):
        width = voting.SCALES["kernel"][row]
        terms = np.exp(-((queries[:, None] - points) ** 2).sum(axis=-1) / (2 * width**2)) / width**3
        assert density[row] == pytest.approx(terms.mean(axis=1), rel=1e-3)
        assert variance[row] == pytest.approx(terms.var(axis=1) / 40, rel=1e-3)


@pytest.mark.parametrize("base", ["kernel", "knn"])
def test_five_classes_by_votes(base):
    centres, labels = 5 * np.eye(5), np.arange(500) % 5
    queries = np.vstack([centres[labels] + normal(500, 5, seed=1)])
    found = im.classify(centres[labels] + normal(500, 5), np.array(list("abcde"))[labels], queries, base=base)
    assert np.mean(found.features["label"] == np.array(list("abcde"))[labels]) > 0.98
    assert (found.classes == 1).any()


def test_a_far_query_takes_the_nearest_class_and_like_classes_the_larger():
    labels = np.arange(400) % 2
    found = im.classify(normal(400, 2) + 5 * labels[:, None], labels, [[-500, -500], [500, 500]])
    assert found.features["label"].tolist() == ["0", "1"]
    like = im.classify(normal(400, 2), np.arange(400) % 5 > 0, normal(200, 2, seed=1))
    assert np.mean(like.features["label"] == "True") > 0.9


def test_orthonormal_columns_are_soft_thresholded():
    x = normal(60, 5)
    x, y = np.linalg.qr(x - x.mean(axis=0))[0], 3 * normal(60, seed=1)
    found, least = im.lasso(x, y, penalties=[0.5, 2, 6]), y @ x
    assert found.estimate == pytest.approx(np.sign(least) * np.maximum(np.abs(least) - [[0.25], [1], [3]], 0), abs=1e-7)


def test_the_sampler_against_integration():
    x = normal(12, 1) - normal(12, 1).mean()
    x /= np.linalg.norm(x)
    y = 2 * x[:, 0] + normal(12, seed=1)
    y -= y.mean()
    beta, sd = np.meshgrid(np.linspace(-8, 10, 901), np.geomspace(0.1, 20, 400))
    squares = y @ y - 2 * beta * (y @ x) + beta**2
    density = sd**-12.0 * np.exp(-squares / (2 * sd**2) - 1.5 * np.abs(beta) / sd)  # per unit of log sd
    mean = np.average(beta, weights=density)
    drawn = gibbs.sample(x, y, np.array([1.5]), 20_000, 0)
    assert (drawn.mean(), drawn.var()) == pytest.approx(
        (mean, np.average((beta - mean) ** 2, weights=density)), rel=0.05
    )


def test_more_predictors_than_rows():
    x = normal(40, 80)
    for bayes in (False, True):
        found = im.lasso(x, 5 * x[:, 7] + normal(40, seed=1), bayes=bayes, draws=200)
        assert found.estimate[2].argmax() == 7


@pytest.mark.filterwarnings("ignore")
def test_anderson_darling_statistics_and_p_values():
    sample = normal(80)
    assert normality.normal_statistic(sample) == pytest.approx(
        stats.anderson(sample).statistic * (1 + 0.75 / 80 + 2.25 / 6400)
    )
    # Stephens's (1986) table, and that of Scholz and Stephens (1987) for two groups.
    assert normality.p_values(np.array([0.752, 1.035, 1.159]), [80], 0) == pytest.approx([0.05, 0.01, 0.005], rel=0.25)
    assert normality.p_values(np.array([2.492, 3.857]), [40, 40], 0) == pytest.approx([0.05, 0.01], rel=0.25)
    groups = np.arange(80) % 3
    ours = [normality.groups_statistic(groups[np.argsort(normal(80, seed=k))], [27, 27, 26]) for k in range(3)]
    theirs = [
        stats.anderson_ksamp([normal(80, seed=k)[groups == g] for g in range(3)], midrank=False) for k in range(3)
    ]
    assert np.ptp((np.array(ours) - 2) / [one.statistic for one in theirs]) < 1e-9  # scipy's is standardised


def test_normal_margins_pass_where_their_sums_do_not():
    points = normal(500, 5)
    points[:, 2] = points[:, 1] * np.sign(normal(500, seed=1))
    found = im.multinormal(points, windows=[1, 3])
    assert found.classes.any(axis=1).tolist() == found.arrays["fdr"].any(axis=1).tolist() == [False, True]


def test_a_cut_gaussian_passes_only_if_the_cut_is_allowed_for():
    def inside(points):
        return points[:, 0] + points[:, 1] > 0.3

    points = normal(2000, 3)
    assert im.multinormal(points[inside(points)]).flagged.any()
    assert not im.multinormal(points[inside(points)], inside=inside).flagged.any()
    points[::2, 2] += 3.5
    assert im.multinormal(points[inside(points)], inside=inside).flagged.any()
