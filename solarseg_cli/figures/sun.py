"""Images on solar axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Circle
from matplotlib.transforms import Affine2D

from solarseg_cli.sky import Grid, Viewpoint

DOTS_PER_INCH = 120
MOST_PIXELS_DRAWN = 1200  # along a side; more than a panel shows


def thinned(image: np.ndarray) -> np.ndarray:
    """Every nth pixel, from the middle of each block, for an image that is larger than a panel."""
    step = -(-max(image.shape) // MOST_PIXELS_DRAWN)
    return image[min(step // 2, image.shape[0] - 1) :: step, min(step // 2, image.shape[1] - 1) :: step]


def panel_height(grid: Grid) -> float:
    """As a share of its width, within limits that keep a figure usable."""
    return float(np.clip(grid.shape[0] / grid.shape[1], 0.5, 1.3))


def draw_image(axes: Axes, image: np.ndarray, grid: Grid, view: Viewpoint | None, **style: Any) -> AxesImage:
    """``image`` spans the grid, at any resolution. North is up, also where the grid is rolled."""
    rows, columns = grid.shape
    to_axes = grid.affine if view else np.eye(3)
    drawn = axes.imshow(image, origin="lower", extent=(-0.5, columns - 0.5, -0.5, rows - 0.5), **style)
    drawn.set_transform(Affine2D(to_axes) + axes.transData)
    xs, ys, _ = to_axes @ grid.corners(0.5)
    names = ("Solar X [arcsec]", "Solar Y [arcsec]") if view else ("x [pixel]", "y [pixel]")
    axes.set(xlim=(xs.min(), xs.max()), ylim=(ys.min(), ys.max()), xlabel=names[0], ylabel=names[1], facecolor="black")
    return drawn


def draw_limb(axes: Axes, view: Viewpoint | None, colour: str) -> None:
    if view:
        limb = Circle((0, 0), view.limb_arcsec, fill=False, color=colour, linewidth=0.8, linestyle="--")
        limb.set_in_layout(False)
        axes.add_artist(limb)


def draw_outline(axes: Axes, inside: np.ndarray, grid: Grid, view: Viewpoint | None) -> None:
    """``inside`` spans the grid, at any resolution."""
    spans = zip(inside.shape, grid.shape, strict=True)
    y, x = ((np.arange(-1, own + 1) + 0.5) * whole / own - 0.5 for own, whole in spans)
    to_axes = Affine2D(grid.affine if view else np.eye(3)) + axes.transData
    axes.contour(x, y, np.pad(inside, 1), [0.5], colors="#56b4e9", linewidths=0.7, transform=to_axes)


def zoom_to(axes: Axes, shown: np.ndarray, grid: Grid, view: Viewpoint | None) -> bool:
    """Close in on the ``shown`` pixels, and say so, if they span under half of the field, as a coronal hole does."""
    rows, columns = (np.flatnonzero(shown.any(axis=axis)) for axis in (1, 0))
    if not len(rows) or (share := max(np.ptp(rows) / len(shown), np.ptp(columns) / shown.shape[1])) > 0.5:
        return False
    middle = (grid.affine if view else np.eye(3)) @ [columns[[0, -1]].mean(), rows[[0, -1]].mean(), 1]
    half = np.ptp([axes.get_xlim(), axes.get_ylim()], axis=1) * max(1.2 * share, 0.05) / 2
    axes.set(xlim=middle[0] + half[0] * np.array([-1, 1]), ylim=middle[1] + half[1] * np.array([-1, 1]))
    return True
