"""One product and its figure, from the decision to make them to the disk."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from solarseg_cli.pipeline.outputs import Outputs
from solarseg_cli.pipeline.plan import Job
from solarseg_cli.products.kinds import Product, read_product


@dataclass(frozen=True)
class Delivery:
    path: Path
    product: Product
    written: bool  # False if it was up to date
    figure: Path | None


def make_product(job: Job) -> Product:
    """The compiled kernels load only here, so that a run with nothing to do stays quick."""
    from solarseg_cli import jit
    from solarseg_cli.pipeline import segmenting, smoothing

    jit.skip_blas_probe()
    return smoothing.smooth_set(job) if job.plan.command == "smooth" else segmenting.segment_set(job)


def deliver(make: Callable[[], Product], recipe: str, path: Path, outputs: Outputs, *, plot: bool) -> Delivery:
    """Both outputs are checked before any work, so that a refusal leaves nothing behind."""
    needed = outputs.needs_product(path, recipe)
    figure = path.with_suffix(".png") if plot else None
    figure_needed = figure and outputs.needs_figure(figure, recipe)
    product = make() if needed else read_product(path)
    if needed:
        product.save(path, overwrite=True)
    if figure and figure_needed:
        from solarseg_cli.pipeline.plotting import save_figure

        save_figure(product, figure)
    return Delivery(path, product, needed, figure)
