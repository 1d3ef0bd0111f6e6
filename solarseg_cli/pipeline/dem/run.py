"""The command: one product to a file, or many to a folder."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from solarseg_cli.atomic import make_folder
from solarseg_cli.errors import BadInputError, CannotWriteError, SolarsegError, UsageError
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.dem.batch import named_outputs
from solarseg_cli.pipeline.dem.export import write_export
from solarseg_cli.pipeline.dem.fitting import faults_of, fit
from solarseg_cli.pipeline.dem.job import Plan
from solarseg_cli.pipeline.outputs import Outputs, names_folder
from solarseg_cli.pipeline.series.executors import local_runner
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.summaries import rows_of
from solarseg_cli.progress import progress
from solarseg_cli.threads import thread_count
from solarseg_cli.times import iso

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wanted:
    """What to write beside a product, and what may be replaced."""

    plot: bool
    export: bool | Path
    overwrite: bool
    protected: Sequence[Path]


def _deliver(plan: Plan, wanted: Wanted, source: Path, path: Path) -> dict[str, Any]:
    job = plan.job(source)
    outputs = Outputs([*job.files, *wanted.protected], wanted.overwrite)
    export = wanted.export if isinstance(wanted.export, Path) else path.with_suffix(".npz") if wanted.export else None
    export_needed = export and outputs.needs_figure(export, job.recipe)
    delivery = deliver(lambda: fit(job), job.recipe, path, outputs, plot=wanted.plot, rows=lambda dem: dem.segments)
    product = delivery.product
    if export and export_needed:
        write_export(product, export)
    return delivery.summary() | {
        "export": export and str(export),
        "input": job.name,
        "time": product.source.time and iso(product.source.time),
        "settings": product.provenance.settings,
        "held_years": product.held_years,
        "faults": list(faults_of(product)),
        "bands": rows_of(product.bands),
        "segments": rows_of({name: column for name, column in product.segments.items() if column.ndim == 1}),
    }


def _attempt(plan: Plan, wanted: Wanted, paths: tuple[Path, Path]) -> dict[str, Any] | SolarsegError:
    try:
        return _deliver(plan, wanted, *paths)
    except (BadInputError, CannotWriteError) as error:
        return error


def _reported(summary: dict[str, Any]) -> dict[str, Any]:
    """Flags are named when they are found, even under -q, and not again at every rerun."""
    for fault in summary["faults"] if summary["written"] else ():
        log.error("%s: %s", summary["input"], fault)
    return summary


def _batch(plan: Plan, wanted: Wanted, pairs: Sequence[tuple[Path, Path]], tally: Tally) -> Iterator[dict[str, Any]]:
    with local_runner(thread_count()) as run, progress(len(pairs), "product") as advance:
        for outcome in run(partial(_attempt, plan, wanted), pairs):
            if isinstance(outcome, SolarsegError):
                tally.add(outcome)
            else:
                yield _reported(outcome)
            advance(1)


def run_dem(inputs: Sequence[Path], output: str, options: Mapping[str, Any], wanted: Wanted) -> dict[str, Any]:
    plan, path = Plan.of(options), Path(output)
    if not names_folder(output):
        if len(inputs) > 1 or inputs[0].is_dir():
            cause = "one file for -o takes one product of solarseg segment; several, or their folder, need a folder"
            raise UsageError(f"{output}: {cause}")
        if path.suffix.lower() == ".npz":
            raise UsageError(f"{path}: a product is a FITS file, so name it .fits; --export adds an .npz beside it")
        return _reported(_deliver(plan, wanted, inputs[0], path)) | {"status": 0}
    if isinstance(wanted.export, Path):
        raise UsageError(f"--export {wanted.export}: with a folder for -o, --export takes no name")
    tally = Tally()
    if pairs := named_outputs(inputs, path, tally):
        _ = plan.table  # read once; its failure is that of the run, not of each product
        make_folder(path)
    return {"output": output, "products": list(_batch(plan, wanted, pairs, tally))} | tally.summary()
