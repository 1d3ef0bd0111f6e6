"""A curve's scale-space map, under its family of smooths (after Chaudhuri and Marron 1999)."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator, MultipleLocator

from solarseg_cli.scalespace.result import CURVATURE, UP, Axis, Columns, ScaleSpace
from solarseg_cli.scalespace.wording import clock_in_words, length_in_words, time_unit

DOTS_PER_INCH = 110
MAX_PANELS = 24
CLOCK_STEPS_S = (1, 5, 15, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600)
LONG_S = 30 * 86400  # over longer spans, the time zone does not show
# For the classes -1, 0, +1 and 2. The second set is from Okabe and Ito's (2008) palette, with light undecided cells.
SLOPE_COLOURS = ("#d7191c", "#8e44ad", "#1f4fd8", "#9a9a9a")
CURVATURE_COLOURS = ("#22cfe0", "#2e9e48", "#ff9500", "#9a9a9a")
COLOURBLIND_COLOURS = ("#d55e00", "#f3efe4", "#0072b2", "#8c8c8c")


def class_colours(found: ScaleSpace, palette: str) -> tuple[str, ...]:
    if palette == "colourblind":
        return COLOURBLIND_COLOURS
    return CURVATURE_COLOURS if found.legend.get(UP) == CURVATURE[UP] else SLOPE_COLOURS


def plain(text: object) -> str:
    """A name from a file, in any encoding, kept from being read as mathematics."""
    return str(text).encode(errors="replace").decode().replace("$", r"\$")


def axis_label(axis: Axis) -> str:
    if axis.epoch:
        return f"{plain(axis.name)} (UTC)" if np.ptp(axis.values) < LONG_S else plain(axis.name)
    if axis.clock:
        return plain(axis.name)
    named = axis.name[:-1].endswith((f"({axis.unit}", f"[{axis.unit}"))
    return plain(axis.name + (f" ({axis.unit})" if axis.unit and not named else ""))


def along(axis: Axis, values: np.ndarray) -> np.ndarray:
    """Positions as matplotlib takes them."""
    return dates.date2num(np.datetime64(axis.epoch)) + values / 86400 if axis.epoch else values


def edges(axis: Axis) -> np.ndarray:
    """Of the cells round an axis's values."""
    values = np.log(axis.values) if axis.log else np.asarray(axis.values, float)
    steps = np.diff(values) if len(values) > 1 else np.array([0.2 if axis.log else abs(values[0]) / 5 or 1])
    cuts = np.concatenate([[values[0] - steps[0] / 2], (values[1:] + values[:-1]) / 2, [values[-1] + steps[-1] / 2]])
    return np.exp(cuts) if axis.log else cuts


def label_positions(axes: Axes, axis: Axis) -> None:
    axes.set_xlabel(axis_label(axis))
    if axis.epoch:
        axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=8))
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    elif axis.clock:
        least = np.ptp(axis.values) / 8
        step = next((step for step in CLOCK_STEPS_S if step > least), math.ceil(least / 86400) * 86400)
        axes.xaxis.set(major_locator=MultipleLocator(step), major_formatter=lambda at, _: clock_in_words(at, step))
    elif axis.name == "frequency" and axis.unit == "Hz":
        axes.set_xlabel("frequency (Hz), and its period")
        axes.xaxis.set_major_formatter(lambda at, _: f"{at:.3g}" + (f"\n{length_in_words(1 / at, 's')}" if at else ""))


def label_scales(axes: Axes, scale: Axis) -> None:
    """Seconds are shown in the unit that suits them."""
    low, high = edges(scale)[[0, -1]]
    unit, size = time_unit(np.median(scale.values)) if scale.unit == "s" else (scale.unit, 1)
    axes.set(yscale="log" if scale.log else "linear", ylabel=axis_label(replace(scale, unit=unit)))
    locator = LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)) if scale.log else MaxNLocator(6)
    ticks = [tick for tick in locator.tick_values(low / size, high / size) if low <= tick * size <= high]
    axes.set_yticks(np.multiply(ticks, size), [f"{tick:g}" for tick in ticks])
    axes.set_yticks([], minor=True)


def own_rows(found: ScaleSpace, table: Columns, index: tuple[int, ...]) -> Columns:
    """Those of a table that belong to one map of a stack."""
    rows = np.ones(len(next(iter(table.values()), ())), bool)
    for axis, at in zip(found.extra, index, strict=True):
        if axis.name in table:
            rows &= table[axis.name] == axis.values[at]
    return {name: column[rows] for name, column in table.items()}


