"""BMulA: posterior smoothing of an image under a Markov random field prior (after Thon et al. 2012)."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.progress import progress
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines, limits
from solarseg_cli.scalespace.images.arguments import Options, as_image
from solarseg_cli.scalespace.images.gaussian import CELLS_PER_WIDTH, LEAST_CELLS
from solarseg_cli.scalespace.images.layers import Canvas
from solarseg_cli.scalespace.images.relief import Relief
from solarseg_cli.scalespace.images.scene import Scene, make_scene
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.images.stencils import NEIGHBOURS, differences, exact_variances, shape_from, thresholds
from solarseg_cli.scalespace.penalty import shrinkage
from solarseg_cli.scalespace.result import ScaleSpace


def _shape_of_rows(scene: Scene, smooth: np.ndarray, noise: np.ndarray, width: float, part: slice) -> Shape:
    """At the pixels nearest to the cells of the lattice that ``noise`` is on. The borders are mirrors."""
    rows, columns = _nearest(scene.shape, noise.shape)
    near = [np.pad(smooth.take(rows[part] + k, 0, mode="clip"), ((0, 0), (1, 1)), "edge") for k in (-1, 0, 1)]
    beside = NEIGHBOURS if len(columns) == scene.shape[1] else (columns, columns + 1, columns + 2)
    fields = [one.astype(noise.dtype, order="C") for one in differences(near, beside)]
    fields[0] += scene.tilt[1]
    fields[1] += scene.tilt[2]
    mirrored = [min(2 * side, max(256, round(8 * width))) for side in scene.shape]  # beyond, the variances settle
    return shape_from(fields, exact_variances(tuple(mirrored), width**4), noise[part], width)


def _nearest(shape: Sequence[int], cells: Sequence[int]) -> list[np.ndarray]:
    return [np.rint(cosines.centres(*sizes)).astype(np.intp) for sizes in zip(shape, cells, strict=True)]


def _blurred(coefficients: np.ndarray, shape: cosines.Shape, cells: cosines.Shape, width: float) -> np.ndarray:
    """By a Gaussian, on a lattice."""
    sines = (np.sin(np.pi * np.arange(count) / (2 * size)) for size, count in zip(shape, cells, strict=True))
    rows, columns = (np.exp(-np.minimum(2 * (width * one) ** 2, 30)).astype(coefficients.dtype) for one in sines)
    half = cosines.down(coefficients[: cells[0], : cells[1]], rows[:, None], cells[0])
    return cosines.across(half, columns, cells[1])


def bmula(
    image: ArrayLike, *, significance: float = 0.05, threshold: str = limits.SIMULATED[0], **options: Unpack[Options]
) -> ScaleSpace:
    """The classes of ``s3``, from the exact posterior. A width h is the prior's weight h⁴."""
    checks.one_of("threshold", threshold, limits.SIMULATED)
    checks.share("significance", significance)
    scene = make_scene(as_image(image), options)
    found = thresholds(scene, significance, threshold == limits.SIMULATED[0], options.get("seed", 0))
    relief, noise = Relief(Canvas.of(scene), scene.widths, found, options), scene.noise.per_pixel()
    if scene.noise.correlation:  # white noise with as much power at the scales that are kept
        noise = noise * float(scene.noise.correlation.table.sum())
    noises, dtype = cosines.forward(noise) if isinstance(noise, np.ndarray) else None, scene.residual.dtype
    # Second differences of a wide smooth need double precision.
    coefficients, roughness = cosines.forward(scene.residual.astype(float)), cosines.roughness(scene.shape)
    plain = coefficients.astype(dtype)

    def add_scale(row: int, width: float) -> None:
        smooth = cosines.inverse(coefficients, shrinkage(roughness, width**4), scene.shape)
        cells = cosines.lattice(scene.shape, width / CELLS_PER_WIDTH, LEAST_CELLS)
        near = np.full(cells, noise, dtype) if noises is None else _blurred(noises, scene.shape, cells, width)
        shape_of = partial(_shape_of_rows, scene, smooth, np.maximum(near, scene.noise.floor, out=near), width)
        rows, columns = _nearest(scene.shape, cells)
        level = scene.tilted(smooth[rows].take(columns, 1).astype(dtype), cells)
        witness = scene.tilted(_blurred(plain, scene.shape, cells, width), cells)
        relief.add(row, level, shape_of, scene.usable(cells, width), witness=witness)

    with progress(len(scene.widths), "scale") as advance:
        for row, width in enumerate(scene.widths.tolist()):
            add_scale(row, width)
            advance(1)
    return relief.finished("bmula", scene.levels(), **scene.describe(), threshold=threshold, significance=significance)
