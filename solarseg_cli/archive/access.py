"""Finding the nearest good set: in the data folder, or else in an archive."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from solarseg_cli.archive import store, tables
from solarseg_cli.archive.client import Client
from solarseg_cli.archive.downloads import Downloader
from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError
from solarseg_cli.archive.level1 import Level1
from solarseg_cli.archive.options import ArchiveOptions
from solarseg_cli.archive.sources import FIRST_IMAGES, Definitive, NearRealTime, Source, nearest_first
from solarseg_cli.errors import ArchiveError, NoDataError, TryLaterError, UnusableFrameError
from solarseg_cli.times import in_words, iso, now

SYNOPTIC_ROOT = "https://jsoc1.stanford.edu/data/aia/synoptic"
JSOC_ROOT = "http://jsoc.stanford.edu"
MOST_DAMAGED_SLOTS = 2  # for one wish; with more, it is the server that is at fault


@dataclass(frozen=True)
class Wish:
    """The good set nearest to ``time``, from ``before`` it to ``after`` it."""

    time: datetime
    before: timedelta
    after: timedelta
    latest: bool = False

    @property
    def span(self) -> tuple[datetime, datetime]:
        return self.time - self.before, self.time + self.after


@dataclass(frozen=True)
class Found:
    source: str
    slot: datetime
    paths: Sequence[Path] = ()  # none if the caller had no need of them
    downloads: int = 0
    passed_over: Sequence[str] = ()  # why nearer slots were not taken

    @property
    def marks(self) -> dict[str, str]:
        """Cards for a product's header."""
        return {"ARCHIVE": self.source, "SLOT": iso(self.slot)}


