"""The command: one product to a file, or many to a folder."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solarseg_cli.aia.finding import IMAGE_NAME
from solarseg_cli.atomic import make_folder
from solarseg_cli.errors import BadInputError, CannotWriteError, UsageError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.dem.export import write_export
from solarseg_cli.pipeline.dem.fitting import faults_of, fit
from solarseg_cli.pipeline.dem.job import Job, Plan
from solarseg_cli.pipeline.outputs import Outputs, names_folder
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.summaries import rows_of
from solarseg_cli.products import segmentation, store
from solarseg_cli.products.dem import Source
from solarseg_cli.progress import progress
from solarseg_cli.times import STAMP, iso

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wanted:
    """What to write beside a product, and what may be replaced."""

    plot: bool
    export: bool | Path
    overwrite: bool
    protected: Sequence[Path]


def _deliver(job: Job, path: Path, wanted: Wanted) -> dict[str, Any]:
    outputs = Outputs([*job.files, *wanted.protected], wanted.overwrite)
    export = wanted.export if isinstance(wanted.export, Path) else path.with_suffix(".npz") if wanted.export else None
    if path.suffix.lower() == ".npz":
        raise UsageError(f"{path}: a product is a FITS file, so name it .fits; --export adds an .npz beside it")
    export_needed = export and outputs.needs_figure(export, job.recipe)
    delivery = deliver(lambda: fit(job), job.recipe, path, outputs, plot=wanted.plot)
    product = delivery.product
    if export and export_needed:
        write_export(product, export)
    for fault in faults_of(product) if delivery.written else ():
        log.error("%s: %s", job.name, fault)  # also under -q
    return delivery.summary() | {
        "export": export and str(export),
        "input": job.name,
        "time": product.source.time and iso(product.source.time),
        "settings": product.provenance.settings,
        "held_years": product.held_years,
        "bands": rows_of(product.bands),
        "segments": rows_of({name: column for name, column in product.segments.items() if column.ndim == 1}),
    }


def _may_be_segmentation(path: Path) -> bool:
    """A damaged file may be one, and is then named among the failures."""
    try:
        return store.kind_of(scan(path)) == segmentation.KIND
    except BadInputError:
        return True


def _segmentations_in(named: Path) -> list[Path]:
    if not named.is_dir():
        return [named]
    images = sorted(path for path in named.glob("*") if IMAGE_NAME.fullmatch(path.name) and path.is_file())
    if not (found := list(filter(_may_be_segmentation, images))):
        raise BadInputError(f"{named}: there is no segmentation here; `solarseg segment` makes them")
    return found


def _name_in_folder(job: Job) -> str:
    time = Source.of(job.segmentation).time
    return f"dem_{format(time, STAMP) if time else Path(job.name).stem}.fits"


def _batch(plan: Plan, inputs: Sequence[Path], folder: Path, wanted: Wanted) -> dict[str, Any]:
    tally, paths, done = Tally(), [], []
    for named in inputs:
        try:
            paths += _segmentations_in(named)
        except BadInputError as error:
            tally.add(error)
    taken: dict[str, tuple[str, str]] = {}  # by output: its input, and the recipe
    if paths:
        _ = plan.table  # its failure is that of the run, not of each product
        make_folder(folder)
    with progress(len(paths), "product") as advance:
        for path in paths:
            try:
                job = plan.job(path)
                if (name := _name_in_folder(job)) not in taken:
                    taken[name] = job.name, job.recipe
                    done.append(_deliver(job, folder / name, wanted))
                elif taken[name][1] != job.recipe:
                    raise BadInputError(f"{path}: {taken[name][0]} has the same time, and takes the name {name}")
            except (BadInputError, CannotWriteError) as error:
                tally.add(error)
            advance(1)
    return {"output": str(folder), "products": done} | tally.summary()


def run_dem(inputs: Sequence[Path], output: str, options: Mapping[str, Any], wanted: Wanted) -> dict[str, Any]:
    plan = Plan.of(options)
    if not names_folder(output):
        if len(inputs) > 1 or inputs[0].is_dir():
            raise UsageError(f"{output}: several products need a folder for -o, which gets a DEM product for each")
        return _deliver(plan.job(inputs[0]), Path(output), wanted) | {"status": 0}
    if isinstance(wanted.export, Path):
        raise UsageError(f"--export {wanted.export}: with a folder for -o, --export takes no name")
    return _batch(plan, inputs, Path(output), wanted)
