"""``tune`` beside a Python loop over scikit-learn, on the same simulated images. bench_tune.py runs it."""

import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from timing import heading, row

from solarseg_cli.pipeline.tune.api import tune
from solarseg_cli.pipeline.tune.settings import TuneSettings
from solarseg_cli.pipeline.tune.study import make_study
from solarseg_cli.tuning.search import Search
from solarseg_cli.tuning.simulation import Simulator

PEER_IMAGES = 500
POINTS = ((0.3, 0.5), (0.45, 0.375))  # the nearest on the default grid to the paper's optima in Simulation I


def peer(simulation: str, beta: float, gamma: float) -> tuple[float, np.ndarray]:
    """CPU seconds in KMeans and adjusted_rand_score alone, and each image's ARI and loss."""
    study = make_study(settings := TuneSettings(), None)
    simulator = Simulator(study.matrix, settings.prior, settings.pixels, settings.k)
    search, seconds, scores = Search(simulator, np.ones(1), np.ones(1), PEER_IMAGES, settings.seed), 0.0, []
    for images, _ in (draw for batch in range(len(search.batch_sizes)) for draw in search.draws(simulation, batch)):
        for counts, phi in zip(*(planes.transpose(1, 2, 0) for planes in (images.counts, images.phi)), strict=True):
            points = (counts.astype(float) + gamma) ** beta
            points /= np.linalg.norm(points, axis=1, keepdims=True)
            start = time.process_time()
            labels = KMeans(settings.k, n_init=5, random_state=len(scores)).fit_predict(points)
            ari = adjusted_rand_score(images.truth, labels)
            seconds += time.process_time() - start
            sums = np.array([counts[labels == label].sum(axis=0) for label in range(settings.k)])[labels]
            scores.append((ari, np.square(sums / sums.sum(axis=1, keepdims=True) - phi).sum(axis=1).mean()))
    return seconds, np.array(scores)


def clusterings() -> None:
    """The two take turns. Our time has the simulation, the transform and the risk in it too."""
    same_images, ours, theirs = tune(images=PEER_IMAGES), [], []
    heading("Same images", "ARI, ours", "ARI, scikit-learn", "Risk x 1e3, ours", "Risk x 1e3, scikit-learn")
    for beta, gamma in POINTS:
        for simulation in same_images.simulations:
            start = time.process_time()
            rows = len(tune(simulation=simulation).grid["beta"])
            ours.append((time.process_time() - start) / (rows * TuneSettings.images))
            seconds, scores = peer(simulation, beta, gamma)
            theirs.append(seconds / PEER_IMAGES)
            at, cells = (same_images.gammas == gamma, same_images.betas == beta), []
            for name, values, scale in (("ari", scores[:, 0], 1), ("risk", scores[:, 1], 1e3)):
                own = [same_images.plane(simulation, name + suffix)[at].item() for suffix in ("", "_se")]
                for mean, error in (own, (values.mean(), values.std(ddof=1) / np.sqrt(len(values)))):
                    cells.append(f"{mean * scale:.3f} ± {error * scale:.3f}")
            row(f"{simulation}, ({beta}, {gamma})", *cells)
    heading("CPU time per clustering", "solarseg", "`KMeans(n_init=5)` and ARI", "Times faster", "Target")
    for name, part in (("Simulation I", np.s_[::2]), ("Simulation II", np.s_[1::2]), ("the default study", np.s_[:])):
        own, other = np.mean(ours[part]), np.mean(theirs[part])
        row(name, f"{own * 1e6:.2f} µs", f"{other * 1e3:.2f} ms", f"{other / own:.0f}", 1000)


if __name__ == "__main__":
    clusterings()
