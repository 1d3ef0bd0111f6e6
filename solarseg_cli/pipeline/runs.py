"""The commands that write one product, from their arguments to their summary."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.comparing import compare_segmentations
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.inputs import one_set
from solarseg_cli.pipeline.making import make_product
from solarseg_cli.pipeline.outputs import Outputs
from solarseg_cli.pipeline.plan import make_plan
from solarseg_cli.pipeline.summaries import describe, summarise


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
    with one_set(inputs, plan.bands, plan.archive, plan.ignored_bits) as (images, files):
        job, outputs = plan.job(images, files.marks), Outputs([*files.paths, *plan.files, *protected], overwrite)
        rows = attrgetter("segments") if command == "segment" else None
        delivery = deliver(lambda: make_product(job), job.recipe(), Path(output), outputs, plot=plot, rows=rows)
    return summarise(delivery) | {"source": files.marks.get("ARCHIVE"), "slot": files.marks.get("SLOT")}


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
