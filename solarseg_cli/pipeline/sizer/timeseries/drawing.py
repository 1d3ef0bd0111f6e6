"""The figures of the methods for time series: the usual one, with what a method adds to it."""

from dataclasses import replace

from matplotlib.figure import Figure

from solarseg_cli.figures import timeseries as figures
from solarseg_cli.figures.scalemaps import map_figure, panels
from solarseg_cli.pipeline.sizer.drawing import title_of
from solarseg_cli.products.scalespace import ScaleSpaceMap
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.wording import length_in_words
from solarseg_cli.scalespace.words import noise_in_words


def _note(found: ScaleSpace, key: str, index: tuple[int, ...]) -> object:
    """Of one map in a stack, where the maps have different notes."""
    value = found.info.get(key)
    for at in index:
        value = value[at] if isinstance(value, list) else value
    return value


def caption_noise(figure: Figure, found: ScaleSpace) -> None:
    """Above each map of a stack, if each has a noise model of its own."""
    if isinstance(found.info.get("noise_parameters"), list):
        for (index, caption), above in zip(panels(found), figure.axes[::2], strict=True):
            noise = noise_in_words({key: _note(found, key, index) for key in ("noise", "noise_parameters")})
            above.set_title(f"{caption}\n{noise}", fontsize="small")


def figure_of(product: ScaleSpaceMap) -> Figure:
    found, palette = product.map, product.provenance.settings.get("palette", "classic")
    if found.method == "scale-derivative":
        return figures.components_figure(found, title_of(product), palette)
    figure = map_figure(replace(found, classes=figures.widened(found.classes)), title_of(product), palette)
    for (index, caption), above, below in zip(panels(found), figure.axes[::2], figure.axes[1::2], strict=True):
        if "residuals" in found.tables:
            figures.draw_pilot(above, found, index)
        if "periods" in found.info:
            period = length_in_words(found.info["periods"][index[-1]], found.info.get("x_unit", ""))
            above.set_title(f"{caption}: periods near {period}", fontsize="medium")
        if "upper" in found.arrays:
            figures.draw_pens(above, found)
        if found.method in ("sinos", "spectral-change") or found.info.get("inner") == "sinos":
            figures.mark_moments(below, found, index)
    caption_noise(figure, found)
    return figure
