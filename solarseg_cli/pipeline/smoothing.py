"""From a set of images to smoothed, selected pixels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.masks import Window, chosen_pixels
from solarseg_cli.pipeline.plan import Job
from solarseg_cli.products.cube import UNSELECTED, Cube
from solarseg_cli.products.preview import make_preview
from solarseg_cli.products.store import Columns
from solarseg_cli.segmentation.smoothing import SmoothedBands
from solarseg_cli.threads import in_parallel, spans

ROWS_PER_TASK = 32


@dataclass(frozen=True)
class Prepared:
    """All on the observation's whole grid. A pixel that is selected and not missing is usable or saturated."""

    observation: Observation
    smoothed_rows: Callable[[np.ndarray], np.ndarray]
    window: Window
    chosen: np.ndarray
    usable: np.ndarray
    saturated: np.ndarray | None

    @cached_property
    def preview(self) -> Columns:
        return make_preview(self.observation.counts[:, *self.window], self.observation.bands["band"])


def prepare(job: Job) -> Prepared:
    """Bad pixels are left out before smoothing. Masks select after it, so that their edges add nothing."""
    settings, name = job.settings, job.images.name
    observation = job.images.read(settings.ignore_quality)
    chosen, window = chosen_pixels(settings.mask, settings.cutout, observation, name, job.plan.masks)
    good, saturated = observation.present, None
    if observation.flags.any():
        chosen &= observation.flags < UNSELECTED
        good = good & (observation.flags % UNSELECTED == 0)
        saturated = chosen & observation.present & ~good
        saturated = saturated if saturated.any() else None
    usable = chosen & good
    if saturated is None and not usable.any():
        cause = f"the mask is empty ({' and '.join(settings.mask)})" if not chosen.any() else "every pixel is missing"
        raise BadInputError(f"{name}: there is no pixel to work on: {cause}")

    if observation.smoothed and observation.smoothed[0] == settings.sigma:
        stack = observation.smoothed[1]
        return Prepared(observation, lambda rows: stack.take(rows, axis=1), window, chosen, usable, saturated)
    smoothed = SmoothedBands(observation.counts, good, settings.sigma_px(observation.grid.scale))
    return Prepared(observation, smoothed.rows, window, chosen, usable, saturated)


def smooth_set(job: Job) -> Cube:
    prepared = prepare(job)
    observation, (rows, columns) = prepared.observation, prepared.window
    counts = observation.counts[:, rows, columns]
    smoothed = np.empty(counts.shape, np.float32)

    def fill(span: slice) -> None:
        index = np.arange(span.start, span.stop) + rows.start
        smoothed[:, span] = prepared.smoothed_rows(index)[:, :, columns]
        np.copyto(smoothed[:, span], np.nan, where=~prepared.usable[index, columns])

    in_parallel(fill, spans(counts.shape[1], ROWS_PER_TASK))
    flags = (observation.flags | ~prepared.chosen * np.uint8(UNSELECTED))[rows, columns]
    grid = observation.grid.window(rows, columns)
    return Cube(
        smoothed, np.ascontiguousarray(counts), flags, grid, observation.viewpoint, observation.bands, job.provenance()
    )
