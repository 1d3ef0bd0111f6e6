"""The figures of the methods for curves: the usual one, with what a method adds to it."""

from dataclasses import replace

from matplotlib.figure import Figure

from solarseg_cli.figures.rings import ring_figure
from solarseg_cli.figures.scalemaps import along, draw_difference, map_figure, own_rows, panels
from solarseg_cli.pipeline.sizer.drawing import title_of
from solarseg_cli.pipeline.sizer.timeseries.drawing import caption_noise
from solarseg_cli.products.scalespace import ScaleSpaceMap
from solarseg_cli.scalespace.result import Axis, ScaleSpace


def _in_own_units(found: ScaleSpace, index: tuple[int, ...]) -> ScaleSpace:
    """Each term of an additive model has an axis of its own."""
    if "ranges" not in found.tables:
        return found
    own = own_rows(found, found.tables["ranges"], index)
    name = str(own["term"][0]).removesuffix(" slope").removesuffix(" curvature")
    position = Axis(name, own["start"] + own["span"] * found.location)
    return replace(found, position=(position,), scale=replace(found.scale, values=own["span"] * found.scale.values))


def figure_of(product: ScaleSpaceMap) -> Figure:
    found, palette = product.map, product.provenance.settings.get("palette", "classic")
    if found.position[0].period:
        return ring_figure(found, title_of(product), palette)
    difference = found.method == "compare" and found.info["mode"] in ("level", "trend")
    figure = map_figure(replace(found, smooth=None) if difference else found, title_of(product), palette, _in_own_units)
    for (index, _), above, below in zip(panels(found), figure.axes[::2], figure.axes[1::2], strict=True):
        if difference:
            draw_difference(above, found, index)
        if "outliers" in found.tables:
            wild = own_rows(found, found.tables["outliers"], index)
            above.plot(along(found.position[0], wild["x"]), wild["y"], "o", color="#d7191c", fillstyle="none")
        if "local_bandwidth" in found.arrays:
            span = own_rows(found, found.tables["ranges"], index)["span"]
            below.plot(_in_own_units(found, index).location, span * found.arrays["local_bandwidth"][index], "w-")
    if found.method == "regression" and found.extra:
        caption_noise(figure, found)
    return figure
