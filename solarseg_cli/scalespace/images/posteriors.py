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
from solarseg_cli.scalespace.images.spread import Spread
from solarseg_cli.threads import spans

BATCH_PIXELS = 1 << 17  # so that a batch stays in the processor's cache
MAX_DRAWN_PIXELS, MAX_SOLVED_PIXELS = 1e10, 1024**2  # pixels times draws; and pixels, if each draw is solved for
MOST_COEFFICIENTS = 1 << 16  # from which the prior's weight is chosen
TOLERANCE, MAX_STEPS = 1e-3, 1000  # of conjugate gradients; the error is in posterior deviations

Sampler = Callable[[np.random.Generator, int], np.ndarray]


@dataclass(frozen=True)
class Draws:
    """A posterior as its mean and batches of deviations from that, both as coefficients."""

    mean: np.ndarray
    deviations: Callable[[int], Iterator[np.ndarray]]  # so many, and the same on every call
    spread: Spread | None = None  # if there is a formula for it
    notes: dict[str, Any] = field(default_factory=dict)


def batches(count: int, pixels: int) -> list[slice]:
    if count * pixels > MAX_DRAWN_PIXELS:
        raise UsageError(f"{count:,} draws of {pixels:,} pixels are too many; use a cutout, or fewer draws")
    return spans(count, BATCH_PIXELS // pixels)


def seeded(sample: Sampler, pixels: int, seed: int) -> Callable[[int], Iterator[np.ndarray]]:
    def deviations(count: int) -> Iterator[np.ndarray]:
        random = np.random.default_rng(seed)
        return (sample(random, part.stop - part.start) for part in batches(count, pixels))

    return deviations


def given(samples: np.ndarray, mean: np.ndarray, forward: Callable[[np.ndarray], np.ndarray]) -> Draws:
    """Someone else's draws, as (draw, row, column). They may be a file mapped into memory."""
    if not np.isfinite(mean).all():
        raise BadInputError("the draws have missing values")
    return Draws(
        forward(mean),
        lambda count: (forward((samples[p] - mean).astype(np.float32)) for p in batches(count, mean.size)),
    )


def flat(scene: Scene, forward: Callable[[np.ndarray], np.ndarray], seed: int) -> Draws:
    """With no prior, the truth is the image plus its noise."""
    variance, model = scene.noise.per_pixel(), scene.noise.correlation
    sd = np.sqrt(variance).astype(np.float32)
    return Draws(
        forward(scene.levels().astype(float)),
        seeded(
            lambda random, size: forward(scene.noise.draw(random, sd, (size, *scene.shape))), scene.residual.size, seed
        ),
        Spread(scene.shape, variance, model.gains(scene.shape) if model else None),
        {"prior_weight": 0.0},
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
        return images * diagonal if by_diagonal else cosines.inverse(cosines.forward(images), diagonal, shape)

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
        raise BadInputError("the noise varies too much for a prior of this weight; use a smaller --prior-weight")

    return solve


def _uneven(scene: Scene, image: np.ndarray, weight: float, seed: int) -> Draws:
    """Each draw solves the normal equations with noise added to the data and to the prior."""
    precision, tau = 1 / np.asarray(scene.noise.per_pixel(), float), weight / scene.noise.typical_sd**2
    solve = solver(precision, tau)

    def sample(random: np.random.Generator, size: int) -> np.ndarray:
        data, prior = random.standard_normal((2, size, *scene.shape))
        return cosines.forward(solve(np.sqrt(precision) * data + math.sqrt(tau) * _laplacian(prior)).astype(np.float32))

    mean = cosines.forward(solve((precision * image)[None])[0])
    return Draws(mean, seeded(sample, image.size, seed), notes={"prior_weight": weight})


def posterior(scene: Scene, weight: float | str | None, seed: int) -> Draws:
    """``weight`` is that of the roughness against the noise; "auto" takes that of the largest marginal likelihood.

    By default it is that for even, independent noise, and otherwise 0.
    """
    even = isinstance(scene.noise.variance, float)
    if weight == 0 or (weight is None and (scene.noise.correlation or not even)):
        return flat(scene, cosines.forward, seed)
    if weight not in (None, "auto") and (isinstance(weight, str) or not 0 < float(weight or 0) < math.inf):
        raise UsageError(f"the prior's weight must be auto or a number from 0 up, not {weight!r}")
    if scene.noise.correlation:
        raise UsageError("correlated noise takes no prior; use --prior-weight 0")
    if not even and scene.residual.size > MAX_SOLVED_PIXELS:
        raise UsageError("under noise that varies, a prior takes up to 1024² pixels; use a cutout, or --prior-weight 0")
    image = scene.levels()
    model = _student(scene, image, None if weight in (None, "auto") else float(weight or 0))
    if not even:
        return _uneven(scene, image, model.penalty, seed)
    back, dof, variance = 1 / cosines.orthonormal(scene.shape), model.dof, model.noise_variance
    # As Posterior.draw, in single precision and about the mean.
    gains = np.sqrt(penalty.shrinkage(model.roughness, model.penalty)).astype(np.float32)
    sd = (gains * back * math.sqrt(variance)).astype(np.float32)

    def sample(random: np.random.Generator, size: int) -> np.ndarray:
        noise = random.standard_normal((size, *scene.shape), np.float32)
        noise *= sd
        noise *= np.sqrt(dof / random.chisquare(dof, (size, 1, 1))).astype(np.float32)
        return noise

    spread = Spread(scene.shape, variance * dof / (dof - 2), gains)
    return Draws(model.mean * back, seeded(sample, image.size, seed), spread, {"prior_weight": model.penalty})