def _draw_smooths(axes: Axes, found: ScaleSpace, index: tuple[int, ...], fitted: bool) -> None:
    assert found.smooth is not None
    x, smooths = along(found.position[0], found.location), found.smooth[index]
    if fitted and found.ess is not None:  # a fit far from any data runs wild
        smooths = np.where(found.ess[index] >= 1, smooths, np.nan)
    axes.plot(x, smooths.T, color="#1f4fd8", linewidth=0.6, alpha=0.6)
    axes.plot(x, smooths[len(smooths) // 3], color="black", linewidth=1.4, zorder=3)


def draw_difference(axes: Axes, found: ScaleSpace, index: tuple[int, ...]) -> None:
    """Below the data of compared curves, on a scale of its own."""
    low, high = axes.get_ylim()
    axes.set_yticks([at for at in axes.get_yticks() if low <= at <= high])
    axes.set_ylim(low - 0.8 * (high - low), high + 0.15 * (high - low))
    axes.legend(fontsize="small", ncols=4, loc="upper left")
    axes.set_ylabel("y", y=0.7)
    _draw_smooths(twin := axes.twinx(), found, index, True)
    twin.axhline(0, color="#777777", linewidth=0.8)
    low, high = twin.get_ylim()
    twin.set_yticks([at for at in MaxNLocator(4).tick_values(low, high) if low <= at <= high])
    twin.set_ylim(low, low + 2.5 * (high - low))
    first, *others = found.info["curves"]
    twin.set_ylabel(plain(f"{others[index[-1] if index else 0]} − {first}"), y=0.25)


def draw_family(axes: Axes, found: ScaleSpace, index: tuple[int, ...] = ()) -> None:
    """The data, and a smooth for each scale. A sample is drawn as a strip of points below its densities."""
    axis, data = found.position[0], own_rows(found, found.tables.get("data", {}), index)
    style: dict[str, Any] = {"color": "#2a8a3e", "linestyle": "", "marker": ".", "rasterized": True, "zorder": 2.1}
    style["markersize"] = 4 if len(data.get("x", ())) < 1000 else 1.5
    if "group" in data:
        for group in dict.fromkeys(data["group"]):
            x, y = (data[key][data["group"] == group] for key in "xy")
            style["color"] = f"C{len(axes.lines) + 1}"
            axes.plot(along(axis, x), y, alpha=0.6, label=plain(group), **style)
        axes.legend(fontsize="small", ncols=4)
    elif "y" in data:
        axes.plot(along(axis, data["x"]), data["y"], alpha=0.6, **style)
    elif data:
        if found.smooth is None:
            axes.hist(along(axis, data["x"]), 50, density=True, color="#c5d0f0")
        heights = np.random.default_rng(0).uniform(0.01, 0.08, len(data["x"]))
        axes.plot(along(axis, data["x"]), heights, alpha=0.5, transform=axes.get_xaxis_transform(), **style)
    if found.smooth is not None:
        _draw_smooths(axes, found, index, "y" in data)
    name = found.info.get("smooth_of") or found.info.get("y") or ("y" if "y" in data else "density")
    axes.set_ylabel(plain(name if isinstance(name, str) else name[index[0]]))


def draw_classes(axes: Axes, found: ScaleSpace, index: tuple[int, ...] = (), palette: str = "classic") -> None:
    """The map, with a mark for each peak, trough or jump over its range of scales."""
    axis, colours = found.position[0], ListedColormap(class_colours(found, palette))
    cells = along(axis, edges(axis)), edges(found.scale), found.classes[index]
    axes.pcolormesh(*cells, cmap=colours, vmin=-1.5, vmax=2.5, rasterized=True)
    label_scales(axes, found.scale)
    if axis.log:
        axes.set_xscale("log")
    axes.set_xlim(cells[0][0], cells[0][-1])
    features = own_rows(found, found.features, index)
    for kind, marker in {"peak": "^", "trough": "v", "jump": "D", "kink": "o", "first alarm": ">"}.items():
        if "position" in features and (own := features["kind"] == kind).any():
            at, scale = along(axis, features["position"][own]), features["scale_min"][own]
            axes.plot(at, scale, marker, color="white", markeredgecolor="black", markersize=6, clip_on=False)
    label_positions(axes, axis)


def add_legend(figure: Figure, found: ScaleSpace, palette: str) -> None:
    colours = class_colours(found, palette)
    keys = [Patch(color=colours[code + 1], label=word) for code, word in found.legend.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)


def panels(found: ScaleSpace) -> Iterator[tuple[tuple[int, ...], str]]:
    """Each map of a stack, with its caption. Of very many, those with the most flags."""
    indices = list(np.ndindex(found.classes.shape[: len(found.extra)]))
    for index in sorted(sorted(indices, key=lambda index: -found.flagged[index].sum())[:MAX_PANELS]):
        own = zip(found.extra, index, strict=True)
        yield index, plain(", ".join(f"{axis.name} {length_in_words(axis.values[at], axis.unit)}" for axis, at in own))


def map_figure(
    found: ScaleSpace,
    title: str,
    palette: str = "classic",
    view: Callable[[ScaleSpace, tuple[int, ...]], ScaleSpace] = lambda found, index: found,
) -> Figure:
    """The axes come in pairs, smooths and then map, in the order of ``panels``. ``view`` can relabel one of them."""
    shown = list(panels(found))
    columns = len(shown) if len(shown) <= 3 else 2 if len(shown) == 4 else 3 if len(shown) <= 9 else 4
    rows = math.ceil(len(shown) / columns)
    size = (8, 6.4) if len(shown) == 1 else (4.4 * columns, 1 + 4.2 * rows)
    figure = Figure(size, dpi=DOTS_PER_INCH, layout="constrained")
    cells = figure.add_gridspec(2 * rows, columns)
    for number, (index, caption) in enumerate(shown):
        row, column = divmod(number, columns)
        above = figure.add_subplot(cells[2 * row, column])
        draw_family(above, own := view(found, index), index)
        draw_classes(figure.add_subplot(cells[2 * row + 1, column], sharex=above), own, index, palette)
        above.tick_params(labelbottom=False)
        above.xaxis.get_offset_text().set_visible(False)
        above.set_title(caption, fontsize="medium")
    figure.suptitle(title, fontsize="medium")
    add_legend(figure, found, palette)
    return figure