class Archive:
    """For one run: it remembers each archive's newest slot, and which servers are down."""

    def __init__(self, options: ArchiveOptions) -> None:
        self._run = os.urandom(8)
        self.options, self.client = options, Client(options.deadline.total_seconds())

    def __reduce__(self) -> tuple[Any, ...]:
        return _on_worker, (self.options, self._run)  # connections do not travel

    @cached_property
    def sources(self) -> dict[str, Source]:
        root, client = self.options.base_url or SYNOPTIC_ROOT, self.client
        jsoc = self.options.jsoc_url or self._mirror_host or JSOC_ROOT
        sources = Definitive(root, client), NearRealTime(f"{root}/nrt", client), Level1(jsoc, client)
        return {source.name: source for source in sources}

    @property
    def _mirror_host(self) -> str | None:
        """Someone who names a mirror does not expect the other requests to go to Stanford."""
        parts = urlsplit(self.options.base_url or "")
        return f"{parts.scheme}://{parts.netloc}" if parts.netloc and self.options.base_url != SYNOPTIC_ROOT else None

    def allowed(self, *, latest: bool) -> list[Source]:
        """In order of preference."""
        names = [self.options.source] if self.options.source else ["nrt"] if latest else ["synoptic", "nrt"]
        return [self.sources[name] for name in names]

    def degradation_table(self) -> Path:
        mirrors = [self.options.ssw_url] if self.options.ssw_url else tables.MIRRORS
        return tables.degradation_table(self.options.data_dir, mirrors, self.client)

    def prune(self, spare: Callable[[datetime], bool] = lambda slot: False) -> None:
        store.prune(self.options.data_dir, self.sources, self.options.keep, spare)

    def items(self, source: Source, slot: datetime, bands: Sequence[int]) -> list[store.Item]:
        return [store.Item(self.options.data_dir, source, slot, band) for band in sorted(bands)]

    def slots(self, source: Source, start: datetime, end: datetime) -> list[datetime]:
        with store.lock(self.options.data_dir, source) if source.connections == 1 else nullcontext():
            return source.slots(start, end)

    def newest(self, source: Source) -> datetime:
        with store.lock(self.options.data_dir, source) if source.connections == 1 else nullcontext():
            return source.newest()

    def preferred(self, wish: Wish) -> list[Source]:
        """Past the end of the definitive tree its last slot may still be in reach, but the other's is nearer."""
        sources = self.allowed(latest=wish.latest)
        try:
            beyond = len(sources) > 1 and wish.time > self.newest(sources[0]) + sources[0].cadence / 2
        except ArchiveError:
            beyond = False  # only the order is at stake
        return sources[::-1] if beyond else sources

    def _stored(self, wish: Wish, start: datetime, end: datetime, source: Source) -> list[datetime]:
        return nearest_first(store.stored_slots(self.options.data_dir, source, start, end), wish.time)

    def _candidates(self, wish: Wish) -> Iterator[tuple[Source, datetime]]:
        """Lazily, so that a stored first choice needs no network."""
        first = self.allowed(latest=wish.latest)[0]
        start, end = wish.span
        close = (
            max(start, wish.time - first.cadence / 2),
            min(end, wish.time + first.cadence / 2 - timedelta.resolution),
        )
        offered = [(first, slot) for slot in self._stored(wish, *close, first)]
        yield from offered
        for source in self.preferred(wish):
            slots = nearest_first(self.slots(source, start, end), wish.time)
            yield from ((source, slot) for slot in slots if (source, slot) not in offered)

    def nearest(
        self,
        wish: Wish,
        bands: Sequence[int],
        ignored_bits: tuple[int, ...] = (),
        needless: Callable[[datetime], bool] = lambda slot: False,
    ) -> Found:
        """All bands come from one slot of one source. A slot that is ``needless`` is taken without its files."""
        self._require_in_mission(wish)
        downloader = Downloader(self.client, store.LATEST if wish.latest else store.ASKED, ignored_bits)
        causes: list[str] = []
        damage: list[ArchiveError] = []
        try:
            for source, slot in self._candidates(wish):
                if needless(slot):
                    return Found(source.name, slot)
                items = self.items(source, slot, bands)
                try:
                    downloads = 0 if downloader.stored(items) else downloader.complete(items)
                    return Found(source.name, slot, [item.path for item in items], downloads, causes)
                except (AbsentError, UnusableFrameError, DamagedDownloadError) as error:
                    causes.append(f"{source.name} {iso(slot)}: {error}")
                    damage += [error] if isinstance(error, DamagedDownloadError) else []
                    if len(damage) == MOST_DAMAGED_SLOTS:
                        raise damage[0] from None
        except ArchiveError as error:
            return self._offline(wish, bands, downloader, [*damage, error][0])
        raise damage[0] if damage else self._nothing(wish, causes)

    def first_choice(self, wish: Wish, bands: Sequence[int]) -> Found:
        """What ``nearest`` would try first, with the downloads that it would need."""
        self._require_in_mission(wish)
        for source, slot in self._candidates(wish):
            paths = [item.path for item in self.items(source, slot, bands)]
            return Found(source.name, slot, paths, sum(not path.exists() for path in paths))
        raise self._nothing(wish, [])

    def _require_in_mission(self, wish: Wish) -> None:
        if wish.time < FIRST_IMAGES - wish.after:
            raise NoDataError(f"{iso(wish.time)}: the archives start on {FIRST_IMAGES:%Y-%m-%d}")
        if wish.time - wish.before > now() and not wish.latest:
            raise TryLaterError(f"{iso(wish.time)}: there is no data yet; it is now {iso(now())} UTC")

    def _offline(self, wish: Wish, bands: Sequence[int], downloader: Downloader, error: ArchiveError) -> Found:
        for source in self.allowed(latest=wish.latest):
            for slot in self._stored(wish, *wish.span, source):
                items = self.items(source, slot, bands)
                with suppress(UnusableFrameError):
                    if downloader.stored(items):
                        return Found(source.name, slot, [item.path for item in items], 0, [str(error)])
        raise error

    def _nothing(self, wish: Wish, causes: list[str]) -> NoDataError | TryLaterError:
        last = self.allowed(latest=wish.latest)[-1]
        newest = None
        with suppress(ArchiveError):
            newest = max(self.newest(source) for source in self.allowed(latest=wish.latest))
        if wish.time > (newest or now()):
            ends = f"; the {last.title} archive ends at {iso(newest)}" if newest else ""
            return TryLaterError(f"{iso(wish.time)}: there is no data yet{ends}")
        reach = f" within {in_words(max(wish.before, wish.after))}" if wish.before else ""
        return NoDataError(f"{iso(wish.time)}: no good set{reach} ({causes[0] if causes else 'no slot lies there'})")


@lru_cache(maxsize=4)
def _on_worker(options: ArchiveOptions, run: bytes) -> Archive:
    return Archive(options)
