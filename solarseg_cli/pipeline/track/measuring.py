"""One segmentation to its rows of the series."""

from dataclasses import dataclass

import cv2
import numpy as np

from solarseg_cli.evolution import regions, surface
from solarseg_cli.evolution.footprints import Footprint
from solarseg_cli.pipeline.track.settings import Choice
from solarseg_cli.products.preview import read_preview
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.products.series import TIME, footprint_columns
from solarseg_cli.products.store import Columns
from solarseg_cli.sky import Viewpoint
from solarseg_cli.threads import spans

DEM_COLUMNS = ("mean_logt", "mean_logt_low", "mean_logt_high")
PIXELS_AT_ONCE = 1 << 17
RECIPE_TEXT = "U32"


@dataclass(frozen=True)
class Rows:
    """What one product adds to each table. Its regions have no track yet."""

    series: Columns
    regions: Columns
    products: Columns
    footprint: Footprint

    @property
    def time(self) -> np.datetime64:
        return self.products["time"][0]


def _single_precision(columns: Columns) -> Columns:
    """Seven digits are far more than the noise allows, and a long series is rewritten at every run."""
    smaller = {np.dtype(np.float64): np.float32, np.dtype(np.int64): np.int32}
    return {name: values.astype(smaller.get(values.dtype, values.dtype)) for name, values in columns.items()}


def _label_columns(product: Segmentation, view: Viewpoint, stretch: np.ndarray) -> Columns:
    """The saturated label has its row even when it is empty, so that every curve has every time."""
    count = product.k + 1

    def padded(name: str, fill: float) -> np.ndarray:
        return np.append(product.segments[name], fill)[:count]

    labels, weights = product.labels.ravel(), stretch.ravel()
    parts = spans(labels.size, PIXELS_AT_ONCE)
    deprojected = np.sum([np.bincount(labels[part], weights[part], count + 1) for part in parts], axis=0)[1:]
    label, npix = np.arange(1, count + 1, dtype=np.int16), padded("npix", 0)
    pixel_area = surface.pixel_area_mm2(product.grid, view)
    columns = {"label": label, "saturated": label == count, "npix": npix}
    columns |= {"area_raw": npix * pixel_area, "area_atdiskcenter": deprojected * pixel_area}
    columns |= {name: np.full(count, np.nan) for name in DEM_COLUMNS} | {"dem_flagged": np.zeros(count, bool)}
    pixels = np.where(npix > 0, npix, np.nan)
    for band, exposure in zip(product.bands["band"], product.bands["exposure"], strict=True):
        total, error = padded(f"counts_{band}", 0) / exposure, padded(f"error_{band}", 0) / exposure
        columns |= {f"rate_{band}": total / pixels, f"rate_error_{band}": error / pixels}
        columns |= {f"total_{band}": total, f"total_error_{band}": error, f"phi_{band}": padded(f"phi_{band}", np.nan)}
    return columns


def _rates(product: Segmentation) -> np.ndarray:
    """DN/s in the band that the product keeps an image of."""
    band, counts = read_preview(product.preview)
    counts /= np.float32(product.bands["exposure"][product.bands["band"] == band][0])
    return cv2.resize(counts, product.labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def regions_of(product: Segmentation, choice: Choice) -> regions.Regions:
    return regions.find_regions(product.labels, choice.groups, _least_pixels(product, choice))


def _least_pixels(product: Segmentation, choice: Choice) -> float:
    return round(choice.least_arcsec2 / product.grid.scale**2, 4)


def measure(product: Segmentation, view: Viewpoint, choice: Choice) -> Rows:
    grid, found = product.grid, regions_of(product, choice)
    time, stretch = np.array([view.time], TIME), surface.foreshortening(grid, view)
    footprint = Footprint.of(found, grid, view, _least_pixels(product, choice))

    none = np.zeros(len(found.npix), np.int32)
    table = {"time": time.repeat(len(none)), "track_id": none, "label": found.label, "npix": found.npix}
    table |= regions.places_and_areas(found, grid, view, stretch) | regions.intensities(found, grid, _rates(product))
    table |= {"from_track": none, "to_track": none}

    row = {"time": time, "recipe": np.array([product.provenance.recipe], RECIPE_TEXT)}
    row |= {"dem_recipe": np.array([""], RECIPE_TEXT), "corrected": np.zeros(1, bool)}
    row |= {f"sensitivity_{band}": np.ones(1) for band in product.bands["band"]} | footprint_columns(footprint)
    series = {"time": time.repeat(product.k + 1)} | _label_columns(product, view, stretch)
    return Rows(_single_precision(series), _single_precision(table), row, footprint)
