"""Cluster simulated images under a row of transforms, and score each clustering."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from solarseg_cli.jit import kernel, step
from solarseg_cli.segmentation import lloyd
from solarseg_cli.segmentation.matching import adjusted_rand_indices
from solarseg_cli.segmentation.steps import Axes
from solarseg_cli.segmentation.transform import Transform
from solarseg_cli.tuning.simulation import Images
from solarseg_cli.tuning.starts import Workspace, best_of_starts

NEGLIGIBLE = np.float32(1e-15)  # of a unit vector; squares of less would be denormal, which is slow


class Known(NamedTuple):
    """What a clustering is scored against."""

    planes: np.ndarray  # (image, 2 x band, pixel): the counts, then phi
    phi_squares: np.ndarray  # (image,): the sum of them all
    truth: np.ndarray


@step
def _raise(points: np.ndarray, factors: np.ndarray, axes: Axes, scales: np.ndarray) -> None:
    """From the points at one beta to those at a higher one, given the points at the difference."""
    for axis in range(len(axes)):
        for i in range(len(scales)):
            value = points[axis, i] * factors[axis, i]
            points[axis, i] = value if value > NEGLIGIBLE else np.float32(0)
    for i in range(len(scales)):
        squares = np.float32(0)
        for axis in range(len(axes)):
            squares += points[axis, i] * points[axis, i]
        scales[i] = np.float32(1) / np.sqrt(squares)
    for axis in range(len(axes)):
        for i in range(len(scales)):
            points[axis, i] *= scales[i]


@step
def _loss(sums: np.ndarray, phi_squares: float, axes: Axes) -> float:
    """The sum over pixels of |phi-hat - phi|^2, with phi-hat of eq. 13, from each cluster's sums of counts and phi."""
    bands, loss = len(axes), phi_squares
    for c in range(len(sums)):
        total, own, mixed = 0.0, 0.0, 0.0
        for band in range(bands):
            total += sums[c, band]
            own += sums[c, band] * sums[c, band]
            mixed += sums[c, band] * sums[c, bands + band]
        if total > 0 and sums[c, -1] > 0:  # else phi-hat is 0: read noise can cancel all of a faint cluster's counts
            loss += (sums[c, -1] * own / total - 2 * mixed) / total
    return max(loss, 0.0)


class _Tally(NamedTuple):
    """One image's clusters under the latest transform."""

    points: np.ndarray
    labels: np.ndarray
    held: np.ndarray  # the labels that ``sums`` stand for
    sums: np.ndarray  # for each cluster: its counts in each band, its phi in each band, its size


@step
def _score_image(
    factors: np.ndarray,
    order: np.ndarray,
    image: int,
    known: Known,
    uniforms: np.ndarray,
    axes: Axes,
    work: Workspace,
    tally: _Tally,
    out: tuple[np.ndarray, np.ndarray],
) -> None:
    (points, labels, held, sums), (overlaps, losses), planes = tally, out, known.planes[image]
    for column in range(len(order)):
        if column:
            _raise(points, factors[order[column], image], axes, work.scratch[0])
        best_of_starts(points, uniforms[image], axes, work, labels)
        if column == 0:
            lloyd.tally(planes, work.weights, axes + axes, held, labels, sums)
        if column == 0 or lloyd.transfer(planes, work.weights, axes + axes, held, labels, sums):
            for i in range(len(labels)):
                overlaps[uint64(known.truth[i]), uint64(labels[i]), column, image] += 1
        else:  # most often, the next beta gives the same clusters
            for true in range(len(sums)):
                for found in range(len(sums)):
                    overlaps[true, found, column, image] = overlaps[true, found, column - 1, image]
        losses[column, image] = _loss(sums, known.phi_squares[image], axes)


@kernel
def _score_images(
    factors: np.ndarray,
    order: np.ndarray,
    known: Known,
    uniforms: np.ndarray,
    axes: Axes,
    work: Workspace,
    out: tuple[np.ndarray, np.ndarray],
) -> None:
    """``factors[order[0]]`` are the first column's points; each later column multiplies in its own factor."""
    pixels, sums = len(known.truth), np.empty((len(work.centres), 2 * len(axes) + 1))
    labels, held = np.empty(pixels, np.int32), np.empty(pixels, np.int32)
    for image in range(len(uniforms)):
        tally = _Tally(factors[order[0], image].copy(), labels, held, sums)
        _score_image(factors, order, image, known, uniforms, axes, work, tally, out)


class Scorer:
    """Some images with the random numbers of their k-means starts, which are the same under every transform."""

    def __init__(self, images: Images, uniforms: np.ndarray) -> None:
        bands, _, pixels = images.counts.shape
        self._images, self._uniforms, self._k = images, uniforms, uniforms.shape[2]
        planes = np.ascontiguousarray(np.concatenate([images.counts, images.phi]).swapaxes(0, 1))
        self._known = Known(planes, np.square(images.phi, dtype=float).sum(axis=(0, 2)), images.truth)
        self._work = Workspace.of(bands, pixels, self._k)

    def _points(self, transform: Transform) -> np.ndarray:
        counts = self._images.counts
        planes = counts.reshape(len(counts), -1)
        points = transform.points(planes, np.arange(planes.shape[1]), np.ones(len(planes)))
        return points.reshape(counts.shape).swapaxes(0, 1)

    def _scores(self, transforms: Sequence[Transform], order: np.ndarray) -> np.ndarray:
        truth, axes = self._images.truth, lloyd.axes_of(self._images.counts)
        factors = np.ascontiguousarray([self._points(transform) for transform in transforms])
        losses = np.empty((len(order), len(self._uniforms)))
        overlaps = np.zeros((self._k, self._k, *losses.shape), np.int32)
        _score_images(factors, order, self._known, self._uniforms, axes, self._work, (overlaps, losses))
        return np.stack([adjusted_rand_indices(overlaps), losses / len(truth)])

    def cosine(self, betas: np.ndarray, gammas: np.ndarray) -> Iterator[np.ndarray]:
        """For each gamma, the ARI and the loss as (2, beta, image).

        The betas rise, and evenly spaced ones share a single power, as x^(a + b) = x^a x^b.
        """
        rises, order = np.unique(np.diff(betas, prepend=0).round(9), return_inverse=True)
        for gamma in gammas:
            yield self._scores([Transform(rise, gamma) for rise in rises], order)

    def euclidean(self) -> np.ndarray:
        """Likewise (2, 1, image), for the untransformed counts."""
        return self._scores([Transform(1, 0, "euclidean")], np.zeros(1, np.intp))
