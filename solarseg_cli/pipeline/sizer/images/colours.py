"""The colours of an observation, as ``segment`` sees them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.masks import Window, chosen_pixels, read_masks
from solarseg_cli.pipeline.settings import Settings, checked
from solarseg_cli.pipeline.sizer.images.sources import observe
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.products.cube import UNSELECTED
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.segmentation.smoothing import SmoothedBands
from solarseg_cli.segmentation.transform import Transform
from solarseg_cli.threads import spans

OF_COLOUR = ("sigma", "beta", "gamma", "metric", "bands")
SPACING_SIGMAS = 4  # smoothed noise is then correlated by exp(-4) = 0.02
ROWS_AT_ONCE = 64


def colour_settings(request: Request, product: Segmentation | None) -> Settings:
    """A product's own settings stand in for the defaults, so that its segments are cells among these colours."""
    own: Mapping[str, Any] = product.provenance.settings if product else {}
    given = {key: request.values[key] for key in (*OF_COLOUR, "mask", "cutout") if key in request.values}
    return Settings(**checked({key: own[key] for key in OF_COLOUR if key in own}) | given)


@dataclass(frozen=True)
class Colours:
    observation: Observation
    settings: Settings
    good: np.ndarray  # neither missing nor saturated
    chosen: np.ndarray  # and selected
    window: Window

    @property
    def independent_spacing(self) -> int:
        """In pixels. Resampling has tied each pixel to the next, even with no smoothing."""
        return max(math.ceil(SPACING_SIGMAS * self.settings.sigma_px(self.observation.grid.scale) - 1e-6), 2)

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """(pixel, band), in the order of the rows."""
        seen, settings = self.observation, self.settings
        smoothed = SmoothedBands(seen.counts, self.good, settings.sigma_px(seen.grid.scale))
        transform, rows = Transform(settings.beta, settings.gamma, settings.metric), np.flatnonzero(pixels.any(axis=1))
        parts = []
        for some in (rows[part] for part in spans(len(rows), ROWS_AT_ONCE)):
            planes = smoothed.rows(some).reshape(len(seen.counts), -1)
            parts.append(transform.points(planes, np.flatnonzero(pixels[some]), seen.nominal_scales).T)
        return np.concatenate(parts)


def read_colours(request: Request, paths: list[Path], settings: Settings) -> Colours:
    seen = observe(request, paths, settings.bands)
    masks = settings.mask if seen.viewpoint or "mask" in request.values else ()
    chosen, window = chosen_pixels(masks, settings.cutout, seen, str(paths[0]), read_masks(masks))
    good = seen.present & (seen.flags % UNSELECTED == 0)
    chosen &= good & (seen.flags < UNSELECTED)
    if not chosen.any():
        raise BadInputError(f"{paths[0]}: there is no pixel to work on: the mask is empty, or all are missing")
    return Colours(seen, settings, good, chosen, window)
