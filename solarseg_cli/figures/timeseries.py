"""What the methods for time series add to the figure of a map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import maximum_filter1d

from solarseg_cli.figures import scalemaps as maps
from solarseg_cli.scalespace.result import DOWN, UP, ScaleSpace
from solarseg_cli.scalespace.wording import length_in_words

VISIBLE_COLUMNS = 400  # a flag is drawn at least this fraction of the map wide
DRAWN_POINTS = 2000
MAX_CURVES = 4


def widened(classes: np.ndarray) -> np.ndarray:
    """So that a flag at one sample in thousands still shows."""
    wide = classes.copy()
    for code in (DOWN, UP):
        wide[maximum_filter1d(classes == code, max(classes.shape[-1] // VISIBLE_COLUMNS, 1)) & (classes == 0)] = code
    return wide


def mark_moments(axes: Axes, found: ScaleSpace, index: tuple[int, ...]) -> None:
    """Where each change is strongest."""
    own = maps.own_rows(found, found.features, index)
    at = maps.along(found.position[0], own["position"])
    axes.plot(at, own["scale_min"], "D", color="white", markeredgecolor="black", markersize=6)


def draw_pilot(axes: Axes, found: ScaleSpace, index: tuple[int, ...]) -> None:
    """The pilot smooth in place of the family, and its residuals below the data."""
    data, residuals = (maps.own_rows(found, found.tables[name], index) for name in ("data", "residuals"))
    for line in axes.lines[1:]:
        line.remove()
    x, offset = maps.along(found.position[0], data["x"]), data["y"].min() - residuals["y"].max()
    axes.plot(x, data["y"] - residuals["y"], color="black", linewidth=1.2, label="pilot")
    axes.plot(x, residuals["y"] + offset, color="#777777", linewidth=0.5, label="residuals, shifted")
    axes.legend(fontsize="x-small", ncols=2, loc="upper left")


def draw_pens(axes: Axes, found: ScaleSpace) -> None:
    """The band that a pen of middling thickness inks for each series."""
    row, stride = len(found.scale) // 2, len(found.location) // DRAWN_POINTS + 1
    upper, lower = (found.arrays[name][:, row, ::stride] for name in ("upper", "lower"))
    if len(upper) > 1:
        axes.lines[0].remove()
    names, x = str(found.info.get("y", "")).split(", "), maps.along(found.position[0], found.location[::stride])
    for number, edges in enumerate(zip(lower, upper, strict=True)):
        label = maps.plain(names[number]) if len(names) == len(upper) else None
        axes.fill_between(x, *edges, color=f"C{number}", alpha=0.5, linewidth=0, label=label)
    if 1 < len(upper) == len(names) <= 8:
        axes.legend(fontsize="small", ncols=4)
    axes.set_ylabel(f"standard deviations\n(pen of {length_in_words(found.scale.values[row], found.scale.unit)})")


def components_figure(found: ScaleSpace, title: str, palette: str) -> Figure:
    """The data, the scale-derivative with the scales that split it, and the components (Pasanen et al. 2013)."""
    shown, axis = list(maps.panels(found))[:MAX_CURVES], found.position[0]
    figure = Figure((3 + 5 * len(shown), 8.5), dpi=maps.DOTS_PER_INCH, layout="constrained")
    columns = figure.subplots(3, len(shown), sharex=True, squeeze=False, height_ratios=(2, 3, 4)).T
    stride, colours = len(axis) // DRAWN_POINTS + 1, maps.class_colours(found, palette)
    x = maps.along(axis, axis.values[::stride])
    for (index, caption), (above, middle, below) in zip(shown, columns, strict=True):
        maps.draw_family(above, found, index)
        above.set_title(caption, fontsize="medium")
        assert found.estimate is not None
        derivative, splits = found.estimate[index][:, ::stride], maps.own_rows(found, found.tables["splits"], index)
        size = np.abs(derivative).max() or 1
        mesh = middle.pcolormesh(x, found.scale.values, derivative, cmap="RdBu", vmin=-size, vmax=size, rasterized=True)
        maps.label_scales(middle, found.scale)
        middle.set_ylim(found.scale.values[[0, -1]])
        middle.hlines(splits["bandwidth"], x[0], x[-1], color="black", linewidth=1)
        figure.colorbar(mesh, ax=middle, label="scale-derivative")

        table = maps.own_rows(found, found.tables["components"], index)
        parts = [table[f"component_{number + 1}"][::stride] for number in range(len(splits["bandwidth"]) + 1)]
        offsets = np.arange(len(parts)) * (1.1 * max(np.ptp(part) for part in parts) or 1)
        rows = np.searchsorted(found.scale.values, np.append(0, splits["bandwidth"]), "right")
        for part, offset, row in zip(parts, offsets, np.minimum(rows, len(found.scale) - 1), strict=True):
            below.plot(x, part + offset, color="black", linewidth=0.7)
            for code in (DOWN, UP):
                credible = found.classes[index][row, ::stride] == code
                below.fill_between(x, offset, part + offset, credible, color=colours[code + 1], linewidth=0)
        below.set_yticks(offsets, [str(number + 1) for number in range(len(parts))])
        below.set_ylabel("component")
        maps.label_positions(below, axis)
    figure.suptitle(title.strip(), fontsize="medium")
    return figure
