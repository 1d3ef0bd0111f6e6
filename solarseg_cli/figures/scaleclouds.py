"""The figures of the scale-space methods for multivariate samples."""

import math
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from solarseg_cli.figures import scalemaps
from solarseg_cli.figures.scaleimages import SHAPE_COLOURS
from solarseg_cli.figures.scalemaps import DOTS_PER_INCH, axis_label, edges, plain
from solarseg_cli.scalespace.images.shapes import PEAK, SLOPE
from solarseg_cli.scalespace.result import ScaleSpace

MOST_NAMES, MOST_SCALES = 40, 8


def _figure(width: float, height: float, title: str) -> Figure:
    figure = Figure((width, height), dpi=DOTS_PER_INCH, layout="constrained")
    figure.suptitle(title, fontsize="medium", wrap=True)
    return figure


def _plain_ticks(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = sorted(axis.get_view_interval())
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())


def _map(figure: Figure, axes: Axes, found: ScaleSpace, palette: str) -> None:
    scalemaps.draw_classes(axes, found, (), palette)
    names = found.info.get("columns") or [f"{value:g}" for value in found.location]
    if len(names) <= MOST_NAMES:
        axes.set_xticks(found.location, map(plain, names), rotation=90 * (sum(map(len, names)) > 40))
    _plain_ticks(axes)
    scalemaps.add_legend(figure, found, palette)


def dimension_figure(found: ScaleSpace, title: str, palette: str) -> Figure:
    assert found.estimate is not None
    assert found.smooth is not None
    figure = _figure(10, 4.4, title)
    left, right = figure.subplots(1, 2)
    for k, (own, null) in enumerate(zip(found.estimate.T, found.smooth.T, strict=True)):
        left.plot(found.scale.values, np.degrees(own), "o-", color=f"C{k}", markersize=4, label=f"k = {k + 1}")
        left.plot(found.scale.values, np.degrees(null), ":", color=f"C{k}")
    left.set(xscale="log", xlabel="radius", ylabel="angle to the span of k neighbours (degrees)", ylim=(0, None))
    left.set_title("Dotted: a cloud of k + 1 dimensions", fontsize="medium")
    left.legend(fontsize="small", ncols=3)
    _plain_ticks(left)
    _map(figure, right, found, palette)
    right.set_xlabel("k")
    return figure


def lasso_figure(found: ScaleSpace, title: str, palette: str) -> Figure:
    assert found.smooth is not None
    figure = _figure(10, 4.6, title)
    left, right = figure.subplots(1, 2)
    named = found.features["predictor"][:10].tolist()
    for name, path in zip(found.info["columns"], found.smooth.T, strict=True):
        style = {"label": plain(name)} if name in named else {"color": "0.75", "linewidth": 0.7}
        left.plot(found.scale.values, path, **style)  # type: ignore[arg-type]
    left.set(xscale="log", xlabel="penalty", ylabel="standardised coefficient")
    if named:
        left.legend(fontsize="small")
    _plain_ticks(left)
    _map(figure, right, found, palette)
    return figure


def normality_figure(found: ScaleSpace, title: str, palette: str) -> Figure:
    assert found.statistic is not None
    figure = _figure(8, 6, title)
    above, below = figure.subplots(2, sharex=True)
    mesh = above.pcolormesh(edges(found.position[0]), edges(found.scale), found.statistic, vmin=0, rasterized=True)
    above.set(yscale="log", ylabel=axis_label(found.scale))
    figure.colorbar(mesh, ax=above, label="−log10 p")
    _plain_ticks(above)
    _map(figure, below, found, palette)
    return figure


