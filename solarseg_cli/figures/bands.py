"""The figure of a cube: a panel for each band."""

import numpy as np
from matplotlib.colors import AsinhNorm
from matplotlib.figure import Figure

from solarseg_cli.figures.sun import DOTS_PER_INCH, draw_image, draw_limb, panel_height, thinned
from solarseg_cli.sky import Grid, Viewpoint


def bands_figure(stack: np.ndarray, bands: np.ndarray, grid: Grid, view: Viewpoint | None, title: str) -> Figure:
    rows = 1 if len(bands) <= 3 else 2
    columns = -(-len(bands) // rows)
    figure = Figure((5 * columns, rows * (0.9 + 3.6 * panel_height(grid))), dpi=DOTS_PER_INCH, layout="constrained")
    figure.suptitle(title)
    for index, (image, band) in enumerate(zip(map(thinned, stack), bands, strict=True)):
        axes, values = figure.add_subplot(rows, columns, index + 1), image[image > 0]
        brightest = float(np.percentile(values, 99.9)) if values.size else 1.0
        drawn = draw_image(axes, image, grid, view, cmap="inferno", norm=AsinhNorm(brightest / 60, 0, brightest))
        draw_limb(axes, view, "white")
        axes.set_title(f"AIA {band} Å")
        ticks = [0, *(tick for tick in 10.0 ** np.arange(-2, 7) if brightest / 100 < tick <= brightest)]
        figure.colorbar(drawn, axes.inset_axes((1.02, 0, 0.04, 1)), label="DN", ticks=ticks, format="%g")
    return figure
