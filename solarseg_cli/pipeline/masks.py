"""Which pixels --mask and --cutout select."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from solarseg_cli.aia.alignment import resample
from solarseg_cli.aia.frames import require_image_size
from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.fitsfiles.pixels import read_pixels
from solarseg_cli.pipeline.settings import RADIUS_MASK, split_cutout, split_mask_file
from solarseg_cli.products import store, wcs
from solarseg_cli.products.segmentation import read_segmentation
from solarseg_cli.sky import Grid, Viewpoint

Window = tuple[slice, slice]  # rows, columns


@dataclass(frozen=True)
class MaskImage:
    path: Path
    inside: np.ndarray  # (y, x) bool
    grid: Grid | None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(np.packbits(self.inside).tobytes() + repr(self.grid).encode()).hexdigest()

    def on(self, grid: Grid, window: Window, placed: bool) -> np.ndarray:
        """By coordinates where both sides have them, and otherwise pixel for pixel."""
        if self.grid and placed:
            return resample(self.inside.view(np.uint8), self.grid, grid, 0, nearest=True).view(bool)
        for part in (np.s_[:, :], window):
            whole = np.zeros(grid.shape, bool)
            if whole[part].shape == self.inside.shape:
                whole[part] = self.inside
                return whole
        sizes = [f"{columns} x {rows}" for rows, columns in (self.inside.shape, grid.shape)]
        raise BadInputError(f"{self.path}: the mask is {sizes[0]} with no coordinates, but the images are {sizes[1]}")


def read_mask(mask: str) -> MaskImage:
    path, labels = split_mask_file(mask)
    hdus = scan(path)
    if store.kind_of(hdus) == "segmentation":
        product = read_segmentation(path)
        image, grid = product.labels, product.grid if product.viewpoint else None
        if unknown := [label for label in labels if label not in (0, *product.segments["label"])]:
            raise BadInputError(f"{path}: there is no segment {unknown[0]}; labels run from 1 to {product.k}")
    else:
        hdu = next((hdu for hdu in hdus if len(hdu.shape) == 2 and min(hdu.shape) > 0), None)
        if hdu is None:
            raise BadInputError(f"{path}: there is no 2-D image here to use as a mask")
        require_image_size(hdu.shape, path)
        image, grid = np.nan_to_num(read_pixels(hdu), copy=False), wcs.read_grid(hdu.cards, hdu.shape)
    return MaskImage(path, np.isin(image, labels) if labels else image != 0, grid)


def read_masks(masks: Iterable[str]) -> dict[str, MaskImage]:
    """Those that are files."""
    return {mask: read_mask(mask) for mask in masks if Path(mask).is_absolute()}


def radius_mask(mask: str, grid: Grid, view: Viewpoint | None, name: str) -> np.ndarray:
    parts = RADIUS_MASK.fullmatch(mask)
    if view is None or parts is None:
        raise BadInputError(f"{name}: --mask {mask} needs solar coordinates, and this input has none")
    within = grid.within(max(float(parts[2]), 0) * view.limb_arcsec)
    return within if parts[1] == "<" else ~within


def cutout_window(cutout: str | None, grid: Grid, placed: bool, name: str) -> Window:
    """A box in arcsec takes the pixels whose centres lie in it."""
    rows, columns = grid.shape
    if cutout is None:
        return slice(0, rows), slice(0, columns)
    (x0, x1, y0, y1), arcsec = split_cutout(cutout)
    extent = f"0:{columns},0:{rows}"
    if arcsec:
        if not placed:
            raise BadInputError(f"{name}: --cutout in arcsec needs solar coordinates, and this input has none")
        xs, ys, _ = np.linalg.inv(grid.affine) @ [[x0, x1, x0, x1], [y0, y0, y1, y1], [1, 1, 1, 1]]
        x0, x1, y0, y1 = (math.ceil(round(edge, 6)) for edge in (xs.min(), xs.max(), ys.min(), ys.max()))
        xs, ys, _ = grid.affine @ grid.corners(0.5)
        extent = f"{xs.min():.0f}:{xs.max():.0f},{ys.min():.0f}:{ys.max():.0f}arcsec"
    if not (0 <= x0 < x1 <= columns and 0 <= y0 < y1 <= rows):
        cause = "holds no pixel of" if x0 == x1 or y0 == y1 else "runs off"
        raise BadInputError(f"{name}: --cutout {cutout} {cause} the image, which spans {extent}")
    return slice(int(y0), int(y1)), slice(int(x0), int(x1))


def chosen_pixels(
    masks: Sequence[str], cutout: str | None, observation: Observation, name: str, files: Mapping[str, MaskImage]
) -> tuple[np.ndarray, Window]:
    """What --mask and --cutout select of the whole grid, and the cutout's window. ``files`` is from ``read_masks``."""
    grid, view = observation.grid, observation.viewpoint
    chosen, window = np.zeros(grid.shape, bool), cutout_window(cutout, grid, view is not None, name)
    chosen[window] = True
    for mask in masks:
        if mask in files:
            chosen &= files[mask].on(grid, window, view is not None)
        elif mask == "coronal-hole" and view:
            from solarseg_cli.pipeline.holes import hole_mask

            chosen &= hole_mask(observation, view, name)
        elif mask != "all":
            chosen &= radius_mask(mask, grid, view, name)
    return chosen, window