def evidence_figure(found: ScaleSpace, title: str, palette: str) -> Figure:
    """For some queries: the classes, with the posterior's contours, over the scales of the two rivals."""
    assert found.estimate is not None
    columns = min(len(found.classes), 4)
    rows, own = math.ceil(len(found.classes) / columns), found.features
    figure = _figure(max(2.8 * columns, 7), 2.6 * rows + 1.2, title)
    for index, row in enumerate(found.extra[0].values):
        axes, at = figure.add_subplot(rows, columns, index + 1), np.flatnonzero(own["row"] == row)[0]
        scalemaps.draw_classes(axes, found, (index,), palette)
        if len(levels := [p for p in (0.1, 0.5, 0.9) if found.estimate[index].min() < p < found.estimate[index].max()]):
            lines = axes.contour(
                found.location, found.scale.values, found.estimate[index], levels, colors="k", linewidths=0.7
            )
            axes.clabel(lines, fontsize="x-small")
        label, rival, unit = plain(own["label"][at]), plain(own["rival"][at]), found.scale.unit
        axes.set(xlabel=f"{rival} ({unit})", ylabel=f"{label} ({unit})")
        axes.set_title(f"row {row}: {label}, {own['posterior'][at]:.2f}", fontsize="medium")
        _plain_ticks(axes)
    scalemaps.add_legend(figure, found, palette)
    return figure


def _draw_projection(axes: Axes, found: ScaleSpace, row: int, pair: tuple[int, int], colours: list[str]) -> None:
    across, up = (found.position[k] for k in pair)
    others = tuple(k for k in range(len(found.position)) if k not in pair)
    seen = np.maximum(
        *(level * (found.classes[row] == code).any(axis=others) for level, code in ((1, SLOPE), (2, PEAK)))
    )
    data, own = found.tables["data"], found.features
    axes.plot(data[across.name], data[up.name], ".", color="0.3", markersize=0.8, rasterized=True, zorder=0)
    shades = {"cmap": ListedColormap(colours), "vmin": 0.5, "vmax": 2.5, "alpha": 0.55, "rasterized": True}
    axes.pcolormesh(edges(across), edges(up), np.ma.masked_equal(seen.T, 0), **shades)  # type: ignore[arg-type]
    width = found.scale.values[row]
    here = (own["scale_min"] <= width) & (width <= own["scale_max"])
    axes.plot(own[across.name][here], own[up.name][here], "^", color="white", markeredgecolor="black")
    axes.set(xlabel=plain(across.name), ylabel=plain(up.name), xlim=edges(across)[[0, -1]], ylim=edges(up)[[0, -1]])
    modes = found.info["modes"][row]
    axes.set_title(f"h = {width:.2g} {found.scale.unit}: {modes} mode{'s' * (modes != 1)}", fontsize="medium")


def modes_figure(found: ScaleSpace, title: str, palette: str) -> Figure:
    """At each scale, the regions as they are seen along the other axes."""
    colours = [SHAPE_COLOURS[palette][code] for code in (SLOPE, PEAK)]
    if len(found.position) == 1:
        axes = (figure := _figure(8, 4.5, title)).subplots()
        levels = np.ma.masked_equal((found.classes == SLOPE) + 2 * (found.classes == PEAK), 0)
        axes.pcolormesh(
            edges(found.position[0]), edges(found.scale), levels, cmap=ListedColormap(colours), vmin=0.5, vmax=2.5
        )
        axes.set(yscale="log", xlabel=axis_label(found.position[0]), ylabel=axis_label(found.scale))
        _plain_ticks(axes)
    else:
        rows = np.unique(np.linspace(0, len(found.scale) - 1, MOST_SCALES).round().astype(int)).tolist()
        pairs = [(0, 1), (2, 3)] if len(found.position) == 4 else list(combinations(range(len(found.position)), 2))
        panels = [(row, pair) for pair in pairs for row in rows]
        columns = len(rows) if len(pairs) > 1 else min(len(rows), 4)
        lines = math.ceil(len(panels) / columns)
        figure = _figure(max(2.9 * columns, 6), 2.8 * lines + 1, title)
        for index, (row, pair) in enumerate(panels):
            _draw_projection(figure.add_subplot(lines, columns, index + 1), found, row, pair, colours)
    keys = [Patch(color=colour, label=found.legend[code]) for colour, code in zip(colours, (SLOPE, PEAK), strict=True)]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    return figure
