"""An image's scale-space map: its classes over it at each scale, streamlines, and bands of scale."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from solarseg_cli.figures import streamlines, sun
from solarseg_cli.figures.scalemaps import DOTS_PER_INCH, edges, plain
from solarseg_cli.figures.segments import label_colours
from solarseg_cli.scalespace.images import shapes
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, UP, ScaleSpace
from solarseg_cli.sky import Grid, Viewpoint

MOST_PANELS, MARKED, PANEL_INCHES, PANEL_PX = 22, 20, 3.3, 700
# The curvature colours of Godtliebsen, Marron and Chaudhuri (2004); and Okabe and Ito's (2008).
SHAPES = (shapes.HOLE, shapes.VALLEY, shapes.SADDLE, shapes.RIDGE, shapes.PEAK, shapes.SLOPE)
SHAPE_COLOURS = {
    "classic": dict(zip(SHAPES, ("#ffe600", "#ff9500", "#e01818", "#a040d0", "#1030e0", "#30c050"), strict=True)),
    "colourblind": dict(zip(SHAPES, ("#f0e442", "#e69f00", "#cc79a7", "#56b4e9", "#0050a0", "#009e73"), strict=True)),
}
SIGN_COLOURS = {"classic": {UP: "#1f4fd8", DOWN: "#d7191c"}, "colourblind": {UP: "#0072b2", DOWN: "#d55e00"}}
UNTESTED = "#9a9a9a"


@dataclass(frozen=True)
class Painter:
    found: ScaleSpace
    sky: tuple[Grid, Viewpoint] | None
    palette: str
    streamlines: bool

    @cached_property
    def colours(self) -> dict[int, tuple[float, float, float, float]]:
        """A slope is only tinted, since on the Sun it is nearly everywhere."""
        curved = shapes.PEAK in self.found.legend
        own = (SHAPE_COLOURS if curved else SIGN_COLOURS)[self.palette]
        tints = {
            code: to_rgba(colour, 0.2 if curved and code == shapes.SLOPE else 0.62) for code, colour in own.items()
        }
        return {**tints, SPARSE: to_rgba(UNTESTED, 0.75), UNDECIDED: (0, 0, 0, 0)}

    @cached_property
    def grey(self) -> np.ndarray:
        image = self.found.arrays["image"].squeeze()
        low, middle, high = np.nanpercentile(image, [0.5, 50, 99.9])
        soft = (middle - low) or (high - low) or 1
        return np.arcsinh(np.clip(image - low, 0, high - low) / soft) / (np.arcsinh((high - low) / soft) or 1)

    def show(self, axes: Axes, image: np.ndarray, **style: Any) -> Any:
        """``image`` spans the map, at any resolution."""
        if self.sky:
            return sun.draw_image(axes, image, *self.sky, **style)
        y, x = self.found.position
        axes.set(xlabel=plain(x.name), ylabel=plain(y.name))
        aspect = (x.values[1] - x.values[0]) / (y.values[1] - y.values[0])
        return axes.imshow(
            image, origin="lower", extent=(*edges(x)[[0, -1]], *edges(y)[[0, -1]]), aspect=aspect, **style
        )

    def backdrop(self, axes: Axes) -> Any:
        return self.show(axes, self.grey, cmap="gray", vmin=0, vmax=1)

    def signed(self, axes: Axes, image: np.ndarray) -> None:
        most = float(np.nanpercentile(np.abs(image), 99)) or 1.0
        drawn = self.show(axes, image, cmap="RdBu", vmin=-most, vmax=most)
        axes.figure.colorbar(drawn, axes.inset_axes((1.02, 0, 0.04, 1))).ax.tick_params(labelsize="small")

    def scale_name(self, row: int) -> str:
        return f"{self.found.scale.values[row]:.3g} {self.found.scale.unit}".strip()

    def classes(self, axes: Axes, row: int) -> None:
        self.backdrop(axes)
        table, classes = np.zeros((256, 4), np.uint8), self.found.classes[row]
        for code, colour in self.colours.items():
            table[code] = np.multiply(colour, 255)
        step = math.ceil(max(classes.shape) / PANEL_PX)
        self.show(axes, table[classes[step // 2 :: step, step // 2 :: step]])
        axes.set_title(f"h = {self.scale_name(row)}", fontsize="medium")
        if self.streamlines:
            self.lines(axes, row)

    def lines(self, axes: Axes, row: int) -> None:
        paths = streamlines.trace(self.found.arrays["direction"][row])
        # An image's transform is from its extent, which a rolled grid then turns.
        drawn = axes.images[0]
        left, right, bottom, top = drawn.get_extent()
        paths = [path * [right - left, top - bottom] + [left, bottom] for path in paths]
        colour = SHAPE_COLOURS[self.palette][shapes.SLOPE]
        axes.add_collection(
            LineCollection(paths, colors=colour, linewidths=0.7, transform=drawn.get_transform()), False
        )

    def overview(self, axes: Axes) -> None:
        """The data, with the features of the highest contrast numbered."""
        found, own = self.found, self.found.features
        if "change" in found.arrays:
            self.signed(axes, found.arrays["change"].squeeze())
        else:
            self.backdrop(axes)
        if data := found.tables.get("data"):
            axes.plot(data["x"], data["y"], ".", color="#ff9500", markersize=1.2, scalex=False, scaley=False)
        x, y = (own[f"solar_{name}" if self.sky else name][:MARKED] for name in "xy")
        colour = "black" if "change" in found.arrays else "#00e5ff"
        axes.plot(x, y, "o", markerfacecolor="none", color=colour, markersize=7, scalex=False, scaley=False)
        for number, place in enumerate(zip(x, y, strict=True), 1):
            axes.annotate(str(number), place, (4, 4), textcoords="offset points", color=colour, fontsize="x-small")
        subject = "The change" if "change" in found.arrays else "The data"
        axes.set_title(subject + (f", and features 1 to {len(x)}" if len(x) > 1 else ""), fontsize="medium")

    def canvas(self, rows: int, columns: int, title: str, inches: float = PANEL_INCHES) -> tuple[Figure, list[Axes]]:
        height = float(np.clip(self.found.classes.shape[1] / self.found.classes.shape[2], 0.4, 1.4))
        figure = Figure(
            (inches * columns + 0.6, rows * (inches * height + 0.15) + 1.3), DOTS_PER_INCH, layout="constrained"
        )
        figure.suptitle(title, fontsize="medium", wrap=True)
        return figure, list(figure.subplots(rows, columns, squeeze=False).flat)

    def finish(self, figure: Figure, panels: list[Axes]) -> Figure:
        for axes in panels:
            axes.label_outer()
            axes.set_visible(bool(axes.images))
        named = [(self.colours[code][:3], word) for code, word in self.found.legend.items() if code != UNDECIDED]
        keys = [Patch(color=colour, label=word) for colour, word in named]
        figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False, columnspacing=1)
        return figure


def scales_figure(painter: Painter, title: str) -> Figure:
    found = painter.found
    rows = np.unique(np.linspace(0, len(found.scale) - 1, MOST_PANELS).round().astype(int)).tolist()
    flowing = "direction" in found.arrays and not painter.streamlines
    count = len(rows) + 1 + flowing
    columns = min(count, 3 if count <= 9 else 4 if count <= 16 else 5)
    figure, panels = painter.canvas(math.ceil(count / columns), columns, title)
    painter.overview(panels[0])
    for axes, row in zip(panels[1:], rows, strict=False):
        painter.classes(axes, row)
    if flowing:
        painter.backdrop(axes := panels[count - 1])
        painter.lines(axes, row := rows[2 * len(rows) // 3])
        axes.set_title(f"Streamlines at h = {painter.scale_name(row)}", fontsize="medium")
    return painter.finish(figure, panels)


def _band_name(painter: Painter, row: int) -> str:
    last = len(painter.found.scale) - 2
    if row >= last:
        return f"Above {painter.scale_name(row - 1)}" if row == last else "The mean"
    return (f"{painter.found.scale.values[row - 1]:.3g} to " if row else "Below ") + painter.scale_name(row)


def bands_figure(painter: Painter, title: str) -> Figure:
    """MRBSiZer: each band's posterior mean above its credible signs."""
    found = painter.found
    count, means = len(found.scale), found.arrays["estimate_preview"] if found.estimate is None else found.estimate
    figure, panels = painter.canvas(2, count, title)
    painter.overview(panels[0])
    for row in range(count - 1):
        painter.signed(panels[row + 1], sun.thinned(means[row]))
        panels[row + 1].set_title(_band_name(painter, row), fontsize="medium")
    for axes, row in zip(panels[count:], [count - 1, *range(count - 1)], strict=True):
        painter.classes(axes, row)
        axes.set_title(f"The mean, {means[-1].mean():.3g}" if row == count - 1 else "", fontsize="medium")
    return painter.finish(figure, panels)


def frame_figure(painter: Painter, row: int, title: str) -> Figure:
    figure, panels = painter.canvas(1, 1, title, 6.8)
    painter.classes(panels[0], row)
    if painter.found.method == "mrbsizer":
        panels[0].set_title(_band_name(painter, row), fontsize="medium")
    return painter.finish(figure, panels)


def labels_figure(painter: Painter, title: str) -> Figure:
    found = painter.found
    assert found.estimate is not None
    figure, (left, right) = painter.canvas(1, 2, title, 5)
    labels, k = np.ma.masked_equal(sun.thinned(found.arrays["labels"][0]), 0), found.info["k"]
    style = {"cmap": ListedColormap(label_colours(k)[:k]), "vmin": 0.5, "vmax": k + 0.5, "interpolation": "nearest"}
    figure.colorbar(painter.show(left, labels, **style), left.inset_axes((1.02, 0, 0.04, 1)), label="Label")
    support = painter.show(right, sun.thinned(found.estimate[0]), cmap="viridis", vmin=0.5, vmax=1)
    figure.colorbar(support, right.inset_axes((1.02, 0, 0.04, 1)), label="Posterior against the closest rival")
    return figure
