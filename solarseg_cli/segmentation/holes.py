"""Coronal holes: regions that are darker and cooler than the quiet Sun in the same images.

Every threshold is a ratio to that quiet Sun, so that exposure and sensitivity cancel.
"""

import cv2
import numpy as np

BANDS = (171, 193, 211)

# Our choices, as round numbers. A region reaches as far as the edge values, and must have a core.
EDGE_BRIGHTNESS, CORE_BRIGHTNESS = 1 / 2, 1 / 3  # in 193
EDGE_COOLNESS, CORE_COOLNESS = 1.0, 1.5  # 171 over 193 and 211; a filament is as dark in 171 as in those
LEAST_CORE_SHARE = 0.1
QUIET_SPREAD = 2.0  # quiet Sun lies within this factor of its own level
# A cutout may hold little quiet Sun. These bound its level, as ratios to the typical one.
DIMMEST_QUIET, BRIGHTEST_QUIET = 0.4, 1.25
LEAST_QUIET_SHARE = 1 / 3  # in a field that is mostly hole, the rest is only its rim


def quiet_levels(pixels: np.ndarray, typical: np.ndarray | None) -> np.ndarray:
    """The quiet Sun's value in each band of (band, n) pixels. A cutout needs the ``typical`` values."""
    if typical is not None:
        lit = pixels[1] > DIMMEST_QUIET * typical[1]
        if lit.mean() < LEAST_QUIET_SHARE:
            return typical
        pixels = pixels[:, lit]
    quiet = np.ones(pixels.shape[1], bool)
    for _ in range(5):  # sheds holes and active regions
        level = np.quantile(pixels[1, quiet], 0.5, method="lower")
        quiet = np.abs(np.log(pixels[1] / level)) <= np.log(QUIET_SPREAD)
    levels = np.median(pixels[:, quiet], axis=1)
    return levels if typical is None or levels[1] <= BRIGHTEST_QUIET * typical[1] else typical


def find_holes(
    smoothed: np.ndarray, on_disk: np.ndarray, typical: np.ndarray | None, least_pixels: float
) -> np.ndarray:
    """``smoothed`` is (band, y, x), in the order of BANDS."""
    usable = on_disk & np.isfinite(smoothed).all(axis=0)
    if not usable.any():
        return usable
    values = np.maximum(smoothed[:, usable], np.float32(1e-3))
    cool, bright, warm = values / quiet_levels(values[:, :: 1 + values.shape[1] // 100_000], typical)[:, None]
    coolness, dark = cool / np.sqrt(bright * warm), np.zeros(usable.shape, np.uint8)
    dark[usable] = (bright < EDGE_BRIGHTNESS) & (coolness > EDGE_COOLNESS)
    count, regions = cv2.connectedComponents(dark, connectivity=4)
    core = (bright < CORE_BRIGHTNESS) & (coolness > CORE_COOLNESS)
    areas, cores = (np.bincount(regions[usable], weights, count) for weights in (None, core))
    is_hole = (areas >= least_pixels) & (cores >= LEAST_CORE_SHARE * areas)
    is_hole[0] = False
    return is_hole[regions]
