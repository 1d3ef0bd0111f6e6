"""The ``plot`` command: a figure for each product, or one movie of many."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from solarseg_cli.digests import digest
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.outputs import FIGURE_SUFFIXES, MOVIE_SUFFIXES, Outputs
from solarseg_cli.pipeline.plotting import figure_of, save_figure, write_movie
from solarseg_cli.products import segmentation, store, wcs
from solarseg_cli.products.kinds import read_product
from solarseg_cli.progress import progress

log = logging.getLogger(__name__)

MAX_GIF_FRAMES = 1000  # a GIF is put together in memory, at 1.2 MB a frame
PROFILE_RANGE = (1e-4, 1)  # holds phi from a coronal hole to a flare


def _frames_in(paths: Sequence[Path]) -> list[tuple[datetime, Path, str]]:
    """The time, path and recipe of each segmentation, in order."""
    frames, models = [], set()
    for named in paths:
        for path in sorted(named.glob("[!.]*.fits")) if named.is_dir() else [named]:
            hdus = scan(path)
            if store.kind_of(hdus) == segmentation.KIND and len(hdus) > 1:
                frames.append((wcs.read_time(hdus[1].cards) or datetime.min, path, hdus[0].cards.text("RECIPE")))
                models.add(hdus[0].cards.text("SERIESID") or hdus[1].cards.text("MODELID"))
            elif path is named:
                raise BadInputError(f"{path}: a movie is made of segmentations, and this is not one")
    if not frames:
        raise BadInputError(f"{paths[0]}: there is no segmentation here")
    if len(models) > 1:
        log.warning("these products are not of one series, so a colour may change its meaning")
    return sorted(frames)


def _figures(paths: Sequence[Path]) -> Iterator[Figure]:
    with progress(len(paths), "frame") as advance:
        for path in paths:
            figure = figure_of(segmentation.read_segmentation(path))
            whole, *maps, profiles = figure.axes
            for axes in maps:  # a zoom would jump from frame to frame
                axes.set(xlim=whole.get_xlim(), ylim=whole.get_ylim())
            profiles.set_ylim(*PROFILE_RANGE)
            yield figure
            advance(1)


def _movie(products: Sequence[Path], movie: Path, outputs: Outputs) -> dict[str, Any]:
    _, paths, recipes = zip(*_frames_in(products), strict=True)
    if movie.suffix.lower() == ".gif" and len(paths) > MAX_GIF_FRAMES:
        raise UsageError(f"{movie}: a GIF takes up to {MAX_GIF_FRAMES} frames, not {len(paths):,}; name it .mp4")
    if written := outputs.needs_figure(movie, recipe := digest(recipes)):
        write_movie(_figures(paths), movie, recipe)
    return {"figure": str(movie), "written": written, "frames": len(paths)}


def _figure(path: Path, figure: Path, outputs: Outputs) -> dict[str, Any]:
    product = read_product(path)
    if written := outputs.needs_figure(figure, product.provenance.recipe):
        save_figure(product, figure)
    return {"figure": str(figure), "written": written}


def run_plot(
    products: Sequence[Path], output: str | None, *, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any]:
    outputs, several = Outputs([*products, *protected], overwrite), len(products) > 1 or products[0].is_dir()
    if output is None:
        return {
            "figures": [
                _movie([path], path / "movie.mp4", outputs)
                if path.is_dir()
                else _figure(path, path.with_suffix(".png"), outputs)
                for path in products
            ]
        }
    if Path(output).suffix.lower() in MOVIE_SUFFIXES:
        return {"figures": [_movie(products, Path(output), outputs)]}
    if several or Path(output).suffix.lower() not in FIGURE_SUFFIXES:
        figures, movies = ", ".join(FIGURE_SUFFIXES), ", ".join(MOVIE_SUFFIXES)
        raise UsageError(f"{output}: -o takes the figure of one product ({figures}) or the movie of several ({movies})")
    return {"figures": [_figure(products[0], Path(output), outputs)]}
