"""S³: significance in scale space, for an image (Godtliebsen, Marron and Chaudhuri 2004)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import UsageError
from solarseg_cli.progress import progress
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines, limits
from solarseg_cli.scalespace.images import gaussian as g
from solarseg_cli.scalespace.images.arguments import Options, as_image
from solarseg_cli.scalespace.images.layers import Canvas
from solarseg_cli.scalespace.images.relief import Relief
from solarseg_cli.scalespace.images.scene import Scene, make_scene
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.result import MIN_ESS, ScaleSpace

MAX_SIMULATED_PIXELS = 2e9  # pixels times resamples: about ten minutes

Statistics = Callable[[np.ndarray], Sequence[np.ndarray]]  # of an image's coefficients


def null_maxima(scales: Sequence[g.Scale], of: Callable[[g.Scale], Statistics], count: int, seed: int) -> np.ndarray:
    """(statistic, draw, row)."""
    scene, random = scales[0].scene, np.random.default_rng(seed)
    if count * scene.residual.size > MAX_SIMULATED_PIXELS:
        raise UsageError("the image is too large for so many simulations; use --threshold field, or a cutout")
    sd, maxima = np.sqrt(np.maximum(scene.noise.variance, scene.noise.floor)).astype(scene.residual.dtype), []
    rows = [(of(one), Canvas.of(scene).counted(scene.usable(one.cells, one.width))) for one in scales]
    with progress(count, "resample") as advance:
        for _ in range(count):
            draw = cosines.forward(scene.noise.draw(random, sd, scene.shape))
            maxima.append(
                [[one.max(initial=0, where=tested) for one in statistics(draw)] for statistics, tested in rows]
            )
            advance(1)
    return np.transpose(maxima, (2, 0, 1))


def blocks_of(scales: Sequence[g.Scale]) -> np.ndarray:
    return np.array([limits.tested_area(s.scene, s.width) / (2 * math.pi * s.noise_width**2) for s in scales])


def _variances(scale: g.Scale) -> list[g.Field]:
    return [scale.variance(terms) for terms in ({(g.DY, g.DY): 1}, {(g.DX, g.DX): 1}, g.HESSIAN_SCALE)]


def _shape(derivatives: Sequence[g.Field], variances: Sequence[g.Field], rows: slice) -> Shape:
    (dy, dx, dyy, dxy, dxx), (down, across, bent) = ([one(rows) for one in own] for own in (derivatives, variances))
    return Shape(dy, dx, dyy, dxy, dxx, dy * dy / down + dx * dx / across, np.sqrt(bent))


def _statistics(scale: g.Scale) -> Statistics:
    variances = [field(g.WHOLE).__getitem__ for field in _variances(scale)]  # made once for all draws

    def statistics(coefficients: np.ndarray) -> Sequence[np.ndarray]:
        shape = _shape(scale.derivatives(g.SHAPE_ORDERS, coefficients), variances, g.WHOLE)
        return shape.wald, shape.statistic

    return statistics


def _add_scale(relief: Relief, row: int, scale: g.Scale) -> None:
    fields, usable = scale.of_scene([g.LEVEL, *g.SHAPE_ORDERS]), scale.scene.usable(scale.cells, scale.width)
    relief.add(row, fields[0](g.WHOLE), partial(_shape, fields[1:], _variances(scale)), usable)


def _padded_with_zeros(scene: Scene) -> tuple[Scene, np.ndarray]:
    """As the published method has it, and its count of blocks, for which a window at a border holds fewer pixels."""
    pad = math.ceil(g.REACH * scene.widths[-1] / 2) + 3 * math.ceil(scene.widths[-1])
    inside = np.ones(scene.shape, bool) if scene.shown is None else scene.shown
    blocks = []
    for width in scene.widths:
        rows, columns = (np.exp(-0.5 * (np.arange(1 - n, n) / width) ** 2) for n in scene.shape)
        down, across = (np.convolve(bell, np.ones(len(bell) // 2 + 1), "valid") for bell in (rows, columns))
        ess = np.outer(down, across)[inside]
        blocks.append(np.count_nonzero(ess >= MIN_ESS) ** 2 / max(ess[ess >= MIN_ESS].sum(), 1))
    top, left = (slice(part.start + pad, part.stop + pad) for part in scene.window)
    variance = np.pad(np.broadcast_to(scene.noise.variance, scene.shape).astype(float), pad)
    padded = replace(
        scene,
        residual=np.pad(scene.residual.astype(float), pad),
        noise=replace(scene.noise, variance=variance, floor=scene.noise.floor / 4),
        depth=None if scene.depth is None else np.pad(scene.depth, pad),
        shown=np.pad(inside, pad),
        window=(top, left),
    )
    return padded, np.array(blocks)


def s3(
    image: ArrayLike,
    *,
    significance: float = 0.05,
    threshold: str = "field",
    resamples: int = limits.RESAMPLES,
    boundary: str = "trim",
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the smoothed image slopes, and where it has a peak, ridge, saddle, valley or hole.

    Nothing is tested within three bandwidths of the border, unless ``boundary="mean"``, which continues the image
    with its mean as Marron's software does.
    """
    checks.one_of("boundary", boundary, ("trim", "mean"))
    scene, blocks = make_scene(as_image(image), options, level_only=boundary == "mean"), None
    if boundary == "mean":
        scene, blocks = _padded_with_zeros(scene)
    smoother = g.Smoother(scene)
    scales = [g.Scale(smoother, width) for width in scene.widths.tolist()]
    found = limits.for_rows(
        [limits.GRADIENT, limits.CURVATURE],
        blocks_of(scales) if blocks is None else blocks,
        threshold,
        significance,
        lambda: null_maxima(scales, _statistics, resamples, options.get("seed", 0)),
    )
    relief = Relief(Canvas.of(scene), scene.widths, found, options)
    with progress(len(scales), "scale") as advance:
        for row, scale in enumerate(scales):
            _add_scale(relief, row, scale)
            advance(1)
    return relief.finished("s3", scene.levels(), **scene.describe(), threshold=threshold, significance=significance)
