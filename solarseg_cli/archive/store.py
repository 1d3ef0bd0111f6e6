"""The data folder. Each download has a receipt, and only files with one are ever removed."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from solarseg_cli.archive.sources import Source
from solarseg_cli.atomic import PARTIAL_PREFIX, make_folder, sole_partial, write_bytes, writing
from solarseg_cli.digests import file_digest
from solarseg_cli.errors import BadInputError
from solarseg_cli.locks import locked
from solarseg_cli.times import STAMP, parse_time

LATEST, ASKED = "latest", "asked"  # shelves of receipts: fetched by `latest` alone, or asked for by its time
LATEST_KEPT = timedelta(days=2)
LOCKS = 16  # slots share these, so that the folder does not fill with lock files


@dataclass(frozen=True)
class Item:
    """One band of one slot."""

    root: Path
    source: Source
    slot: datetime
    band: int

    @property
    def path(self) -> Path:
        return self.root / self.source.name / f"{self.slot:%Y/%m/%d}" / self.source.file_name(self.slot, self.band)

    def _receipt_path(self, shelf: str) -> Path:
        return self.root / "receipts" / shelf / f"{self.source.name}-{self.slot:{STAMP}}-{self.band}"

    def receipt(self) -> dict[str, Any]:
        return _read_receipt(self._receipt_path(ASKED)) or _read_receipt(self._receipt_path(LATEST))

    def reserve(self, shelf: str) -> None:
        """An empty receipt, so that what a killed download leaves is pruned too."""
        if not self.receipt():
            make_folder((path := self._receipt_path(shelf)).parent)
            with writing(path):
                path.touch()
        make_folder(self.path.parent)

    def write_receipt(self, shelf: str, **content: Any) -> None:
        path = self._receipt_path(ASKED if self._receipt_path(ASKED).exists() else shelf)
        make_folder(path.parent)
        write_bytes(path, json.dumps(content).encode(), sole_writer=True)
        if shelf == ASKED:
            self._receipt_path(LATEST).unlink(missing_ok=True)

    def keep_as_asked(self) -> None:
        if self._receipt_path(LATEST).exists():
            with suppress(OSError):  # the folder may be another user's
                self._receipt_path(ASKED).parent.mkdir(exist_ok=True)
                self._receipt_path(LATEST).replace(self._receipt_path(ASKED))


def _read_receipt(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def lock(root: Path, source: Source, slot: datetime | None = None) -> AbstractContextManager[None]:
    """To download a slot. Where the archive takes one connection, all slots share a lock."""
    number = (slot - datetime.min) // source.cadence % LOCKS if slot and source.connections > 1 else 0
    make_folder(root / "locks")
    return locked(root / "locks" / f"{source.name}-{number}")


def stored_slots(root: Path, source: Source, start: datetime, end: datetime) -> list[datetime]:
    """The slots between two times that have any file here."""
    slots = set()
    for day in range((end.date() - start.date()).days + 1):
        for path in (root / source.name / f"{start + timedelta(days=day):%Y/%m/%d}").glob("AIA*_*_*.fits"):
            with suppress(ValueError):
                slots.add(parse_time(path.name[3:].rpartition("_")[0]))
    return [slot for slot in slots if start <= slot <= end]


def prune(root: Path, sources: dict[str, Source], keep: timedelta | None, spare: Callable[[datetime], bool]) -> None:
    """Remove downloads older than ``keep``; with none, only what ``latest`` fetched, after two days.

    Of ``latest``, no more than that span of slots stays either, however fast they came after an outage.
    """
    shelves = {LATEST: LATEST_KEPT} if keep is None else {LATEST: keep, ASKED: keep}
    for shelf, age in shelves.items():
        receipts, cutoff = list(_shelved(root, shelf, sources)), time.time() - age.total_seconds()
        newest = {item.source: item.slot for item, _ in sorted(receipts, key=lambda pair: pair[0].slot)}
        for item, receipt in receipts:
            with suppress(OSError, BadInputError):  # another run was first
                outrun = shelf == LATEST and newest[item.source] - item.slot > age and item.path.exists()
                if (outrun or receipt.stat().st_mtime < cutoff) and not spare(item.slot):
                    _remove(item.path, Path(receipt))


def _shelved(root: Path, shelf: str, sources: dict[str, Source]) -> Iterator[tuple[Item, os.DirEntry[str]]]:
    with suppress(OSError), os.scandir(root / "receipts" / shelf) as entries:
        for entry in entries:
            with suppress(ValueError, KeyError):  # not a receipt
                name, stamp, band = entry.name.removeprefix(PARTIAL_PREFIX).split("-")
                yield Item(root, sources[name], datetime.fromisoformat(stamp), int(band)), entry


def _remove(path: Path, receipt: Path) -> None:
    if path.exists() and file_digest(path) == _read_receipt(receipt).get("sha256"):  # else a user put it there
        path.unlink()
    sole_partial(path).unlink(missing_ok=True)
    receipt.unlink()
    for folder in path.parents[:3]:  # day, month and year, as far as they are empty
        folder.rmdir()
