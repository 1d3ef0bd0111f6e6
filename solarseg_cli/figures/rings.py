"""A map round a circle, with a ring for each scale (after Oliveira et al. 2014)."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from solarseg_cli.figures import scalemaps
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.wording import clock_in_words, length_in_words


def ring_figure(found: ScaleSpace, title: str, palette: str = "classic") -> Figure:
    """Angles grow anticlockwise from the top, as position angles do on the Sun. The finest scale is outermost."""
    figure = Figure((11, 5.6), dpi=scalemaps.DOTS_PER_INCH, layout="constrained")
    axis, rows = found.position[0], len(found.scale)
    family, rings = figure.add_subplot(1, 2, 1), figure.add_subplot(1, 2, 2, projection="polar", theta_offset=np.pi / 2)
    scalemaps.draw_family(family, found)
    scalemaps.label_positions(family, axis)
    angles, colours = scalemaps.edges(axis) * 2 * np.pi / axis.period, scalemaps.class_colours(found, palette)
    rings.grid(False)
    radii = 1.4 * rows - np.arange(rows + 1)
    rings.pcolormesh(angles, radii, found.classes, cmap=ListedColormap(colours), vmin=-1.5, vmax=2.5, rasterized=True)
    rings.set_ylim(0, radii[0])
    spokes = np.arange(8) * axis.period / 8
    words = [clock_in_words(at, spokes[1]) if axis.clock else length_in_words(at, axis.unit) for at in spokes]
    rings.set_xticks(np.arange(8) * np.pi / 4, words)
    named = np.unique(np.linspace(0, rows - 1, 4).astype(int))
    widths = [length_in_words(width, found.scale.unit) for width in found.scale.values[named]]
    rings.set_yticks(radii[named] - 0.5, widths, fontsize="small")
    for label in rings.get_yticklabels():
        label.set_bbox({"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1})
    rings.set_xlabel(f"{scalemaps.axis_label(axis)}, anticlockwise; rings are bandwidths")
    figure.suptitle(title, fontsize="medium")
    scalemaps.add_legend(figure, found, palette)
    return figure
