"""A run from the command line, with its animation."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.outputs import MOVIE_SUFFIXES, Outputs
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.runs import prepare, run_sizer
from solarseg_cli.products.scalespace import read_scalespace

FRAMES_PER_S = 1.5


def run_and_film(
    request: Request, output: str | None, *, plot: bool, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any]:
    if "movie" not in request.values:
        return run_sizer(request, output, plot=plot, overwrite=overwrite, protected=protected)
    movie = Path(request.values["movie"]).expanduser()
    request = replace(request, values={key: value for key, value in request.values.items() if key != "movie"})
    if output is None or movie.suffix.lower() not in MOVIE_SUFFIXES or movie.resolve() == Path(output).resolve():
        raise UsageError(f"--movie {movie}: name it {' or '.join(MOVIE_SUFFIXES)}, and the product with -o")
    prepared, provenance = prepare(request)
    needed = Outputs([*prepared.files, *protected], overwrite).needs_figure(movie, provenance.recipe)
    summary = run_sizer(request, output, plot=plot, overwrite=overwrite, protected=protected)
    if needed:
        from solarseg_cli.pipeline.plotting import write_movie
        from solarseg_cli.pipeline.sizer.images.drawing import frames_of

        product = read_scalespace(Path(output))
        write_movie(frames_of(product), movie, product.provenance.recipe, rate=FRAMES_PER_S)
    return summary | {"movie": str(movie)}
