"""Each kind of product to its figure."""

import functools
import io
import threading
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name

from matplotlib.figure import Figure

from solarseg_cli.atomic import replacing
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.outputs import FIGURE_MARK
from solarseg_cli.products.store import Product
from solarseg_cli.scalespace.result import ScaleSpace

DRAWN_BY = {
    "segmentation": "drawing",
    "cube": "drawing",
    "comparison": "drawing",
    "tuning": "tune.drawing",
    "dem": "dem.drawing",
    "series": "track.drawing",
    "scalespace": "sizer.drawing",
}
DRAWING = threading.Lock()  # matplotlib is not safe across threads


def figure_of(product: Product) -> Figure:
    return resolve_name(f"solarseg_cli.pipeline.{DRAWN_BY[product.kind]}:figure_of")(product)


def shown_figure(result: Product | ScaleSpace) -> Figure:
    """With a picture of its own, since a notebook that has not used pyplot would show only its name."""
    if isinstance(result, ScaleSpace):
        figure: Figure = resolve_name("solarseg_cli.pipeline.sizer.drawing:bare_figure")(result)
    elif isinstance(result, Product):
        figure = figure_of(result)
    else:
        raise UsageError(f"plot takes a result of solarseg, or the name of its file, not a {type(result).__name__}")
    figure._repr_png_ = functools.partial(_png, figure)  # type: ignore[attr-defined]
    return figure


def _png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()


def write_figure(figure: Figure, path: Path, recipe: str) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), metadata={"Creator": FIGURE_MARK.format(recipe)})


def write_movie(figures: Iterable[Figure], path: Path, recipe: str, **details: float) -> None:
    from solarseg_cli.figures import movie

    write = movie.write_gif if path.suffix.lower() == ".gif" else movie.write_mp4
    with replacing(path) as partial:
        write(movie.steady_frames(figures), partial, FIGURE_MARK.format(recipe), **details)


def save_figure(product: Product, path: Path) -> None:
    with DRAWING:
        write_figure(figure_of(product), path, product.provenance.recipe)
