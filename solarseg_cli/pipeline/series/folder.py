"""The output folder of a series: its names and its lock."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from solarseg_cli.atomic import make_folder, remove_partials
from solarseg_cli.locks import locked
from solarseg_cli.pipeline.models import MODEL_FILE
from solarseg_cli.times import STAMP, parse_time

PREFIXES = {"segment": "seg_", "smooth": "cube_"}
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

    @property
    def skipped_file(self) -> Path:
        return self.path / "skipped.csv"

    @property
    def index_file(self) -> Path:
        return self.path / ".solarseg.index"

    def product(self, name: datetime | str) -> Path:
        return self.path / f"{PREFIXES[self.command]}{name if isinstance(name, str) else format(name, STAMP)}.fits"

    def times(self) -> list[datetime]:
        """Of the products that are here, in order."""
        name = re.compile(rf"{PREFIXES[self.command]}(\d{{8}}_\d{{6}})\.fits")
        names = os.listdir(self.path) if os.path.isdir(self.path) else []
        return sorted(parse_time(parts[1]) for parts in map(name.fullmatch, names) if parts)

    @contextmanager
    def held(self) -> Iterator[None]:
        """For this run alone."""
        make_folder(self.path)
        with locked(self.path / ".solarseg.lock", busy=f"{self.path}: another run is at work in this folder"):
            try:
                yield
            finally:
                for name in (*PREFIXES.values(), self.model_file.name, self.skipped_file.name, self.index_file.name):
                    remove_partials(self.path / name, numbered=name in PREFIXES.values())  # of killed runs and workers
