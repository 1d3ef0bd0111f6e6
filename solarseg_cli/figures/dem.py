"""The figure of a DEM product: two maps, the fit to the rates, and each segment's DEM."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from solarseg_cli.figures.segments import label_colours
from solarseg_cli.figures.sun import DOTS_PER_INCH, draw_image, draw_limb, panel_height, thinned, zoom_to
from solarseg_cli.sky import Grid, Viewpoint

MOST_PANELS = 40  # with more segments, neighbours share a panel
DECADES_SHOWN = 6.5
BAND_COLOURS = ("#009e73", "#56b4e9", "#e69f00", "#d55e00", "#cc79a7", "#0072b2")  # Okabe and Ito's
BAND_MARKERS = "osD^vP"


class Curves(NamedTuple):
    logt: np.ndarray
    median: np.ndarray  # (segment, logt), like the next two
    low: np.ndarray
    high: np.ndarray
    notes: Sequence[str]  # what is wrong with each segment, or ""
    logt_range: tuple[float, float]


class Fits(NamedTuple):
    bands: np.ndarray
    observed: np.ndarray  # (segment, band), like the next two
    errors: np.ndarray
    predicted: np.ndarray


def _draw_map(axes: Axes, image: np.ndarray, grid: Grid, view: Viewpoint | None, unit: str, **style: Any) -> None:
    drawn = draw_image(axes, thinned(image), grid, view, interpolation="nearest", **style)
    axes.set_facecolor("#808080")  # no DEM; both scales start near black
    draw_limb(axes, view, "white")
    zoom_to(axes, np.isfinite(image), grid, view)
    axes.figure.colorbar(drawn, axes.inset_axes((1.02, 0, 0.04, 1)), label=unit)


def _draw_fits(rate_axes: Axes, residual_axes: Axes, fits: Fits) -> None:
    shown = np.where((fits.observed > 0) & (fits.predicted > 0), fits.observed, np.nan)
    residuals = (fits.predicted - fits.observed) / fits.errors
    for i, band in enumerate(fits.bands):
        style: dict[str, Any] = {"color": BAND_COLOURS[i], "marker": BAND_MARKERS[i], "ms": 3.5, "linestyle": ""}
        rate_axes.errorbar(shown[:, i], fits.predicted[:, i], xerr=fits.errors[:, i], label=f"{band} Å", **style)
        residual_axes.plot(shown[:, i], residuals[:, i], **style)
    if np.isfinite(shown).any():
        limits = np.nanmin(shown) / 2, np.nanmax(shown) * 2
        rate_axes.plot(limits, limits, color="grey", linewidth=0.8, zorder=0)
        rate_axes.set(xscale="log", yscale="log", xlim=limits)
    rate_axes.set(title="Rates, corrected for lost sensitivity", ylabel="Predicted [DN/s per pixel]")
    rate_axes.tick_params(labelbottom=False)
    rate_axes.legend(ncols=2, fontsize="small", loc="upper left")
    residual_axes.axhspan(-1, 1, color="#e8e8e8")
    reach = max(2.0, 1.1 * np.abs(np.nan_to_num(residuals)).max())
    residual_axes.set(xlabel="Observed [DN/s per pixel]", ylabel="Residual [σ]", ylim=(-reach, reach))


def _draw_curves(axes: Axes, curves: Curves, rows: np.ndarray, colours: np.ndarray) -> None:
    """In logarithms on linear axes, which draw several times faster than logarithmic ones."""
    for row in rows:
        low, median, high = np.log10([curves.low[row], curves.median[row], curves.high[row]])
        axes.fill_between(curves.logt, low, high, color=colours[row], alpha=max(0.9 / len(rows), 0.1), linewidth=0)
        on_pale = len(rows) == 1 and colours[row, :3].sum() > 1.3
        axes.plot(curves.logt, median, color="black" if on_pale else "white", linewidth=max(1.2 / len(rows), 0.3))
    for edge in curves.logt_range:
        axes.axvline(edge, color="#a0a0a0", linewidth=0.7, linestyle=":")
    name = f"{rows[0] + 1}" + (f" to {rows[-1] + 1}" if len(rows) > 1 else "")
    notes = sorted({curves.notes[row] for row in rows} - {""})
    place: dict[str, Any] = {"transform": axes.transAxes, "va": "top", "ha": "right"}
    axes.text(0.98, 0.96, "\n".join([name, *notes]), color="#ff8080" if notes else "white", **place)
    axes.set_facecolor("#303030")


def _draw_panels(panels: np.ndarray, curves: Curves, groups: Sequence[np.ndarray]) -> None:
    colours, columns = label_colours(len(curves.median)), panels.shape[1]
    top = np.log10(np.nanmax(curves.high)) + 0.2 if np.isfinite(curves.high).any() else 23
    faintest_peak = np.log10(np.nan_to_num(curves.median.max(axis=1), nan=10.0**top).min())
    for index, axes in enumerate(panels.flat):
        if index >= len(groups):
            axes.remove()
            continue
        _draw_curves(axes, curves, groups[index], colours)
        lowest, first = index + columns >= len(groups), index % columns == 0
        axes.set(xlim=curves.logt[[0, -1]], ylim=(min(top - DECADES_SHOWN, faintest_peak - 3), top))
        axes.set_xticks([6, 6.5, 7, 7.5] if lowest else [])
        axes.set(xlabel="log T [K]" * lowest, ylabel="log DEM\n[cm$^{-5}$ K$^{-1}$]" * first)
        if not first:
            axes.set_yticks([])


def dem_figure(
    curves: Curves,
    fits: Fits,
    peak_logt: np.ndarray,
    mean_logt: np.ndarray,
    em: np.ndarray,
    grid: Grid,
    view: Viewpoint | None,
    title: str,
) -> Figure:
    groups = np.array_split(np.arange(len(curves.median)), min(len(curves.median), MOST_PANELS))
    columns = min(len(groups), 5) if len(groups) <= 20 else 8
    rows = math.ceil(len(groups) / columns)
    heights = 0.8 + 4 * max(panel_height(grid), 0.8), 0.5 + 1.6 * max(rows, 2)
    figure = Figure((20, 0.3 + sum(heights)), dpi=DOTS_PER_INCH, layout="constrained")
    figure.suptitle(title)
    halves = figure.add_gridspec(2, height_ratios=heights)
    upper, lower = figure.add_subfigure(halves[0]), figure.add_subfigure(halves[1])
    axes = upper.subplot_mosaic("PTER;PTEr", height_ratios=(3, 1), width_ratios=(1, 1, 1, 0.85))
    span = "log T {:g} to {:g}".format(*curves.logt_range)
    _draw_map(axes["P"], peak_logt, grid, view, "log T [K]", cmap=colormaps["plasma"])
    _draw_map(axes["T"], mean_logt, grid, view, "log T [K]", cmap=colormaps["plasma"])
    scale = LogNorm() if np.isfinite(thinned(em)).any() else None
    _draw_map(axes["E"], em, grid, view, "cm$^{-5}$", cmap=colormaps["viridis"], norm=scale)
    axes["P"].set_title("Log T of the DEM's peak")
    axes["T"].set(title=f"Mean log T, over {span}", ylabel="")
    axes["E"].set(title=f"Emission measure, over {span}", ylabel="")
    axes["r"].sharex(axes["R"])
    _draw_fits(axes["R"], axes["r"], fits)
    _draw_panels(lower.subplots(rows, columns, squeeze=False), curves, groups)
    return figure
