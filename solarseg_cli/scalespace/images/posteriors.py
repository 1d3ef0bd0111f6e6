"""Engine P for images: draws of the true image, made anew for each pass over them and never all held."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import penalty
from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.scene import Scene
from solarseg_cli.threads import spans

DRAWS = 200
BATCH_PIXELS = 1 << 17  # so that a batch stays in the processor's cache
MAX_DRAWN_PIXELS = 1e10  # pixels times draws
MOST_COEFFICIENTS = 1 << 16  # from which the prior's weight is chosen
TOLERANCE, MAX_STEPS = 1e-3, 1000  # of conjugate gradients; the error is in posterior deviations

Sampler = Callable[[np.random.Generator, int], np.ndarray]


@dataclass(frozen=True)
class Draws:
    """A posterior as its mean and batches of deviations from that, both as coefficients."""

    mean: np.ndarray
    deviations: Callable[[], Iterator[np.ndarray]]  # the same on every call
    count: int
    notes: dict[str, Any] = field(default_factory=dict)


def batches(count: int, pixels: int) -> list[slice]:
    if count < 20:
        raise UsageError(f"credibility needs at least 20 draws, not {count}")
    if count * pixels > MAX_DRAWN_PIXELS:
        raise UsageError(f"{count:,} draws of {pixels:,} pixels are too many; use a cutout, or fewer draws")
    return spans(count, BATCH_PIXELS // pixels)


def seeded(mean: np.ndarray, sample: Sampler, count: int, seed: int, **notes: Any) -> Draws:
    parts = batches(count, mean.size)

    def deviations() -> Iterator[np.ndarray]:
        random = np.random.default_rng(seed)
        return (sample(random, part.stop - part.start) for part in parts)

    return Draws(mean, deviations, count, notes)


def given(samples: np.ndarray, forward: Callable[[np.ndarray], np.ndarray]) -> Draws:
    """Someone else's draws, as (draw, row, column). They may be a file mapped into memory."""
    parts, mean = batches(len(samples), samples[0].size), samples.mean(axis=0, dtype=float)
    if not np.isfinite(mean).all():
        raise BadInputError("the draws have missing values")
    return Draws(forward(mean), lambda: (forward((samples[p] - mean).astype(np.float32)) for p in parts), len(samples))


def whole_image(scene: Scene) -> np.ndarray:
    return scene.residual + scene.plane(scene.shape)


def flat(scene: Scene, forward: Callable[[np.ndarray], np.ndarray], count: int, seed: int) -> Draws:
    """With no prior, the truth is the image plus its noise."""
    sd = np.sqrt(scene.noise.per_pixel()).astype(np.float32)
    return seeded(
        forward(whole_image(scene).astype(float)),
        lambda random, size: forward(scene.noise.draw(random, sd, (size, *scene.shape))),
        count,
        seed,
        prior=0.0,
    )


def _student(scene: Scene, image: np.ndarray, weight: float | None) -> penalty.Posterior:
    """Noise that is known enters as a prior on its variance that the data cannot move."""
    white, rough = (
        cosines.forward(image.astype(float)) * cosines.orthonormal(scene.shape),
        cosines.roughness(scene.shape),
    )
    dof = 1.0 if scene.noise.name == "constant" else 1e3 * image.size
    squares = dof * scene.noise.typical_sd**2
    if weight is None:
        step = math.ceil(math.sqrt(image.size / MOST_COEFFICIENTS))
        weight = penalty.best_posterior(white[::step, ::step], rough[::step, ::step], squares, dof).penalty
    return penalty.Posterior(white, rough, weight, squares, dof)


def _laplacian(images: np.ndarray) -> np.ndarray:
    return np.array([cv2.Laplacian(image, -1, borderType=cv2.BORDER_REFLECT) for image in images])


def solver(precision: np.ndarray, weight: float) -> Callable[[np.ndarray], np.ndarray]:
    """Solves (precision + weight Q) x = b for a batch, by conjugate gradients with the better preconditioner."""
    shape = precision.shape[0], precision.shape[1]
    by_diagonal = 1 + 64 * weight / precision.min() < 4 * precision.max() / precision.min()
    diagonal = 1 / (precision + 20 * weight if by_diagonal else precision.mean() + weight * cosines.roughness(shape))

    def eased(images: np.ndarray) -> np.ndarray:
        return images * diagonal if by_diagonal else cosines.inverse(cosines.forward(images) * diagonal, shape)

    def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.einsum("dij,dij->d", one, other)[:, None, None] + 1e-300

    def solve(right: np.ndarray) -> np.ndarray:
        x, left, direction = np.zeros_like(right), right.copy(), eased(right)
        size = dot(left, direction)
        for _ in range(MAX_STEPS):
            if size.max() < TOLERANCE**2 * min(precision.size, 1e4):
                return x
            pushed = precision * direction + weight * _laplacian(_laplacian(direction))
            step = size / dot(direction, pushed)
            x += step * direction
            left -= step * pushed
            size, before = dot(left, better := eased(left)), size
            direction = better + size / before * direction
        raise BadInputError("the noise varies too much for a prior of this weight; use a smaller --prior")

    return solve


def _uneven(scene: Scene, image: np.ndarray, weight: float, count: int, seed: int) -> Draws:
    """Each draw solves the normal equations with noise added to the data and to the prior."""
    precision, tau = 1 / np.asarray(scene.noise.per_pixel(), float), weight / scene.noise.typical_sd**2
    solve = solver(precision, tau)

    def sample(random: np.random.Generator, size: int) -> np.ndarray:
        data, prior = random.standard_normal((2, size, *scene.shape))
        return cosines.forward(solve(np.sqrt(precision) * data + math.sqrt(tau) * _laplacian(prior)).astype(np.float32))

    return seeded(cosines.forward(solve((precision * image)[None])[0]), sample, count, seed, prior=weight)


def posterior(scene: Scene, prior: float | str | None, count: int, seed: int) -> Draws:
    """``prior`` weighs the roughness against the noise; "auto" takes the weight of the largest marginal likelihood.

    By default it is that for even, independent noise, and otherwise 0.
    """
    even = isinstance(scene.noise.variance, float)
    if prior == 0 or (prior is None and (scene.noise.correlation or not even)):
        return flat(scene, cosines.forward, count, seed)
    if scene.noise.correlation:
        raise UsageError("correlated noise takes no prior; use --prior 0")
    image = whole_image(scene)
    model = _student(scene, image, None if prior in (None, "auto") else float(prior or 0))
    if not even:
        return _uneven(scene, image, model.penalty, count, seed)
    back = 1 / cosines.orthonormal(scene.shape)
    # As Posterior.draw, in single precision and about the mean.
    sd = (np.sqrt(model.noise_variance * penalty.shrinkage(model.roughness, model.penalty)) * back).astype(np.float32)

    def sample(random: np.random.Generator, size: int) -> np.ndarray:
        noise = random.standard_normal((size, *scene.shape), np.float32)
        noise *= sd
        noise *= np.sqrt(model.dof / random.chisquare(model.dof, (size, 1, 1))).astype(np.float32)
        return noise

    return seeded(model.mean * back, sample, count, seed, prior=model.penalty)
