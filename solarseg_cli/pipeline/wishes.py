"""From a request to the sets that are wanted from the archive."""

import logging
from datetime import datetime, timedelta

from solarseg_cli.archive.access import Archive, Found, Wish
from solarseg_cli.archive.sources import FIRST_IMAGES
from solarseg_cli.errors import TryLaterError, UsageError
from solarseg_cli.pipeline.moments import Request
from solarseg_cli.times import in_words, iso, now

log = logging.getLogger(__name__)

MAX_SETS = 1_000_000  # in one range: 114 years at one an hour, or 138 days at AIA's own cadence


def newest_slot(archive: Archive) -> datetime:
    return archive.newest(archive.allowed(latest=True)[0])


def require_fresh(newest: datetime, max_age: timedelta | None) -> None:
    if max_age and (age := now() - newest) > max_age:
        raise TryLaterError(
            f"the newest usable data, of {iso(newest)}, is {in_words(age)} old; --max-age is {in_words(max_age)}"
        )


def one_wish(request: Request, archive: Archive) -> Wish:
    options = archive.options
    if request.start:
        return Wish(request.start, options.within, options.within)
    require_fresh(newest := newest_slot(archive), options.max_age)
    return Wish(newest, options.catch_up, timedelta(0), latest=True)


def _spaced(archive: Archive, start: datetime, end: datetime, every: timedelta, *, latest: bool) -> list[Wish]:
    """Their reaches do not overlap, so that no slot is taken twice."""
    source = archive.allowed(latest=latest)[0]
    if every < source.cadence:
        raise UsageError(f"--every {in_words(every)}: the {source.title} archive has a set each {source.cadence}")
    if (count := (end - start) // every + 1) > MAX_SETS:
        raise UsageError(f"{iso(start)} to {iso(end)}: that is {count:,} sets; one run takes up to {MAX_SETS:,}")
    before = min(archive.options.within, every / 2)
    after = min(archive.options.within, every / 2 - timedelta.resolution)
    return [Wish(start + step * every, before, after, latest) for step in range(count)]


def wishes_of(request: Request, archive: Archive) -> list[Wish]:
    if not (request.is_range and request.start and archive.options.every):
        return [one_wish(request, archive)]
    end = request.end or max(newest_slot(archive), request.start)
    return _spaced(archive, request.start, end, archive.options.every, latest=False)


def catch_up_wishes(archive: Archive, newest: datetime, window: timedelta) -> list[Wish]:
    """Every slot of the window that ends at ``newest`` or, with --every, those on its beat."""
    start, every = newest - window, archive.options.every
    if every:
        last = newest - (newest - FIRST_IMAGES) % every
        return _spaced(archive, last - max((last - start) // every, 0) * every, last, every, latest=True)
    slots = archive.slots(archive.allowed(latest=True)[0], start, newest)
    return [Wish(slot, timedelta(0), timedelta(0), latest=True) for slot in slots]


def announce(found: Found, archive: Archive) -> None:
    for cause in found.passed_over:
        log.info("passed over %s", cause)
    log.info("using the %s set of %s (--source %s)", archive.sources[found.source].title, iso(found.slot), found.source)
