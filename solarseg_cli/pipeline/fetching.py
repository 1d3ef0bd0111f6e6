"""The ``fetch`` command."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import date, datetime
from functools import partial
from typing import Any

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.archive.access import Archive, Found, Wish
from solarseg_cli.errors import SolarsegError, UsageError
from solarseg_cli.pipeline.archiving import split_options
from solarseg_cli.pipeline.moments import read_request
from solarseg_cli.pipeline.series.executors import local_runner
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.settings import checked
from solarseg_cli.pipeline.wishes import announce, wishes_of
from solarseg_cli.progress import progress
from solarseg_cli.times import iso


def _fetch_one(archive: Archive, given: Mapping[str, Any], dry_run: bool, wish: Wish) -> Found | SolarsegError:
    bands = given.get("bands", BANDS)
    try:
        return (
            archive.first_choice(wish, bands)
            if dry_run
            else archive.nearest(wish, bands, given.get("ignore_quality", ()))
        )
    except SolarsegError as error:
        return error


def fetch_sets(
    times: Sequence[str], archive: Archive, settings: Mapping[str, Any], tally: Tally, *, dry_run: bool = False
) -> Iterator[Found]:
    """A single time that fails raises its error. In a range, failures go to the tally."""
    request, given = read_request(times, archive.options.every), checked(settings)
    wishes, slots = wishes_of(request, archive), set[datetime]()
    bar = progress(len(wishes), "set") if request.is_range else progress(None, "B")
    with ExitStack() as stack:
        if not dry_run:
            stack.callback(archive.prune, slots.__contains__)  # also on a full disk
        run, advance = stack.enter_context(local_runner()), stack.enter_context(bar)
        archive.client.on_bytes = archive.client.on_bytes if request.is_range else advance
        for wish, found in zip(wishes, run(partial(_fetch_one, archive, given, dry_run), wishes), strict=True):
            advance(request.is_range)
            if isinstance(found, Found):
                if not request.is_range and not dry_run:
                    announce(found, archive)
                slots.add(found.slot)
                tally.successes += 1
                yield found
            elif request.is_range:
                tally.add(found, wish.time)
            else:
                raise found
    tally.require_some()


def fetch(time: str | date, end: str | date | None = None, **options: Any) -> list[Found]:
    """Download the set of a time, or the sets of a range, with the options of ``solarseg fetch``.

    Each result has the ``source``, the ``slot`` and the ``paths`` of one set. Gaps in the archive are left out.
    """
    archive_options, settings = split_options(options)
    tally = Tally()
    found = list(fetch_sets([str(one) for one in (time, end) if one], Archive(archive_options), settings, tally))
    if tally.first_error:
        raise tally.first_error
    return found


def _describe(found: Found) -> dict[str, Any]:
    place = {"folder": str(found.paths[0].parent), "files": list(map(str, found.paths))}
    return {"time": iso(found.slot), "source": found.source, "downloads": found.downloads} | place


def run_fetch(times: Sequence[str], options: Mapping[str, Any], *, dry_run: bool, tables: bool) -> dict[str, Any]:
    archive_options, settings = split_options(options)
    if not times and not tables and archive_options.keep is None:
        raise UsageError("give a time, such as 2015-02-26T20:57 or latest, or --tables")
    archive, tally = Archive(archive_options), Tally()
    found = list(fetch_sets(times, archive, settings, tally, dry_run=dry_run)) if times else []
    if not times and not dry_run:
        archive.prune()
    return {
        "dry_run": dry_run,
        "tables": [str(archive.degradation_table())] if tables and not dry_run else [],
        "sets": list(map(_describe, found)),
        "bytes": sum(one.downloads * archive.sources[one.source].usual_bytes for one in found) if dry_run else None,
    } | tally.summary()
