"""Coarse maps of regions. A series keeps one for each time, so that it needs no product twice."""

import math
import zlib
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from solarseg_cli.evolution.regions import MAX_REGIONS, Regions
from solarseg_cli.evolution.rotation import rotate_image
from solarseg_cli.sky import Grid, Viewpoint

LEAST_SAMPLES = 16  # of the smallest region; our choice, between a sure overlap and a small file
LEAST_OVERLAP = 0.2  # of the smaller of two regions; our choice, above what a shifting border gives neighbours
LONGEST_GAP = timedelta(days=14)  # no place stays in view for longer
LONGEST_GAP_OFF_LIMB = timedelta(days=1)  # our choice: by then rotation has brought other structures to the limb
UNSEEN = MAX_REGIONS + 1


@dataclass(frozen=True)
class Footprint:
    """Every ``stride``-th pixel of a map that is 0 outside regions, and i + 1 in region i."""

    grid: Grid  # of the whole map
    view: Viewpoint
    stride: int
    packed: bytes

    @classmethod
    def of(cls, regions: Regions, grid: Grid, view: Viewpoint, least_pixels: float) -> Self:
        stride = max(min(int(math.sqrt(least_pixels / LEAST_SAMPLES)), min(grid.shape) // LEAST_SAMPLES), 1)
        numbers = np.arange(1, len(regions.npix) + 1, dtype=np.uint16)
        whole = np.zeros(grid.shape, np.uint16)
        whole.ravel()[regions.pixels] = numbers.repeat(regions.npix)
        image = whole[::stride, ::stride].copy()
        missed = np.bincount(image.ravel(), minlength=len(numbers) + 1)[1:] == 0  # thin enough to slip between samples
        rows, columns = (at[(regions.starts + regions.npix // 2)[missed]] for at in regions.rows_and_columns)
        image[rows // stride, columns // stride] = numbers[missed]
        planes = np.stack(np.divmod(image, 256)).astype(np.uint8)  # high bytes apart, as they are nearly always 0
        return cls(grid, view, stride, zlib.compress(planes.tobytes()))

    @cached_property
    def coarse_grid(self) -> Grid:
        (rows, columns), (x, y), ((a, b), (c, d)) = self.grid.shape, self.grid.reference, self.grid.matrix
        step = self.stride
        shape, matrix = (-(-rows // step), -(-columns // step)), ((a * step, b * step), (c * step, d * step))
        return Grid(shape, (x / step, y / step), self.grid.origin, matrix)

    def image(self) -> np.ndarray:
        high, low = np.frombuffer(zlib.decompress(self.packed), np.uint8).reshape(2, *self.coarse_grid.shape)
        return high * np.uint16(256) + low


class Overlaps(NamedTuple):
    """Pairs of regions, by their places in two footprints, with the area that they share in arcsec^2."""

    first: np.ndarray
    second: np.ndarray
    shared: np.ndarray


def overlaps(first: Footprint, second: Footprint) -> Overlaps:
    """Those that are large enough to count, after rotation. Only the parts that both times show are compared."""
    if first.view.time > second.view.time:  # so that the order of arrival does not matter
        later, earlier, shared = overlaps(second, first)
        return Overlaps(earlier, later, shared)
    gap = second.view.time - first.view.time
    if gap > LONGEST_GAP:
        return Overlaps(np.empty(0, int), np.empty(0, int), np.empty(0))
    frames = (first.coarse_grid, first.view, second.coarse_grid, second.view)
    rotated = rotate_image(first.image(), *frames, fill=UNSEEN, nearest=True, keep_off_limb=gap <= LONGEST_GAP_OFF_LIMB)
    seen = rotated != UNSEEN
    old, new = rotated[seen], second.image()[seen]
    both = (old > 0) & (new > 0)
    pairs, shared = np.unique(old[both].astype(np.int64) * UNSEEN + new[both], return_counts=True)
    earlier, later = np.divmod(pairs, UNSEEN)
    large = shared >= LEAST_OVERLAP * np.minimum(np.bincount(old)[earlier], np.bincount(new)[later])
    return Overlaps(earlier[large] - 1, later[large] - 1, shared[large] * second.coarse_grid.scale**2)
