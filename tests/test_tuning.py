"""The simulation and the search, against plain formulas, scikit-learn and the paper."""

import tracemalloc
from itertools import product

import numpy as np
import pytest
from helpers import BANDS, plain_points
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from solarseg_cli.aia.response import shipped_response
from solarseg_cli.pipeline.tune.api import tune
from solarseg_cli.segmentation import kmeans, lloyd
from solarseg_cli.segmentation.matching import adjusted_rand_indices
from solarseg_cli.tuning.prior import LOGT, Prior, Shapes
from solarseg_cli.tuning.scores import Scorer
from solarseg_cli.tuning.search import Search, judge
from solarseg_cli.tuning.simulation import Images, Simulator, positive_poisson

MATRIX = shipped_response().matrix(BANDS, LOGT)


def drawn(simulation, count, pixels=100, k=2, seed=0):
    rng = np.random.default_rng(seed)
    images = Simulator(MATRIX, Prior(), pixels, k).images(simulation, count, rng)
    return images, rng.random((count, 5, k, kmeans.seeding_trials(k)))


def plain_scores(images, image, labels):
    counts, phi = (planes[:, image].T.astype(float) for planes in (images.counts, images.phi))
    sums = np.array([counts[labels == label].sum(axis=0) for label in labels])
    loss = np.square(sums / sums.sum(axis=1, keepdims=True) - phi).sum(axis=1).mean()
    return adjusted_rand_score(images.truth, labels), loss


def test_shapes_follow_equation_11():
    shapes = Prior().shapes(np.random.default_rng(0), 7, 3)
    bells = stats.norm.pdf(LOGT, shapes.peaks[..., None], np.exp(shapes.log_widths)[..., None])
    plain = (shapes.weights[..., None] * bells).sum(axis=2)
    np.testing.assert_allclose(shapes.on(), plain / plain.sum(axis=2, keepdims=True), atol=1e-14)
    needle = Shapes(np.array([0.5, 0.5]), np.array([6.01, 6.01]), np.array([-12.0, -12.0]))
    assert needle.on()[10] == pytest.approx(1)


def test_the_prior_has_the_properties_in_table_1():
    shapes = Prior().shapes(np.random.default_rng(0), 50_000)
    widths = np.exp(shapes.log_widths)
    assert np.mean(abs(shapes.weights - 0.5) < 0.4) == pytest.approx(0.99, abs=0.005)
    assert widths.mean() == pytest.approx(0.2, abs=0.015)
    assert np.mean((widths > 0.025) & (widths < 1)) == pytest.approx(0.99, abs=0.005)
    np.testing.assert_allclose(Prior().logt, LOGT)
    assert Prior(peak=(4.52, 7)).logt[[0, -1]].tolist() == [4.5, 8]


def test_counts_are_poisson_given_a_positive_total():
    means, n = np.array([0.1, 0.5]), 200_000
    counts = positive_poisson(np.tile(means, (n, 1)), np.random.default_rng(0))
    cells = [cell for cell in product(range(3), range(4)) if any(cell)]
    seen = [np.count_nonzero((counts == cell).all(axis=1)) for cell in cells]
    expected = [n * stats.poisson.pmf(cell, means).prod() / -np.expm1(-means.sum()) for cell in cells]
    assert counts.any(axis=1).all()
    assert stats.chisquare([*seen, n - sum(seen)], [*expected, n - sum(expected)]).pvalue > 0.01
    assert (positive_poisson(np.full((9, 6), 1e-150), np.random.default_rng(0)).sum(axis=1) == 1).all()


@given(seed=st.integers(0, 999), k=st.integers(1, 5), n=st.integers(1, 40))
def test_many_rand_indices_at_once(seed, k, n):
    pairs = np.random.default_rng(seed).integers(k, size=(3, 2, n))
    tables = np.stack([np.bincount(a * k + b, minlength=k * k).reshape(k, k) for a, b in pairs], axis=-1)
    assert adjusted_rand_indices(tables) == pytest.approx([adjusted_rand_score(a, b) for a, b in pairs])


@pytest.mark.parametrize(("simulation", "pixels", "k"), [("noiseless", 100, 2), ("noisy", 37, 3), ("noisy", 600, 8)])
def test_the_shortcuts_give_what_five_whole_starts_of_segments_kmeans_give(simulation, pixels, k):
    images, uniforms = drawn(simulation, 12, pixels, k)
    betas, gamma, weights = np.array([0.1, 0.2, 0.3, 0.75]), 0.5, np.ones(pixels, np.float32)
    (ours,), agree = Scorer(images, uniforms).cosine(betas, [gamma]), []
    for column, image in product(range(len(betas)), range(len(uniforms))):
        points = np.ascontiguousarray(plain_points(images.counts[:, image].T, betas[column], gamma).T, np.float32)
        fits, axes = [], lloyd.axes_of(points)
        for start in uniforms[image]:
            centres, labels = np.empty((k, len(axes)), np.float32), np.empty(pixels, np.int32)
            lloyd.seed_centres(points, weights, start, axes, centres)
            fits.append((lloyd.refine(points, weights, centres, axes, labels, 300, 0.0, 1.0), labels))
        best = min(fits, key=lambda fit: fit[0])[1]
        agree.append(np.allclose(ours[:, column, image], plain_scores(images, image, best), rtol=1e-6))
    assert np.mean(agree) > 0.95  # float32 rounding can tip a pixel that lies midway


