"""The figure of a segmentation: an AIA image, the labels, and each segment's colour profile."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from solarseg_cli.figures.sun import DOTS_PER_INCH, draw_image, draw_limb, draw_outline, panel_height, thinned, zoom_to
from solarseg_cli.sky import Grid, Viewpoint

COOL_TO_HOT = "RdYlBu_r"  # ColorBrewer rates it safe for colour-blind readers
SATURATED_COLOUR = "#707070"  # the scale has no grey, under any kind of colour vision


def label_colours(k: int) -> np.ndarray:
    """RGBA for labels 1 to k + 1. They depend on k alone, so they hold through a series."""
    return np.vstack([colormaps[COOL_TO_HOT](np.linspace(0, 1, k)), to_rgba(SATURATED_COLOUR)])


def _draw_profiles(axes: Axes, profiles: np.ndarray, bands: np.ndarray, colours: np.ndarray) -> None:
    for profile, colour in zip(np.where(profiles > 0, profiles, np.nan), colours, strict=False):
        axes.plot(profile, color=colour, linewidth=1.4, marker="o", markersize=3)
    axes.set_xticks(range(len(bands)), [str(band) for band in bands])
    axes.set(xlabel="Band [Å]", ylabel="Share of the counts, φ", title="Colour profiles", facecolor="#303030")
    if (profiles > 0).any():
        axes.set_yscale("log")


def segments_figure(
    labels: np.ndarray,
    k: int,
    profiles: np.ndarray,
    bands: np.ndarray,
    preview: tuple[int, np.ndarray],
    grid: Grid,
    view: Viewpoint | None,
    title: str,
    confidence: np.ndarray | None,
) -> Figure:
    extra = int(confidence is not None)
    figure = Figure((15 + 5.6 * extra, 1.1 + 4.6 * panel_height(grid)), dpi=DOTS_PER_INCH, layout="constrained")
    image_axes, label_axes, *others, profile_axes = figure.subplots(
        1, 3 + extra, width_ratios=[1] * (2 + extra) + [0.62]
    )
    figure.suptitle(title)
    draw_image(image_axes, preview[1], grid, view, cmap="gray", vmin=0, vmax=255)
    draw_limb(image_axes, view, "white")
    image_axes.set_title(f"AIA {preview[0]} Å")

    colours = label_colours(k)
    palette = ListedColormap(colours[:k]).with_extremes(under="black", over=colours[k])
    style = {"cmap": palette, "vmin": 0.5, "vmax": k + 0.5, "interpolation": "nearest"}
    drawn = draw_image(label_axes, thinned(labels), grid, view, **style)
    draw_limb(label_axes, view, "black")
    if zoom_to(label_axes, labels > 0, grid, view):
        draw_outline(image_axes, thinned(labels) > 0, grid, view)
    saturated = len(profiles) > k
    label_axes.set(title="Segments" + " (grey: saturated)" * saturated, ylabel="")
    bar = figure.colorbar(drawn, label_axes.inset_axes((1.02, 0, 0.04, 1)), extend="max" if saturated else "neither")
    bar.set_ticks(MaxNLocator(10, integer=True, min_n_ticks=1))
    bar.set_label("Label, from cool to hot")

    if confidence is not None:
        drawn = draw_image(others[0], thinned(confidence), grid, view, cmap="viridis", vmin=0.5, vmax=1)
        zoom_to(others[0], labels > 0, grid, view)
        others[0].set(title="Chance of keeping the label in fresh noise", ylabel="")
        figure.colorbar(drawn, others[0].inset_axes((1.02, 0, 0.04, 1)), extend="min")
    _draw_profiles(profile_axes, profiles, bands, colours)
    return figure
