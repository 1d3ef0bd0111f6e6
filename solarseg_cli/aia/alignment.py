"""Choosing the one grid of a set, and putting an image on it."""

from collections.abc import Sequence

import numpy as np

from solarseg_cli.aia.instrument import PIXEL_ARCSEC
from solarseg_cli.errors import BadInputError
from solarseg_cli.sky import SAME_PLACE_PX, Grid

SCALE_TOLERANCE = 0.02  # the four telescopes differ by 0.3 %
CENTRED_WITHIN = 0.02  # of the frame's side; the bands' centres lie within 0.6 % of the detector's
MIN_SHARED_AREA = 0.5  # of the smallest field


def _area(grid: Grid) -> float:
    return grid.shape[0] * grid.shape[1] * grid.scale**2


def _shared_window(lattice: Grid, grids: Sequence[Grid]) -> Grid:
    """The pixels of ``lattice``, continued as far as need be, that lie within every grid's bounding box."""
    boxes = np.array([(grid.pixels_in(lattice) @ grid.corners())[:2] for grid in grids])
    low = np.ceil(boxes.min(axis=2).max(axis=0) - SAME_PLACE_PX)
    high = np.maximum(np.floor(boxes.max(axis=2).min(axis=0) + SAME_PLACE_PX) + 1, low)
    return lattice.window(slice(int(low[1]), int(high[1])), slice(int(low[0]), int(high[0])))


def _level_15_grid(grids: Sequence[Grid]) -> Grid:
    """North up, at a multiple of 0.6 arcsec if that is near, with the Sun's centre at the corner of a pixel."""
    scale = float(np.median([grid.scale for grid in grids]))
    standard = round(PIXEL_ARCSEC * round(scale / PIXEL_ARCSEC), 6)
    scale = standard if abs(standard / scale - 1) < SCALE_TOLERANCE else scale
    rows, columns = shape = max(grid.shape for grid in grids)
    middle = ((columns - 1) / 2, (rows - 1) / 2)
    if all(np.abs(grid.sun_centre - middle).max() < CENTRED_WITHIN * min(shape) for grid in grids):
        return Grid.north_up(shape, middle, scale)
    return _shared_window(Grid.north_up(shape, (0.5, 0.5), scale), grids)


def common_grid(grids: Sequence[Grid], names: Sequence[str]) -> Grid:
    """The bands' own grid where their pixels coincide, and otherwise that of level 1.5."""
    # Blame the band that is unlike the others, whichever it is.
    middles = np.array([(grid.affine @ grid.corners())[:2].mean(axis=1) for grid in grids])
    traits = np.column_stack([middles, [grid.scale * max(grid.shape) for grid in grids], [g.scale for g in grids]])
    typical = int(np.abs(traits - np.median(traits, axis=0)).sum(axis=1).argmin())
    usual = grids[typical]
    for grid, name in zip(grids, names, strict=True):
        if abs(grid.scale / usual.scale - 1) > SCALE_TOLERANCE:
            raise BadInputError(
                f"{name}: its pixels are {grid.scale:.3g} arcsec, but those of {names[typical]} are {usual.scale:.3g}; "
                "the bands are on different fields or from different archives"
            )
        if _area(_shared_window(usual, [grid, usual])) < MIN_SHARED_AREA * min(_area(grid), _area(usual)):
            raise BadInputError(f"{name}: it shows a different field from {names[typical]}")
    coincide = all(grid.offset_in(usual) is not None for grid in grids)
    common = _shared_window(usual, grids) if coincide else _level_15_grid(grids)
    if not _area(common):
        raise BadInputError(f"{names[0]} and the other bands show different fields, with no pixel in common")
    return common


def resample(
    image: np.ndarray, source: Grid, target: Grid, fill: float, out: np.ndarray | None = None, *, nearest: bool = False
) -> np.ndarray:
    """``image`` on the target grid: bilinear, so that no value rings, or copied where the pixels coincide."""
    import cv2

    matrix = target.pixels_in(source)[:2]
    if (offset := target.offset_in(source)) is not None:
        matrix, nearest = np.array([[1.0, 0, offset[0]], [0, 1, offset[1]]]), True
    flags = (cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR) | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, target.shape[::-1], out, flags, cv2.BORDER_CONSTANT, (fill,))
