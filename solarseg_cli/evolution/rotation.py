"""Differential rotation of one frame onto the time and grid of another."""

import math

import cv2
import numpy as np

from solarseg_cli.evolution import surface
from solarseg_cli.sky import Grid, Viewpoint
from solarseg_cli.threads import spans

# The sidereal rate is A + B s + C s^2, with s the squared sine of the latitude: Howard, Harvey and Forgach (1990).
# That is sunpy's default model, whose import would take longer than all the work of a cron run.
RADIANS_PER_SECOND = (2.894e-6, -0.428e-6, -0.370e-6)
PIXELS_AT_ONCE = 1 << 15  # so that the temporary arrays stay in the processor's cache


def _turned(points: surface.Points, seconds: float, observer_moved_deg: float) -> surface.Points:
    (west, north, front), (a, b, c) = points, (rate * seconds for rate in RADIANS_PER_SECOND)
    squared = north * north
    angle = math.remainder(a - math.radians(observer_moved_deg), math.tau) + squared * (b + c * squared)
    cos, sin = np.cos(angle), np.sin(angle)
    return west * cos + front * sin, north, front * cos - west * sin


def source_pixels(
    grid: Grid, view: Viewpoint, source_grid: Grid, source_view: Viewpoint, *, keep_off_limb: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of ``grid``, the (x, y) pixel of ``source_grid`` that shows the same place on the Sun.

    Either frame may be the earlier. The result is NaN where the place was behind the limb. What lies off the limb
    is taken to stand still, or without ``keep_off_limb`` is NaN.
    """
    seconds = (source_view.time - view.time).total_seconds()
    moved = surface.sidereal_longitude(source_view) - surface.sidereal_longitude(view)
    to_sky, to_source = grid.affine, np.linalg.inv(source_grid.affine)
    rows, columns = (np.arange(size, dtype=np.float32) for size in grid.shape)
    pixels = np.empty((2, *grid.shape), np.float32)
    for strip in spans(len(rows), PIXELS_AT_ONCE // len(columns)):
        here = surface.transformed(to_sky, columns, rows[strip, None])
        points = surface.on_surface(*here, view)
        there = surface.on_sky(_turned(points, seconds, moved), source_view)
        if keep_off_limb:
            for still, rotated in zip(here, there, strict=True):
                np.copyto(rotated, still * (source_view.limb_arcsec / view.limb_arcsec), where=np.isnan(points[0]))
        pixels[0, strip], pixels[1, strip] = surface.transformed(to_source, *there)
    return pixels[0], pixels[1]


def rotate_image(
    image: np.ndarray,
    grid: Grid,
    view: Viewpoint,
    onto_grid: Grid,
    onto_view: Viewpoint,
    *,
    fill: float = math.nan,
    nearest: bool = False,
    keep_off_limb: bool = True,
) -> np.ndarray:
    """``image`` as it would look from ``onto_view``, at that time, and ``fill`` where it does not show the place.

    Interpolation is bilinear, which also averages the noise; ``nearest`` leaves each pixel's value as it is.
    """
    x, y = source_pixels(onto_grid, onto_view, grid, view, keep_off_limb=keep_off_limb)
    rows, columns = grid.shape
    outside = ~((x >= -0.5) & (x <= columns - 0.5) & (y >= -0.5) & (y <= rows - 0.5))
    x[outside] = y[outside] = 0
    rotated = cv2.remap(image, x, y, cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    rotated[outside] = fill
    return rotated
