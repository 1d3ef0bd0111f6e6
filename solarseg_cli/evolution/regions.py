"""The connected regions of a label map, and their measures (after SPoCA: Verbeeck et al. 2014)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.evolution import surface
from solarseg_cli.sky import Grid, Viewpoint

MAX_REGIONS = 20_000  # in one map; all 20 labels of a full disk give about 450 at the default least area
INTENSITIES = ("min_intensity", "max_intensity", "mean_intensity", "median_intensity", "total_intensity")


@dataclass(frozen=True)
class Regions:
    """Each region's pixels lie together in ``pixels``, as flat indices. Within a label, larger regions come first."""

    shape: tuple[int, int]
    label: np.ndarray
    npix: np.ndarray
    pixels: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.npix) - self.npix

    @cached_property
    def rows_and_columns(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.pixels, self.shape[1])

    def reduced(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """One value for each region, from one for each of ``pixels``."""
        return operation.reduceat(values, self.starts, dtype=np.float64)

    def each(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, self.starts)[1:]


def find_regions(labels: np.ndarray, groups: Sequence[Sequence[int]], least_pixels: float) -> Regions:
    """Pixels of one group of labels that touch, at an edge or a corner, are one region, under its lowest label."""
    names, sizes, pixels = [], [], []
    for group in groups:
        inside = labels == group[0] if len(group) == 1 else np.isin(labels, group, kind="table")
        index = np.flatnonzero(inside).astype(np.int32)
        parts = cv2.connectedComponents(inside.view(np.uint8), connectivity=8)[1].ravel()[index]
        counts = np.bincount(parts)
        kept = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= max(least_pixels, 1))]
        names += [min(group)] * len(kept)
        if len(names) > MAX_REGIONS:
            raise BadInputError(f"there are more than {MAX_REGIONS:,} regions; raise --min-area or choose fewer labels")
        ranks = np.full(len(counts), len(kept), np.uint16)  # 16 bits, which numpy sorts in linear time
        ranks[kept] = np.arange(len(kept))
        sizes.append(counts[kept])
        pixels.append(index[np.argsort(ranks[parts], kind="stable")[: counts[kept].sum()]])
    return Regions(labels.shape, np.array(names, np.int16), np.concatenate(sizes), np.concatenate(pixels))


def places_and_areas(regions: Regions, grid: Grid, view: Viewpoint, stretch: np.ndarray) -> dict[str, np.ndarray]:
    """``stretch`` is the grid's foreshortening."""
    (rows, columns), (height, width) = regions.rows_and_columns, grid.shape
    x, y = surface.transformed(grid.affine, columns, rows)
    centre = [regions.reduced(np.add, values) / regions.npix for values in (x, y)]
    west, latitude = surface.heliographic(centre[0], centre[1], view)
    half_pixel = np.abs(grid.matrix).sum(axis=1) / 2
    stretches, pixel_area = stretch.ravel()[regions.pixels], surface.pixel_area_mm2(grid, view)
    cut = (stretches == 0) | (rows == 0) | (rows == height - 1) | (columns == 0) | (columns == width - 1)
    return {
        "hpc_x": centre[0],
        "hpc_y": centre[1],
        "hgc_lon": (west + surface.carrington_longitude(view)) % 360,
        "hgc_lat": latitude,
        "hgs_lon": west + (view.stonyhurst_deg or 0),
        "boundbox_c1ll": regions.reduced(np.minimum, x) - half_pixel[0],
        "boundbox_c2ll": regions.reduced(np.minimum, y) - half_pixel[1],
        "boundbox_c1ur": regions.reduced(np.maximum, x) + half_pixel[0],
        "boundbox_c2ur": regions.reduced(np.maximum, y) + half_pixel[1],
        "area_raw": regions.npix * pixel_area,
        "area_atdiskcenter": regions.reduced(np.add, stretches) * pixel_area,
        "clipped_spatial": regions.reduced(np.add, cut) > 0,
    }


def _values(regions: Regions, image: np.ndarray) -> np.ndarray:
    """A pixel with no value takes its region's mean. In an image of block means, one bad pixel costs its block."""
    values = image.ravel()[regions.pixels]
    if (lost := np.isnan(values)).any():
        with np.errstate(invalid="ignore"):
            means = regions.reduced(np.add, np.nan_to_num(values)) / regions.reduced(np.add, ~lost)
        values[lost] = means.repeat(regions.npix)[lost]
    return values


def intensities(regions: Regions, grid: Grid, rates: np.ndarray) -> dict[str, np.ndarray]:
    """Statistics of an image, which is nowhere negative, over each region."""
    values, (rows, columns) = _values(regions, rates), regions.rows_and_columns
    total = regions.reduced(np.add, values)
    with np.errstate(invalid="ignore"):
        x, y = (regions.reduced(np.add, values * at) / total for at in (columns, rows))
    barycentre, mean = surface.transformed(grid.affine, x, y), total / regions.npix
    return {
        "min_intensity": regions.reduced(np.minimum, values),
        "max_intensity": regions.reduced(np.maximum, values),
        "mean_intensity": mean,
        "median_intensity": np.array([np.median(own) for own in regions.each(values)], float),
        "total_intensity": total,
        "variance": regions.reduced(np.add, (values - mean.repeat(regions.npix)) ** 2) / regions.npix,
        "barycenter_x": barycentre[0],
        "barycenter_y": barycentre[1],
    }
