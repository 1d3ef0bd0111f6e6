"""The figure of a scale-space product."""

from matplotlib.figure import Figure

from solarseg_cli.figures.scalemaps import plain
from solarseg_cli.pipeline.sizer.registry import load, method_named, methods
from solarseg_cli.products.scalespace import ScaleSpaceMap
from solarseg_cli.products.store import Provenance
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.words import settings_in_words


def title_of(product: ScaleSpaceMap) -> str:
    names = ", ".join(name for name, _ in product.provenance.inputs[:3] if not name.startswith("<"))
    label = product.provenance.settings.get("label")
    subject = ": ".join(filter(None, [product.map.method, names])) + (f", label {label}" if label else "")
    return plain(f"{subject}\n{settings_in_words(product.map.info)}")


def figure_of(product: ScaleSpaceMap) -> Figure:
    family = method_named(product.provenance.command.split()[-1]).family
    return load(f"pipeline.sizer.{family}.drawing:figure_of")(product)


def bare_figure(found: ScaleSpace) -> Figure:
    """Of what a function on arrays returned. One that is no method of the command is drawn as the plainest is."""
    method = found.method if found.method in methods() else "regression"
    return figure_of(ScaleSpaceMap(found, Provenance(f"sizer {method}", {}, [], "")))
