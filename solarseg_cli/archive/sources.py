"""The three archives: which slots each has, and where their files are."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from solarseg_cli.archive.client import Client
from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError
from solarseg_cli.errors import ArchiveError
from solarseg_cli.times import parse_time

FIRST_IMAGES = datetime(2010, 5, 13)  # where the synoptic archive starts


@dataclass(frozen=True)
class Remote:
    """One band's file. ``cards`` are for its header, where the archive keeps them apart from the pixels."""

    url: str
    cards: Mapping[str, Any] = field(default_factory=dict)


def nearest_first(slots: list[datetime], time: datetime) -> list[datetime]:
    """In a tie the earlier comes first, as a slot's exposures follow its time."""
    return sorted(slots, key=lambda slot: (abs(slot - time), slot))


def read_json(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError):
        raise DamagedDownloadError("the reply is not the JSON that was expected") from None


class Source(ABC):
    name: str
    title: str
    cadence: timedelta
    connections: int  # at most, for one slot
    usual_bytes: int  # of one band's file
    max_age: timedelta  # our choice: well beyond the usual delay of its newest data

    @abstractmethod
    def slots(self, start: datetime, end: datetime) -> list[datetime]:
        """The slots that may have images, ends included."""

    @abstractmethod
    def remote(self, slot: datetime, band: int) -> Remote:
        """Raises AbsentError if it is known that there is no such file."""

    @abstractmethod
    def newest(self) -> datetime: ...

    def file_name(self, slot: datetime, band: int) -> str:
        return f"AIA{slot:%Y%m%d_%H%M%S}_{band:04d}.fits"


class Tree(Source):
    """A folder tree of 1024 x 1024 images on a fixed beat."""

    connections = 6
    usual_bytes = 1_030_000  # measured on the set of 2014-01-01

    def __init__(self, root: str, client: Client) -> None:
        self._root, self._client = root, client
        self._newest: datetime | None = None

    def slots(self, start: datetime, end: datetime) -> list[datetime]:
        first, last = -((FIRST_IMAGES - start) // self.cadence), (end - FIRST_IMAGES) // self.cadence
        return [FIRST_IMAGES + step * self.cadence for step in range(first, last + 1)]

    def remote(self, slot: datetime, band: int) -> Remote:
        return Remote(f"{self._root}/{slot:%Y/%m/%d/H%H00}/{self.file_name(slot, band)}")

    def newest(self) -> datetime:
        def last(body: bytes) -> datetime:
            try:
                return parse_time(str(read_json(body).get("last")))
            except ValueError:
                raise DamagedDownloadError("the reply does not name the newest slot") from None

        try:
            self._newest = self._newest or self._client.get(f"{self._root}/image_times.json", last)
        except AbsentError:
            raise ArchiveError(f"the {self.title} archive has no image_times.json; is --base-url right?") from None
        return self._newest


class Definitive(Tree):
    name, title = "synoptic", "definitive synoptic"
    cadence, max_age = timedelta(minutes=2), timedelta(days=60)

    def file_name(self, slot: datetime, band: int) -> str:
        return f"AIA{slot:%Y%m%d_%H%M}_{band:04d}.fits"


class NearRealTime(Tree):
    name, title = "nrt", "near-real-time"
    cadence, max_age = timedelta(minutes=3), timedelta(hours=6)
