"""Where two segmentations differ, after Figure 7 of Stein, van Dyk and Kashyap (2016)."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from solarseg_cli.figures.sun import DOTS_PER_INCH, draw_image, draw_limb, panel_height, thinned
from solarseg_cli.sky import Grid, Viewpoint

DIFFERENT = "#ff4fa3"
NOT_COMPARED = "#0b2545cc"


def disagreement_figure(
    disagreement: np.ndarray, backdrop: np.ndarray, grid: Grid, view: Viewpoint | None, title: str
) -> Figure:
    figure = Figure((8, 1.5 + 7 * panel_height(grid)), dpi=DOTS_PER_INCH, layout="constrained")
    axes = figure.subplots()
    draw_image(axes, backdrop, grid, view, cmap="gray", vmin=0, vmax=255)
    palette = ListedColormap([NOT_COMPARED, "none", DIFFERENT])
    draw_image(axes, thinned(disagreement), grid, view, cmap=palette, vmin=-1.5, vmax=1.5, interpolation="nearest")
    draw_limb(axes, view, "white")
    axes.set_title(title)
    keys = {"labels differ": DIFFERENT, "labels agree": "grey", "not compared": NOT_COMPARED}
    figure.legend([Patch(color=colour) for colour in keys.values()], keys, loc="outside lower center", ncols=3)
    return figure
