"""The figure of a series: the latest regions on the Sun, the tracks, and each label's light curves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from solarseg_cli.evolution.footprints import Footprint
from solarseg_cli.figures.segments import label_colours
from solarseg_cli.figures.sun import DOTS_PER_INCH, draw_image, draw_limb

Columns = Mapping[str, np.ndarray]

TRACK_COLOURS = [colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)]  # grey is for all the others
OTHERS_COLOUR = "#d0d0d0"
MOST_MARKED_TIMES = 60
HALO = [patheffects.withStroke(linewidth=2.5, foreground="black")]


class Track(NamedTuple):
    number: int
    rows: np.ndarray
    colour: tuple[float, ...]


def _area_column(regions: Columns) -> str:
    """Off the limb there is nothing to deproject."""
    return "area_atdiskcenter" if regions["area_atdiskcenter"].any() else "area_raw"


def _main_tracks(regions: Columns) -> list[Track]:
    """Those with the most area over all times."""
    weights = np.bincount(regions["track_id"], regions[_area_column(regions)])
    numbers = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
    return [
        Track(int(number), np.flatnonzero(regions["track_id"] == number), colour)
        for number, colour in zip(numbers, TRACK_COLOURS, strict=False)
    ]


def _draw_sun(
    axes: Axes, regions: Columns, tracks: list[Track], latest: Footprint, picture: tuple[int, np.ndarray]
) -> None:
    draw_image(axes, picture[1], latest.grid, latest.view, cmap="gray", vmin=0, vmax=255)
    draw_limb(axes, latest.view, "white")
    axes.set(title=f"Regions on the latest {picture[0]} Å image", autoscale_on=False)
    image, colours = np.pad(latest.image(), 1), {track.number: track.colour for track in tracks}
    to_sky = Affine2D().translate(-1, -1) + Affine2D(latest.coarse_grid.affine) + axes.transData
    now = regions["track_id"][regions["time"] == np.datetime64(latest.view.time)]
    main = np.flatnonzero(np.isin(now, list(colours))) + 1
    borders = [((image > 0) & ~np.isin(image, main), OTHERS_COLOUR)]
    for inside, colour in borders + [(image == region, colours[now[region - 1]]) for region in main]:
        if inside.any():
            axes.contourf(inside, [0.5, 1.5], colors=[colour], alpha=0.2, transform=to_sky)
            axes.contour(inside, [0.5], colors=[colour], linewidths=1.1, transform=to_sky)
    for number, rows, colour in tracks:
        x, y = regions["hpc_x"][rows], regions["hpc_y"][rows]
        axes.plot(x, y, color=colour, linewidth=1.5, marker="o", markersize=4, markevery=[-1])
        style: dict[str, Any] = {"color": "white", "fontsize": 9, "path_effects": HALO, "in_layout": False}
        axes.annotate(str(number), (x[-1], y[-1]), (4, 4), textcoords="offset points", **style)


def _time_axis(axes: Axes, times: np.ndarray) -> None:
    margin = (times[-1] - times[0]) / 40
    axes.set_xlim(times[0] - margin, times[-1] + margin)
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=7))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _draw_areas(axes: Axes, regions: Columns, tracks: list[Track], times: np.ndarray) -> None:
    areas = regions[column := _area_column(regions)]
    axes.set(title="The largest tracks", ylabel=f"{'Raw' if column == 'area_raw' else 'Deprojected'} area [Mm²]")
    if not tracks:
        axes.text(0.5, 0.5, "no region is large enough", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
    elif len(times) == 1:
        heights, names = [areas[track.rows[0]] for track in tracks], [str(track.number) for track in tracks]
        axes.bar_label(axes.bar(names, heights, color=[track.colour for track in tracks]), fmt="{:,.0f}", fontsize=8)
        axes.set(title="The largest regions", xlabel="track_id", xlim=(-0.7, max(len(tracks), 5) - 0.3))
    else:
        for number, rows, colour in tracks:
            shown = np.where(areas[rows] > 0, areas[rows], np.nan)
            marker = "o" if len(rows) <= MOST_MARKED_TIMES else ""
            axes.plot(regions["time"][rows], shown, color=colour, marker=marker, markersize=3, label=str(number))
        axes.set_yscale("log")
        axes.legend(title="track_id", fontsize=8, title_fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
        _time_axis(axes, times)


def _draw_curves(panel: SubFigure, times: np.ndarray, curves: Mapping[int, np.ndarray]) -> None:
    k = next(iter(curves.values())).shape[1] - 1
    colours, marker = label_colours(k), "o" if len(times) <= MOST_MARKED_TIMES else ""
    columns = 2 if len(curves) in (4, 6) else 1
    grid = panel.subplots(len(curves) // columns, columns, sharex=True, squeeze=False).ravel()
    for axes, (band, totals) in zip(grid, curves.items(), strict=True):
        axes.set_prop_cycle(color=colours)
        axes.plot(times, np.where(totals > 0, totals, np.nan), linewidth=1.2, marker=marker, markersize=2.5)
        axes.set(title=f"{band} Å", facecolor="#303030", yscale="log" if (totals > 0).any() else "linear")
    _time_axis(grid[0], times)
    panel.supylabel("Total rate of each label [DN/s]", fontsize="medium")
    scale = ScalarMappable(Normalize(0.5, k + 0.5), ListedColormap(colours[:k]).with_extremes(over=colours[k]))
    bar = panel.colorbar(scale, ax=grid, extend="max", aspect=50, pad=0.02)
    bar.set_ticks(MaxNLocator(10, integer=True, min_n_ticks=1))
    bar.set_label("Label, from cool to hot (grey: saturated)")


def series_figure(
    times: np.ndarray,
    curves: Mapping[int, np.ndarray],
    regions: Columns,
    latest: Footprint,
    picture: tuple[int, np.ndarray],
    title: str,
) -> Figure:
    """``curves`` holds a (time, label) array for each band. One time has no curves to draw."""
    figure = Figure((13, 6.4) if len(times) == 1 else (16, 9.5), dpi=DOTS_PER_INCH, layout="constrained")
    figure.suptitle(title)
    if len(times) == 1:
        sun, areas = figure.subplots(1, 2)
    else:
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, 1.15))[0]
        sun, areas = left.subplots(2, height_ratios=(2, 1))
        _draw_curves(right, times, curves)
    tracks = _main_tracks(regions)
    _draw_sun(sun, regions, tracks, latest, picture)
    _draw_areas(areas, regions, tracks, times)
    return figure
