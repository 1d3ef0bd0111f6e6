"""The figure of a scale-space product."""

from matplotlib.figure import Figure

from solarseg_cli.figures.scalemaps import map_figure, plain
from solarseg_cli.pipeline.sizer.registry import family_has, load, method_named
from solarseg_cli.pipeline.sizer.words import settings_in_words
from solarseg_cli.products.scalespace import ScaleSpaceMap


def title_of(product: ScaleSpaceMap) -> str:
    names = ", ".join(name for name, _ in product.provenance.inputs[:3])
    label = product.provenance.settings.get("label")
    subject = f"{product.map.method}: {names}" + (f", label {label}" if label else "")
    return plain(f"{subject}\n{settings_in_words(product.map.info)}")


def curve_figure(product: ScaleSpaceMap) -> Figure:
    """The smooths above the map, for each map of a stack."""
    return map_figure(product.map, title_of(product), product.provenance.settings.get("palette", "classic"))


def figure_of(product: ScaleSpaceMap) -> Figure:
    family = method_named(product.provenance.command.split()[-1]).family
    draw = load(f"pipeline.sizer.{family}.drawing:figure_of") if family_has(family, "drawing") else curve_figure
    return draw(product)