def test_mean_scores_are_scikit_learns():
    images, uniforms = drawn("noisy", 120)
    scorer = Scorer(images, uniforms)
    for ours, transform in (
        (next(scorer.cosine(np.array([0.3]), [0.5])), plain_points),
        (scorer.euclidean(), np.array),
    ):
        fits = (KMeans(2, n_init=5, random_state=0).fit(transform(one)) for one in images.counts.transpose(1, 2, 0))
        gaps = ours[:, 0].T - [plain_scores(images, image, fit.labels_) for image, fit in enumerate(fits)]
        assert (abs(gaps.mean(axis=0)) <= 3 * stats.sem(gaps) + 1e-9).all()
        assert np.isclose(gaps, 0, atol=1e-7).all(axis=1).mean() > 0.7


def test_an_image_of_equal_pixels_is_one_cluster():
    images = Images(
        np.ones((6, 1, 10), np.float32), np.full((6, 1, 10), 1 / 6, np.float32), np.arange(10, dtype="i4") // 5
    )
    (scores,) = Scorer(images, np.full((1, 5, 2, 2), 0.3)).cosine(np.array([0.5, 100]), [0])
    np.testing.assert_allclose(scores, 0, atol=1e-12)


def test_the_papers_scores():
    result = tune(betas=[0.22, 0.3, 0.45], gammas=[0.38, 0.5])
    assert result.plane("noiseless", "ari")[0, 2] == pytest.approx(0.92, abs=0.02)
    assert result.plane("noisy", "ari")[0, 0] == pytest.approx(0.73, abs=0.02)
    assert [result.euclidean(name)["ari"] for name in result.simulations] == pytest.approx([0.08, 0.06], abs=0.02)
    assert 1 - result.plane("noiseless", "risk")[1, 1] / result.euclidean("noiseless")["risk"] > 0.985
    assert (result.beta, result.gamma) == (0.3, 0.5)
    assert (0.45, 0.5) in result.level("noisy", "risk")


def test_errors_match_the_scatter_between_seeds():
    simulator = Simulator(MATRIX, Prior(), 20, 2)
    tables = [
        Search(simulator, np.array([0.3, 1]), np.array([0.0]), 30, seed).table("noisy", (0, 0)) for seed in range(60)
    ]
    ari, error, gap_error = (np.array([table[name] for table in tables]) for name in ("ari", "ari_se", "ari_gap_se"))
    np.testing.assert_allclose(ari.std(axis=0, ddof=1), np.sqrt(np.mean(error**2, axis=0)), rtol=0.3)  # 3 sigma
    assert (ari[:, 0] - ari[:, 1]).std(ddof=1) == pytest.approx(
        np.sqrt(np.mean(gap_error[:, :2].sum(axis=1) ** 2)), rel=0.3
    )


def test_the_level_region_is_a_paired_t_test():
    rng = np.random.default_rng(0)
    means = 10 + 3 * rng.standard_normal((40, 1)) + np.linspace(0, 0.2, 30) + 0.2 * rng.standard_normal((40, 30))
    verdict = judge(means, np.full(40, 7), 1, np.zeros(30))
    best = means.mean(axis=0).argmin()
    level = [point == best or stats.ttest_rel(means[:, point], means[:, best]).pvalue > 0.05 for point in range(30)]
    assert verdict["_best"].argmax() == best
    assert verdict["_level"].tolist() == level
    assert 1 < sum(level) < 30
    np.testing.assert_allclose(verdict["_se"], stats.sem(means))


def test_a_tie_goes_to_the_point_nearest_the_default():
    result = tune(images=5, prior_log_em=(33, 33), betas="0.2:0.6:5", gammas="0:1:3", simulation="I", criterion="ari")
    assert (result.plane("noiseless", "ari") == 1).all()
    assert (result.beta, result.gamma, len(result.level("noiseless", "ari"))) == (0.3, 0.5, 15)


def test_a_point_scores_the_same_on_any_grid_and_threads(monkeypatch):
    grids = []
    for threads in ("1", "3"):
        monkeypatch.setenv("SOLARSEG_THREADS", threads)
        grids.append(tune(images=130, betas="0.01:0.6:60", gammas=[0, 0.5]))
    assert all(np.array_equal(grids[0].grid[name], column) for name, column in grids[1].grid.items())
    alone = tune(images=130, betas=0.55, gammas=0.5, simulation="noisy")
    assert alone.plane("noisy", "risk").item() == pytest.approx(grids[0].plane("noisy", "risk")[1, 54], rel=1e-4)
    assert tune(images=130, betas=0.55, gammas=0.5, simulation="noisy", seed=1).grid["risk"][0] != alone.grid["risk"][0]


def test_memory_holds_no_scores_of_single_images(monkeypatch):
    monkeypatch.setattr("solarseg_cli.tuning.search.BATCHES", 2)
    peaks = []
    for betas, gammas in (("0.02:1:50", 0.5), ("0.02:1:50", 0.5), ("0.01:1:100", "0:1:10")):
        tracemalloc.start()
        tune(images=200, betas=betas, gammas=gammas, simulation="noiseless")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 200 * 1000 * 4  # one float32 for each image and point
