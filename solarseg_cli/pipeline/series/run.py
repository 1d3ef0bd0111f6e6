"""``segment`` and ``smooth`` into a folder."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from solarseg_cli.archive.access import Archive, Wish
from solarseg_cli.atomic import write_bytes
from solarseg_cli.errors import NoDataError, SolarsegError, TryLaterError
from solarseg_cli.pipeline import wishes
from solarseg_cli.pipeline.archiving import split_options
from solarseg_cli.pipeline.moments import names_times, read_request
from solarseg_cli.pipeline.series import agreement
from solarseg_cli.pipeline.series.executors import Runner, runner
from solarseg_cli.pipeline.series.folder import ProductFolder, primary_cards
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.series.work import Outcome, Series, Task, process
from solarseg_cli.pipeline.settings import checked, file_path
from solarseg_cli.progress import progress
from solarseg_cli.times import iso

PRUNE_EVERY = 50  # sets
LONGEST_ROUTINE_GAP = timedelta(hours=2)  # SDO's eclipses last up to 72 minutes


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


def _check_age(series: Series, listed: datetime, first_skipped: datetime | None, tally: Tally) -> None:
    """An archive that lists new slots, but has had no good one for longer than an eclipse, is stale too."""
    options = series.archive.options
    max_age = options.max_age or series.archive.allowed(latest=True)[0].max_age
    good = max(series.folder.times(), default=first_skipped or listed)
    blind = not tally.failed and listed - good > LONGEST_ROUTINE_GAP + (options.every or timedelta(0))
    try:
        wishes.require_fresh(good if blind else listed, max_age)
    except TryLaterError as error:
        tally.add(error)


def _tasks(inputs: Sequence[str], series: Series, tally: Tally) -> tuple[Sequence[Task], datetime | None]:
    """With the archive's newest slot, if the input is ``latest``."""
    if not names_times(inputs):
        from solarseg_cli.pipeline.series.listing import local_sets

        return local_sets(inputs, series, tally), None
    request = read_request(inputs, series.archive.options.every)
    if request.start:
        return wishes.wishes_of(request, series.archive), None
    newest = wishes.newest_slot(series.archive)
    return wishes.catch_up_wishes(series.archive, newest), newest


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
    folder, tally, products, done = ProductFolder(Path(file_path(output)), command), Tally(), [], []
    asked = Series(
        folder, checked(settings), Archive(archive_options), plot, overwrite, [*map(Path.absolute, protected)]
    )
    tasks, newest = _tasks(inputs, _with_known_model(asked), tally)  # before the folder is made
    with runner(scheduler) as run, folder.held():
        try:
            with (
                _model_stored(_with_known_model(asked), tasks, run, tally) as series,
                progress(len(tasks), "set") as advance,
            ):
                for task, outcome in _outcomes(series, tasks, run):
                    advance(1)
                    if isinstance(outcome, Outcome):
                        tally.successes += 1
                        done.append(task.time)
                        products.append(_describe(task, outcome, output))
                    else:
                        tally.add(outcome, task.time)
        except NoDataError as error:  # nothing to fit a first model to
            if newest is None:
                raise
            tally.add(error, newest)
        first_skipped = folder.record_skipped(tally.skipped, [time for time in done if time])
        if names_times(inputs):
            asked.archive.prune()
        _check_age(asked, newest, first_skipped, tally) if newest else tally.require_some()
    return {"output": output, "products": sorted(products, key=lambda one: one["output"])} | tally.summary()
