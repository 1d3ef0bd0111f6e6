"""A Gaussian that is cut off by a known region, as one cell of k-means cuts it, fitted by maximum likelihood.

Its density is exp(a quadratic) within the region. So the fit reweights points drawn in the region until their
means and products are those of the sample.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp, ndtri, softmax

from solarseg_cli.errors import BadInputError

Inside = Callable[[np.ndarray], np.ndarray]  # of rows

MOST_POINTS, MAX_DIMENSION = 2000, 12
DRAWN_PER_POINT, WIDENING = 30, 1.4  # our choices: the fitted law is then known ten times as well as the sample's


def _terms(z: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(z.shape[1])
    return np.hstack([z, z[:, rows] * z[:, columns]])


def _weights(drawn: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """By Newton's method on a convex function, from the weights that undo the widening."""
    terms = _terms(drawn) - _terms(sample).mean(axis=0)
    logs = (drawn**2).sum(axis=1) * (WIDENING**-2 - 1) / 2
    for _ in range(30):
        weights = softmax(logs)
        gap = weights @ terms
        step = np.linalg.lstsq((terms.T * weights) @ terms - np.outer(gap, gap), gap)[0]
        if gap @ step < 1e-3 / len(sample):
            break
        change = terms @ step
        while logsumexp(logs - change) > logsumexp(logs) and np.abs(change).max() > 1e-9:
            change /= 2
        logs -= change
    return softmax(logs)


def normal_scores(
    points: np.ndarray, directions: np.ndarray, inside: Inside, random: np.random.Generator
) -> np.ndarray:
    """(direction, point): each sum, mapped so that it is normal if the points are of such a Gaussian."""
    points = points[random.permutation(len(points))[:MOST_POINTS]]
    centre = points.mean(axis=0)
    white, spreads, axes = np.linalg.svd((points - centre) / np.sqrt(len(points)), full_matrices=False)
    kept = spreads > 1e-5 * spreads[0]
    if kept.sum() > MAX_DIMENSION or len(points) < 10 * kept.sum():
        raise BadInputError(f"to allow for a segment's edges takes ten points per dimension; there are {len(points)}")
    back, wanted = spreads[kept, None] * axes[kept], DRAWN_PER_POINT * max(len(points), 200)
    drawn = np.zeros((0, len(back)))
    for _ in range(200):
        more = WIDENING * random.normal(size=(wanted, len(back)))
        if len(drawn := np.vstack([drawn, more[inside(centre + more @ back)]])) >= wanted:
            break
    else:
        raise BadInputError("the chosen segments are too far apart to be parts of one Gaussian")
    weights, scores = _weights(drawn, white[:, kept] * np.sqrt(len(points))), []
    for direction in directions:
        order = np.argsort(sums := drawn @ (back @ direction))
        shares = np.interp((points - centre) @ direction, sums[order], np.cumsum(weights[order]) - weights[order] / 2)
        scores.append(ndtri(shares.clip(0.1 / len(points), 1 - 0.1 / len(points))))
    return np.array(scores)
