"""iBSiZer: where a smoothed image is credibly above or below zero (Holmström and Pasanen 2012)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace.images import changes, posteriors
from solarseg_cli.scalespace.images.arguments import Options, as_image
from solarseg_cli.scalespace.images.bases import Plane, smoother
from solarseg_cli.scalespace.images.credible import Row, clear_of, credible_map
from solarseg_cli.scalespace.images.judging import Judging
from solarseg_cli.scalespace.images.layers import Canvas, Layers
from solarseg_cli.scalespace.images.scene import make_scene
from solarseg_cli.scalespace.result import ScaleSpace

STEPS = 1.0, 2.0  # widths of 1, 2, 4... pixels: penalties of 1, 16, 256...
LIKE_NOISE = 2 / np.sqrt(np.pi)  # in widths: the Gaussian that passes as much white noise as the penalty does


def level_rows(widths: np.ndarray) -> list[Row]:
    """The penalty's kernel dips below zero, which would ring a strong brightening with a dimming."""
    return [Row(smoother("penalty", h**4), h, witness=smoother("heat", (LIKE_NOISE * h) ** 4)) for h in widths.tolist()]


def ibsizer(
    image: ArrayLike,
    second: ArrayLike | None = None,
    *,
    exposures: tuple[float, float] = (1.0, 1.0),
    prior_weight: float | str | None = None,
    rule: str | Sequence[str] = "band",
    credibility: float = 0.95,
    draws: int | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """For one image, or for the second less the first as in ``difference``. A width h is the penalty h⁴."""
    asked = Judging.checked(rule, credibility, draws)
    if second is None:
        scene, mean = make_scene(as_image(image), options, steps=STEPS), None
    else:
        scene, mean = changes.change_scene(image, second, exposures, options, STEPS)
    layers = Layers(Canvas.of(scene), scene.widths, changes.KINDS, options)
    drawn = posteriors.posterior(scene, prior_weight, options.get("seed", 0))
    basis, rows, usable = Plane(scene.shape), level_rows(scene.widths), clear_of(scene.depth)
    found = credible_map("ibsizer", layers, basis, drawn, rows, usable, asked, mean, scene.describe())
    change = layers.preview(scene.levels())
    pictures = {"image": change if mean is None else layers.preview(mean), "change": change}
    return replace(found, arrays={**found.arrays, **pictures})
