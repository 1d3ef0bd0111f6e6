"""MRBSiZer: an image as a sum of bands of scale, each with its credible signs (Holmström et al. 2011)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import bases, posteriors
from solarseg_cli.scalespace.images.arguments import Options, as_image, check_size
from solarseg_cli.scalespace.images.credible import Row, clear_of, credible_map
from solarseg_cli.scalespace.images.judging import Judging
from solarseg_cli.scalespace.images.layers import Canvas, Layers
from solarseg_cli.scalespace.images.scene import make_scene
from solarseg_cli.scalespace.images.tracking import Kind
from solarseg_cli.scalespace.result import DOWN, UP, ScaleSpace

KINDS = {UP: Kind("bright"), DOWN: Kind("dark")}
STEPS = 2.0, 4.0  # widths of 2, 8, 32... pixels: penalties of 16, 4096...
SEARCHED = np.geomspace(1e-3, 1e10, 25)  # penalties, in pixels, as in mrbsizeR
AUTOMATIC = {"auto": 2, "auto3": 3}
MAX_LEVELS, ROUGHNESS_BINS = 16, 1 << 16


def overlaps(energy: np.ndarray, roughness: np.ndarray, penalties: np.ndarray, count: int, name: str) -> np.ndarray:
    """For each choice of so many penalties, in the order of ``combinations``: the bands' sum of absolute cosines."""
    energy, roughness = energy[roughness > 0], roughness[roughness > 0]
    if len(energy) > ROUGHNESS_BINS:
        energy, edges = np.histogram(np.log(roughness), ROUGHNESS_BINS, weights=energy)
        roughness = np.exp((edges[1:] + edges[:-1]) / 2)
    passed = np.array([bases.smoother(name, weight)(roughness) for weight in (0, *penalties, math.inf)])
    steps = -np.diff(passed, axis=0)  # a band is a run of these, and sums of their products lose no digits
    products = (steps * energy) @ steps.T
    cuts = np.array([(0, *chosen, len(steps)) for chosen in combinations(range(1, len(steps)), count)])
    runs = ((cuts[:, :-1, None] <= np.arange(len(steps))) & (np.arange(len(steps)) < cuts[:, 1:, None])).astype(float)
    gram = runs @ products @ runs.transpose(0, 2, 1)
    lengths = np.sqrt(np.einsum("cii->ci", gram)) + 1e-150
    return np.triu(gram / lengths[:, None] / lengths[:, :, None], 1).sum(axis=(1, 2))


def _penalties(levels: ArrayLike | str, basis: bases.Basis, mean: np.ndarray, name: str) -> list[float]:
    if isinstance(levels, str):
        checks.one_of("levels", levels, AUTOMATIC)
        searched, count = SEARCHED * basis.per_pixel**4, AUTOMATIC[levels]
        best = overlaps(basis.energy(mean), basis.roughness, searched, count, name).argmin()
        return list(list(combinations(searched.tolist(), count))[best])
    penalties = np.unique(np.asarray(levels, float))
    if not (0 < len(penalties) <= MAX_LEVELS and penalties[0] > 0 and penalties[-1] < 1e30):
        raise UsageError(f"levels must be auto, auto3, or 1 to {MAX_LEVELS} positive penalties")
    return penalties.tolist()


def _band(name: str, fine: float, coarse: float) -> bases.Filter:
    return lambda roughness: bases.smoother(name, fine)(roughness) - bases.smoother(name, coarse)(roughness)


def _mean_of(samples: np.ndarray) -> np.ndarray:
    if samples.dtype.kind not in "iuf":
        raise BadInputError(f"the draws must be real numbers, not {samples.dtype}")
    check_size(samples.shape[1:])
    posteriors.batches(len(samples), samples[0].size)
    return samples.mean(axis=0, dtype=float)


def mrbsizer(
    image: ArrayLike,
    *,
    levels: ArrayLike | str | None = None,
    sphere: bool = False,
    sine_latitude: bool = False,
    degree: int | None = None,
    smoother: str = "penalty",
    prior_weight: float | str | None = None,
    rule: str | Sequence[str] = "band",
    credibility: float = 0.95,
    draws: int | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """``image`` is an image, or posterior draws as (draw, row, column). The last row of the map is the mean.

    ``levels`` are the penalties between the bands, or "auto" or "auto3" to choose two or three; a bandwidth h
    stands for the penalty h⁴. On a sphere, a penalty is in radians and a bandwidth in columns.
    """
    checks.one_of("smoother", smoother, ("penalty", "heat"))
    if levels is not None and options.get("bandwidths") is not None:
        raise UsageError("give --levels or --bandwidths, not both")
    if sphere and (options.get("window") or prior_weight):
        raise UsageError("--sphere takes the whole map, and no prior")
    samples = np.asarray(image) if np.ndim(image) == 3 else None
    asked = Judging.checked(rule, credibility, draws if samples is None else len(samples))
    own = options if samples is None else options | Options(noise="given", error=1.0)
    picture = as_image(image if samples is None else _mean_of(samples))
    if options.get("window") and levels is not None:  # the widths set the margin round the window
        own = own | Options(bandwidths=[min(picture.shape) / 10 + 1])
    # On a sphere, a narrower width would part two bands of which the finer holds nothing.
    first = max(STEPS[0], picture.shape[1] / (math.pi * (degree or bases.USUAL_DEGREE)) * sphere)
    scene, seed = make_scene(picture, own, steps=(first, STEPS[1])), options.get("seed", 0)
    basis = bases.Sphere(scene.shape, degree, sine_latitude) if sphere else bases.Plane(scene.shape)
    if samples is not None:
        drawn = posteriors.given(samples[:, *scene.crop], brightness := picture[scene.crop], basis.forward)
        canvas, info = replace(Canvas.of(scene), unit=1.0, least_level=float(brightness.std()) or 1e-30), {}
    else:
        canvas, info, brightness = Canvas.of(scene), scene.describe(), scene.levels()
        if sphere:  # the formula for the spread is that of a plane
            drawn = replace(posteriors.flat(scene, basis.forward, seed), spread=None)
        else:
            drawn = posteriors.posterior(scene, prior_weight, seed)

    levels = (scene.widths * basis.per_pixel) ** 4 if levels is None else levels
    penalties = _penalties(levels, basis, drawn.mean, smoother)
    cuts = [0.0, *penalties, math.inf]
    finest = [weight**0.25 / basis.per_pixel for weight in cuts[:-1]]
    rows = [
        Row(_band(smoother, *pair), width, bases.smoother(smoother, pair[1]))
        for pair, width in zip(pairwise(cuts), finest, strict=True)
    ]
    rows.append(Row(bases.smoother(smoother, math.inf), max(scene.shape), tracked=False))
    widest = max(min(part.stop - part.start for part in scene.window) / 4, 2 * finest[-1])
    layers = Layers(canvas, np.array([*finest[1:], widest, 4 * widest]), KINDS, options, sphere=sphere)
    gaps = clear_of(scene.depth)

    def usable(cells: tuple[int, int], width: float) -> np.ndarray:
        return np.ones(cells, bool) if width >= max(scene.shape) else gaps(cells, max(width, 1))

    info |= {"levels": penalties, "sphere": sphere, "sine_latitude": sine_latitude}
    found = credible_map("mrbsizer", layers, basis, drawn, rows, usable, asked, None, info)
    table = {"penalty_low": np.array(cuts), "penalty_high": np.array([*cuts[1:], math.inf])}
    found = replace(found, arrays={**found.arrays, "image": layers.preview(brightness)})
    return found.with_table("levels", table)
