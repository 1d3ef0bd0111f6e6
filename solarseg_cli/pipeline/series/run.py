"""``segment`` and ``smooth`` into a folder."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solarseg_cli.archive.access import Archive, Wish
from solarseg_cli.errors import NoDataError, SolarsegError
from solarseg_cli.locks import BusyError
from solarseg_cli.pipeline import wishes
from solarseg_cli.pipeline.archiving import split_options
from solarseg_cli.pipeline.moments import names_times, read_request
from solarseg_cli.pipeline.parsing import file_path
from solarseg_cli.pipeline.series.batch import outcomes
from solarseg_cli.pipeline.series.executors import Runner, runner
from solarseg_cli.pipeline.series.folder import ProductFolder
from solarseg_cli.pipeline.series.latest import Latest
from solarseg_cli.pipeline.series.model import model_stored, with_known_model
from solarseg_cli.pipeline.series.skipped import Skipped, read_skipped, write_skipped
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.series.work import Outcome, Series, Task
from solarseg_cli.pipeline.settings import checked
from solarseg_cli.progress import progress
from solarseg_cli.times import iso

if TYPE_CHECKING:
    from solarseg_cli.pipeline.series.index import Index


@dataclass(frozen=True)
class Agenda:
    tasks: Sequence[Task]
    latest: Latest | None = None
    index: "Index | None" = None  # for local files


def _agenda(inputs: Sequence[str], series: Series, tally: Tally, *, bridges_outages: bool) -> Agenda:
    if not names_times(inputs):
        from solarseg_cli.pipeline.series.index import Index
        from solarseg_cli.pipeline.series.listing import local_sets

        return Agenda(local_sets(inputs, series, index := Index(series.folder.index_file), tally), index=index)
    request = read_request(inputs, series.archive.options.every)
    if request.start:
        return Agenda(wishes.wishes_of(request, series.archive))
    latest = Latest(series.folder, series.archive, wishes.newest_slot(series.archive), bridges_outages)
    return Agenda(latest.due(), latest)


def _done(asked: Series, agenda: Agenda, run: Runner, tally: Tally, skipped: Skipped) -> Iterator[tuple[Task, Outcome]]:
    """The tasks that have a product. The others go to the tally."""
    tasks, latest, index = agenda.tasks, agenda.latest, agenda.index
    try:
        with model_stored(with_known_model(asked), tasks, run, tally) as series, progress(len(tasks), "set") as advance:
            for task, outcome in outcomes(series, tasks, run, index):
                advance(1)
                if isinstance(outcome, SolarsegError):
                    error = latest.reported(outcome, task.time, skipped) if latest and task.time else outcome
                    tally.add(error, task.time)
                    continue
                tally.successes += 1
                if index and not isinstance(task, Wish):
                    index.note(series, task, outcome.path)
                yield task, outcome
    except NoDataError as nothing_to_fit:
        if latest is None:
            raise
        tally.add(nothing_to_fit, latest.newest)


def _run_held(asked: Series, agenda: Agenda, run: Runner, tally: Tally) -> list[tuple[Task, Outcome]]:
    """A slot leaves the record of skipped ones when its files arrive after all."""
    before, latest = read_skipped(asked.folder.skipped_file), agenda.latest
    done = list(_done(asked, agenda, run, tally, skipped := dict(before)))
    skipped |= {time: cause.removeprefix(f"{iso(time)}: ") for time, cause in tally.skipped.items()}
    for time in skipped.keys() & {task.time for task, _ in done}:
        del skipped[time]
    if (skipped := latest.still_relevant(skipped) if latest else skipped) != before:
        write_skipped(asked.folder.skipped_file, skipped)
    latest.check_age(skipped, tally) if latest else tally.require_some()
    return done


def _describe(task: Task, outcome: Outcome, output: str) -> dict[str, Any]:
    misfit = outcome.misfit if outcome.misfit is not None and math.isfinite(outcome.misfit) else None
    place = {"time": task.time and iso(task.time), "output": str(Path(output, outcome.path.name))}
    return place | {"written": outcome.written, "source": outcome.source, "misfit": misfit}


def run_series(
    command: str,
    inputs: Sequence[str],
    output: str,
    options: Mapping[str, Any],
    *,
    scheduler: str | None,
    plot: bool,
    overwrite: bool,
    protected: Sequence[Path],
) -> dict[str, Any]:
    archive_options, settings = split_options(options)
    folder, tally, done = ProductFolder(Path(file_path(output)), command), Tally(), []
    asked = Series(
        folder, checked(settings), Archive(archive_options), plot, overwrite, [*map(Path.absolute, protected)]
    )
    agenda = _agenda(inputs, with_known_model(asked), tally, bridges_outages=options.get("catch_up") is None)
    try:
        with runner(scheduler) as run, folder.held():
            try:
                done = _run_held(asked, agenda, run, tally)
            finally:  # most of all on a full disk
                if not agenda.index:
                    asked.archive.prune()
    except BusyError as error:
        if not (agenda.latest and agenda.latest.other_run_advances()):
            raise
        tally.add(error, level=logging.INFO)
    products = [_describe(task, outcome, output) for task, outcome in done]
    return {"output": output, "products": sorted(products, key=lambda one: one["output"])} | tally.summary()
