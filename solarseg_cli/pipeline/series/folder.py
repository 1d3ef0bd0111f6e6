"""The output folder of a series: its names, its lock, and its record of skipped slots."""

import csv
import io
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from solarseg_cli.atomic import PARTIAL_PREFIX, make_folder, write_bytes
from solarseg_cli.errors import CannotWriteError
from solarseg_cli.locks import locked
from solarseg_cli.pipeline.models import MODEL_FILE
from solarseg_cli.times import STAMP, iso, parse_time

PREFIXES = {"segment": "seg_", "smooth": "cube_"}
SKIPPED_FILE = "skipped.csv"
SKIPPED_HEADING = ["time", "cause"]
TEXT_CARD = re.compile(rb"([A-Z]+) *= '([^']*)'")
BLOCK_BYTES = 2880


def primary_cards(path: Path) -> dict[str, str]:
    """The text cards of one of our products. astropy would take ten times as long to load as an idle run may."""
    try:
        with path.open("rb") as file:
            block = b"" if os.fstat(file.fileno()).st_size % BLOCK_BYTES else file.read(BLOCK_BYTES)
    except OSError:
        return {}
    return {key.decode(): value.decode("latin-1").strip() for key, value in TEXT_CARD.findall(block)}


@dataclass(frozen=True)
class ProductFolder:
    path: Path
    command: str

    @property
    def model_file(self) -> Path:
        return self.path / MODEL_FILE

    def product(self, name: datetime | str) -> Path:
        return self.path / f"{PREFIXES[self.command]}{name if isinstance(name, str) else format(name, STAMP)}.fits"

    def times(self) -> list[datetime]:
        """Of the products that are here, in order."""
        name = re.compile(rf"{PREFIXES[self.command]}(\d{{8}}_\d{{6}})\.fits")
        return sorted(parse_time(parts[1]) for parts in map(name.fullmatch, os.listdir(self.path)) if parts)

    @contextmanager
    def held(self) -> Iterator[None]:
        """For this run alone."""
        make_folder(self.path)
        with locked(self.path / ".solarseg.lock", busy=f"{self.path}: another run is at work in this folder"):
            try:
                yield
            finally:
                self._sweep()

    def _sweep(self) -> None:
        """Remove what killed runs and workers left."""
        ours = tuple(PARTIAL_PREFIX + name for name in (*PREFIXES.values(), "model-", "skipped-"))
        with suppress(OSError):
            for name in os.listdir(self.path):
                if name.startswith(ours):
                    (self.path / name).unlink()

    def record_skipped(self, skipped: Mapping[datetime, str], done: Collection[datetime]) -> datetime | None:
        """A slot leaves the record when its files arrive after all. Returns the earliest time on record, if any."""
        path = self.path / SKIPPED_FILE
        if not skipped and not path.exists():
            return None
        heading, *rows = csv.reader(path.read_text("utf-8-sig", "replace").splitlines()) if path.exists() else [[]]
        if heading not in (SKIPPED_HEADING, []):
            raise CannotWriteError(f"{path}: this is not solarseg's record of skipped slots; move it away")
        before, gone = {row[0]: row[-1] for row in rows if row}, set(map(iso, done))
        causes = before | {iso(time): cause.removeprefix(f"{iso(time)}: ") for time, cause in skipped.items()}
        if (after := {time: cause for time, cause in causes.items() if time not in gone}) != before:
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows([SKIPPED_HEADING, *sorted(after.items())])
            write_bytes(path, text.getvalue().encode())
        with suppress(ValueError):  # empty, or respelt by a spreadsheet
            return parse_time(min(after))
        return None
