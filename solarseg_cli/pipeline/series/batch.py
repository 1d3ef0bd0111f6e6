"""Which sets are finished already, and running the others."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from solarseg_cli.archive.access import Wish
from solarseg_cli.errors import SolarsegError
from solarseg_cli.pipeline.series.executors import Runner
from solarseg_cli.pipeline.series.folder import primary_cards
from solarseg_cli.pipeline.series.work import Outcome, Series, Task, process

if TYPE_CHECKING:
    from solarseg_cli.pipeline.series.index import Index

PRUNE_EVERY = 50  # sets


def _finished(series: Series, task: Task, times: Sequence[datetime], index: "Index | None") -> Path | None:
    """The product that serves a task, where that can be told with no request and no input's header."""
    if not isinstance(task, Wish):
        return series.product_of(task) if index and index.is_finished(series, task) else None
    start, end = task.span if task.latest else (task.time, task.time)
    near = times[bisect_left(times, start) : bisect_right(times, end)]
    return next((series.folder.product(slot) for slot in near if series.is_finished(slot)), None)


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


def outcomes(
    series: Series, tasks: Sequence[Task], run: Runner, index: "Index | None"
) -> Iterator[tuple[Task, Outcome | SolarsegError]]:
    times, pending = series.folder.times(), []
    for task in tasks:
        if product := _finished(series, task, times, index):
            if not (isinstance(task, Wish) and task.latest):  # a cron job's products are pruned by their age
                for path in (product, product.with_suffix(".png"))[: 1 + series.plot]:
                    with suppress(OSError):
                        os.utime(path)  # for Make
            yield task, Outcome(product, written=False)
        else:
            pending.append(task)
    results = _refitted(series, pending, run) if series.given.get("refit") else run(partial(process, series), pending)
    for count, (task, outcome) in enumerate(zip(pending, results, strict=True), 1):
        yield task, outcome
        if isinstance(task, Wish) and count % PRUNE_EVERY == 0:
            series.archive.prune(spare=task.time.__lt__)
