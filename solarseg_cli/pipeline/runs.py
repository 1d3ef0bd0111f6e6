"""What each command does, from its arguments to its summary."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from solarseg_cli.aia.finding import find_images
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.comparing import compare_segmentations
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.outputs import FIGURE_SUFFIXES, Outputs
from solarseg_cli.pipeline.plan import Job, make_plan
from solarseg_cli.pipeline.summaries import describe, summarise
from solarseg_cli.products.kinds import read_product
from solarseg_cli.products.store import Product


def make_product(job: Job) -> Product:
    """The compiled kernels load only here, so that a run with nothing to do stays quick."""
    from solarseg_cli import jit
    from solarseg_cli.pipeline import segmenting, smoothing

    jit.skip_blas_probe()
    return smoothing.smooth_set(job) if job.plan.command == "smooth" else segmenting.segment_set(job)


def run_images(
    command: str,
    inputs: Sequence[str],
    output: str,
    options: Mapping[str, Any],
    *,
    plot: bool,
    overwrite: bool,
    protected: Sequence[Path],
) -> dict[str, Any]:
    """``smooth`` or ``segment``."""
    plan = make_plan(command, options)
    holdings = find_images([Path(name) for name in inputs], plan.bands)
    job = plan.job(holdings.only_set(plan.bands))
    outputs = Outputs([*holdings.paths, *plan.files, *protected], overwrite)
    return summarise(deliver(lambda: make_product(job), job.recipe(), Path(output), outputs, plot=plot))


def run_compare(
    a: Path, b: Path, output: str | None, *, plot: bool, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any]:
    if plot and output is None:
        raise UsageError("--plot writes the figure beside the product, so it needs -o")
    comparison = compare_segmentations(a, b)
    if output is None:
        return describe(comparison)
    outputs = Outputs([a, b, *protected], overwrite)
    return summarise(deliver(lambda: comparison, comparison.provenance.recipe, Path(output), outputs, plot=plot))


def run_plot(
    products: Sequence[Path], output: str | None, *, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any]:
    from solarseg_cli.pipeline.plotting import save_figure

    if output is not None and (len(products) > 1 or Path(output).suffix.lower() not in FIGURE_SUFFIXES):
        raise UsageError(f"{output}: -o takes the figure of one product, as {', '.join(FIGURE_SUFFIXES)}")
    outputs, figures = Outputs([*products, *protected], overwrite), []
    for path in products:
        product, figure = read_product(path), Path(output) if output else path.with_suffix(".png")
        if written := outputs.needs_figure(figure, product.provenance.recipe):
            save_figure(product, figure)
        figures.append({"figure": str(figure), "written": written})
    return {"figures": figures}
