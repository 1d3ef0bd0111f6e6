"""``segment`` and ``smooth`` into a folder."""

import logging
import math
import os
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from solarseg_cli.archive.access import Archive, Wish
from solarseg_cli.atomic import write_bytes
from solarseg_cli.errors import NoDataError, SolarsegError
from solarseg_cli.locks import BusyError
from solarseg_cli.pipeline import wishes
from solarseg_cli.pipeline.archiving import split_options
from solarseg_cli.pipeline.moments import names_times, read_request
from solarseg_cli.pipeline.series import agreement
from solarseg_cli.pipeline.series.executors import Runner, runner
from solarseg_cli.pipeline.series.folder import ProductFolder, primary_cards
from solarseg_cli.pipeline.series.latest import Latest, reported_once
from solarseg_cli.pipeline.series.skipped import Skipped, read_skipped, write_skipped
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.series.work import Outcome, Series, Task, process
from solarseg_cli.pipeline.settings import checked, file_path
from solarseg_cli.progress import progress
from solarseg_cli.times import iso

PRUNE_EVERY = 50  # sets


def _with_known_model(series: Series) -> Series:
    """The folder's model, or else that of --model. Either may bring the bands to look for."""
    if series.folder.command != "segment":
        return series
    model = agreement.standing_model(series.folder.model_file, series.given, overwrite=series.overwrite)
    if model is None and "model" in series.given:
        model = agreement.for_the_folder(agreement.taken_model(series.given))
    return replace(series, model=model, given=agreement.settings_with(model, series.given)) if model else series


@contextmanager
def _model_stored(series: Series, tasks: Sequence[Task], run: Runner, tally: Tally) -> Iterator[Series]:
    """It is on disk before the first product. A run that only fails leaves the folder as it was."""
    if series.folder.command != "segment":
        yield series
        return
    path, model = series.folder.model_file, series.model
    if model is None:
        from solarseg_cli.pipeline.series.fitting import fit_series

        model = agreement.for_the_folder(fit_series(series, tasks, run))
    before = path.read_bytes() if path.exists() else None
    if changed := before != model.as_json():
        write_bytes(path, model.as_json())
    yield replace(series, model=model, given=agreement.settings_with(model, series.given))
    if changed and tally.failed and not tally.successes:
        write_bytes(path, before) if before else path.unlink()


def _finished(series: Series, task: Task, times: Sequence[datetime]) -> datetime | None:
    """The slot whose product serves an archive task, where that can be told with no request."""
    if not isinstance(task, Wish):
        return None
    start, end = task.span if task.latest else (task.time, task.time)
    near = times[bisect_left(times, start) : bisect_left(times, end) + 1]
    return next((slot for slot in near if slot <= end and series.is_finished(slot)), None)


def _refitted(series: Series, tasks: Sequence[Task], run: Runner) -> Iterator[Outcome | SolarsegError]:
    """In turn, since each is matched to the product before it."""
    ours = [time for time in series.folder.times() if _same_series(series, time)]
    paths = [series.folder.product(time) for time in ours]
    for task in tasks:
        at = bisect_left(paths, series.folder.product(task.time or datetime.max))
        (outcome,) = run(partial(process, replace(series, previous=paths[at - 1] if at else None)), [task])
        if isinstance(outcome, Outcome) and outcome.written:
            paths.insert(bisect_left(paths, outcome.path), outcome.path)
        yield outcome


def _same_series(series: Series, time: datetime) -> bool:
    return primary_cards(series.folder.product(time)).get("SERIESID") == series.identity


def _outcomes(series: Series, tasks: Sequence[Task], run: Runner) -> Iterator[tuple[Task, Outcome | SolarsegError]]:
    times, pending = series.folder.times(), []
    for task in tasks:
        if slot := _finished(series, task, times):
            if isinstance(task, Wish) and not task.latest:
                with suppress(OSError):
                    os.utime(series.folder.product(slot))  # for Make
            yield task, Outcome(series.folder.product(slot), written=False)
        else:
            pending.append(task)
    results = _refitted(series, pending, run) if series.given.get("refit") else run(partial(process, series), pending)
    for count, (task, outcome) in enumerate(zip(pending, results, strict=True), 1):
        yield task, outcome
        if isinstance(task, Wish) and count % PRUNE_EVERY == 0:
            series.archive.prune(spare=task.time.__lt__)


def _describe(task: Task, outcome: Outcome, output: str) -> dict[str, Any]:
    misfit = outcome.misfit if outcome.misfit is not None and math.isfinite(outcome.misfit) else None
    place = {"time": task.time and iso(task.time), "output": str(Path(output, outcome.path.name))}
    return place | {"written": outcome.written, "source": outcome.source, "misfit": misfit}


def _tasks(inputs: Sequence[str], series: Series, tally: Tally, bridging: bool) -> tuple[Sequence[Task], Latest | None]:
    if not names_times(inputs):
        from solarseg_cli.pipeline.series.listing import local_sets

        return local_sets(inputs, series, tally), None
    request = read_request(inputs, series.archive.options.every)
    if request.start:
        return wishes.wishes_of(request, series.archive), None
    latest = Latest(series.folder, series.archive, wishes.newest_slot(series.archive), bridging)
    return latest.due(), latest


def _done(
    asked: Series, tasks: Sequence[Task], latest: Latest | None, run: Runner, tally: Tally, skipped: Skipped
) -> Iterator[tuple[Task, Outcome]]:
    """The tasks that have a product. The others go to the tally."""
    try:
        with (
            _model_stored(_with_known_model(asked), tasks, run, tally) as series,
            progress(len(tasks), "set") as advance,
        ):
            for task, outcome in _outcomes(series, tasks, run):
                advance(1)
                if isinstance(outcome, Outcome):
                    tally.successes += 1
                    yield task, outcome
                else:
                    tally.add(
                        reported_once(outcome, task.time, skipped) if latest and task.time else outcome, task.time
                    )
    except NoDataError as error:  # nothing to fit a first model to
        if latest is None:
            raise
        tally.add(error, latest.newest)


def _run_held(
    asked: Series, tasks: Sequence[Task], latest: Latest | None, run: Runner, tally: Tally
) -> list[tuple[Task, Outcome]]:
    """A slot leaves the record of skipped ones when its files arrive after all."""
    before = read_skipped(asked.folder.skipped_file)
    done = list(_done(asked, tasks, latest, run, tally, skipped := dict(before)))
    skipped |= {time: cause.removeprefix(f"{iso(time)}: ") for time, cause in tally.skipped.items()}
    for time in skipped.keys() & {task.time for task, _ in done}:
        del skipped[time]
    if (skipped := latest.still_relevant(skipped) if latest else skipped) != before:
        write_skipped(asked.folder.skipped_file, skipped)
    latest.check_age(skipped, tally) if latest else tally.require_some()
    return done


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
    tasks, latest = _tasks(inputs, _with_known_model(asked), tally, options.get("catch_up") is None)
    try:
        with runner(scheduler) as run, folder.held():
            try:
                done = _run_held(asked, tasks, latest, run, tally)
            finally:  # most of all on a full disk
                if names_times(inputs):
                    asked.archive.prune()
    except BusyError as error:
        if not (latest and latest.other_run_advances()):
            raise
        tally.add(error, level=logging.INFO)
    products = [_describe(task, outcome, output) for task, outcome in done]
    return {"output": output, "products": sorted(products, key=lambda one: one["output"])} | tally.summary()
