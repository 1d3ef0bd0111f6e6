"""The grid search, with Monte Carlo errors from batches of images.

Every grid point sees the same images and the same random starts. Only the mean of each batch is kept, which is
enough for the error of a score and of its difference from the winner's, whichever point that turns out to be.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from solarseg_cli.segmentation.kmeans import seeding_trials
from solarseg_cli.threads import in_parallel, spans
from solarseg_cli.tuning.scores import Scorer
from solarseg_cli.tuning.simulation import Images, Simulator
from solarseg_cli.tuning.starts import STARTS

BATCHES = 100  # the errors are then themselves good to 7 %
PIXELS_AT_ONCE = 5_000  # their points under one transform stay in the second-level cache
BETAS_AT_ONCE = 50  # bounds the memory of a long row
CONFIDENCE = 0.95  # two-sided, of the paired t test that keeps a point out of the level region
TIE = 1e-6  # relative; batch means are float32
CRITERIA = {"ari": -1, "risk": 1}  # in the scorer's order, each with the sign that makes it a cost


@dataclass(frozen=True)
class Search:
    simulator: Simulator
    betas: np.ndarray  # rising
    gammas: np.ndarray
    images: int
    seed: int

    @property
    def batch_sizes(self) -> np.ndarray:
        batches = min(BATCHES, self.images)
        return np.diff(np.arange(batches + 1) * self.images // batches)

    def draws(self, simulation: str, batch: int) -> Iterator[tuple[Images, np.ndarray]]:
        """A batch's images, a few at a time, with the random numbers of their starts. The grid has no say in them."""
        k = self.simulator.k
        for span in spans(self.batch_sizes[batch], PIXELS_AT_ONCE // self.simulator.pixels):
            rng, count = np.random.default_rng([self.seed, batch, span.start]), span.stop - span.start
            uniforms = rng.random((count, STARTS, k, seeding_trials(k)))
            yield self.simulator.images(simulation, count, rng), uniforms

    def batch_means(self, simulation: str, advance: Callable[[int], object]) -> np.ndarray:
        """(batch, criterion, point). Points run through the betas for each gamma; the last is the Euclidean one."""
        sizes, shape = self.batch_sizes, (len(CRITERIA), len(self.gammas), len(self.betas))
        means = np.empty((len(sizes), len(CRITERIA), shape[1] * shape[2] + 1), np.float32)

        def run(batch: int) -> None:
            cosine, euclidean = np.zeros(shape), np.zeros((len(CRITERIA), 1))
            for images, uniforms in self.draws(simulation, batch):
                scorer = Scorer(images, uniforms)
                for span in spans(len(self.betas), BETAS_AT_ONCE):
                    for row, scores in enumerate(scorer.cosine(self.betas[span], self.gammas)):
                        cosine[:, row, span] += scores.sum(axis=2)
                euclidean += scorer.euclidean().sum(axis=2)
                advance(len(uniforms))
            means[batch] = np.hstack([cosine.reshape(len(CRITERIA), -1), euclidean]) / sizes[batch]

        in_parallel(run, range(len(sizes)))
        return means

    def table(
        self, simulation: str, usual: tuple[float, float], advance: Callable[[int], object] = lambda images: None
    ) -> dict[str, np.ndarray]:
        """One simulation's rows of the GRID table. Of points that tie, the nearest to ``usual`` (beta, gamma) wins."""
        means = self.batch_means(simulation, advance)
        betas, gammas = (axis.ravel() for axis in np.meshgrid(self.betas, self.gammas))
        columns = {
            "simulation": np.full(len(betas) + 1, simulation),
            "beta": np.append(betas, 1.0),
            "gamma": np.append(gammas, 0.0),
            "metric": np.array(["cosine"] * len(betas) + ["euclidean"]),
        }
        remoteness = np.hypot(betas - usual[0], gammas - usual[1])
        for index, criterion in enumerate(CRITERIA):
            verdict = judge(means[:, index], self.batch_sizes, CRITERIA[criterion], remoteness)
            columns |= {criterion + suffix: values for suffix, values in verdict.items()}
        return columns


def _mean_and_error(means: np.ndarray, sizes: np.ndarray, less: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Over all images, from (batch, point) means; with ``less``, of each point's difference from that one."""

    def batches() -> Iterator[tuple[np.ndarray, float]]:
        for row, size in zip(means, sizes, strict=True):
            yield row.astype(float) - (0 if less is None else row[less]), size / sizes.sum()

    mean = np.asarray(sum(share * row for row, share in batches()))
    return mean, np.sqrt(sum(share * (row - mean) ** 2 for row, share in batches()) / (len(sizes) - 1))


def judge(means: np.ndarray, sizes: np.ndarray, sign: int, remoteness: np.ndarray) -> dict[str, np.ndarray]:
    """One criterion's columns, by suffix. The candidates are the first points, those that have a ``remoteness``."""
    from scipy.special import stdtrit

    score, error = _mean_and_error(means, sizes)
    costs = sign * score[: len(remoteness)]
    slack = TIE * abs(costs.min())
    best = int(np.where(costs <= costs.min() + slack, remoteness, np.inf).argmin())
    gap, gap_error = _mean_and_error(means, sizes, best)
    level = sign * gap <= stdtrit(len(sizes) - 1, (1 + CONFIDENCE) / 2) * gap_error + slack
    return {"": score, "_se": error, "_gap_se": gap_error, "_level": level, "_best": np.arange(len(score)) == best}
