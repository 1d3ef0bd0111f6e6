"""From the files and folders that a user names to the products in them, by their first header alone."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solarseg_cli.aia.finding import IMAGE_NAME
from solarseg_cli.digests import file_digest, reading
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.series.folder import primary_cards
from solarseg_cli.products import dem, segmentation, store
from solarseg_cli.products.series import Series

Fail = Callable[[BadInputError], None]
READERS = {segmentation.KIND: segmentation.read_segmentation, dem.KIND: dem.read_dem}
KINDS = tuple(READERS)
TIME_CARD = re.compile(rb"(?:DATE-OBS|SEGDATE )= '([-\d:T]{19})")  # of a segmentation, or of the one a DEM came from
TIME_REACH_BYTES = 30_000  # past the end of their second header


@dataclass(frozen=True)
class Source:
    """A segmentation or a DEM, in a file or in memory."""

    kind: str
    recipe: str
    held: Path | store.Product
    listed: bool = False  # found in a folder, so that it may be pruned before it is read

    def __str__(self) -> str:
        return str(self.held)

    @property
    def pruned(self) -> bool:
        return self.listed and isinstance(self.held, Path) and not os.path.lexists(self.held)

    def stated_time(self) -> str:
        """As ISO text to the second, or "" if it cannot be had at a glance."""
        if isinstance(self.held, Path):
            with suppress(OSError), self.held.open("rb") as file:
                return card[1].decode() if (card := TIME_CARD.search(file.read(TIME_REACH_BYTES))) else ""
        return ""

    def read(self) -> Any:
        return READERS[self.kind](self.held) if isinstance(self.held, Path) else self.held

    def record(self) -> tuple[str, str]:
        """Its row of INPUTS."""
        return (self.held.name, file_digest(self.held)) if isinstance(self.held, Path) else ("memory", self.recipe)


def _in_file(path: Path, *, listed: bool) -> Source:
    cards = primary_cards(path)
    if cards.get("CREATOR", "").startswith("solarseg") and cards.keys() >= {"PRODUCT", "RECIPE"}:
        return Source(cards["PRODUCT"], cards["RECIPE"], path, listed)
    hdus = scan(path)  # compressed, damaged or not ours
    return Source(store.kind_of(hdus), hdus[0].cards.text("RECIPE"), path, listed)


def _in_folder(folder: Path, taken_names: Collection[str]) -> Iterator[Source | BadInputError]:
    try:
        with reading(folder):
            names = sorted(filter(IMAGE_NAME.fullmatch, os.listdir(folder)))
    except BadInputError as error:
        yield error
        return
    for name in names:
        try:
            if (source := _in_file(folder / name, listed=True)).kind in KINDS:
                yield source
        except BadInputError as error:
            if name not in taken_names and (folder / name).is_file():
                yield error


def _named(given: Path | store.Product) -> Source | BadInputError:
    try:
        if isinstance(given, Path):
            source = _in_file(given, listed=False)
        else:
            source = Source(given.kind, given.provenance.recipe, given)
    except BadInputError as error:
        return error
    what = f"a solarseg {source.kind}" if source.kind else "not a solarseg product"
    refusal = BadInputError(f"{source}: this is {what}; track takes what segment and dem write")
    return source if source.kind in KINDS else refusal


def find_sources(inputs: Iterable[Path | store.Product], earlier: Series | None, fail: Fail) -> list[Source]:
    """In a folder, other files are passed over, and so is damage to one whose rows were taken earlier."""
    taken_names, sources = names_taken(earlier), []
    for given in inputs:
        is_folder = isinstance(given, Path) and os.path.isdir(given)
        for found in _in_folder(Path(str(given)), taken_names) if is_folder else [_named(given)]:
            if isinstance(found, Source):
                sources.append(found)
            else:
                fail(found)
    return sources


def names_taken(series: Series | None) -> set[str]:
    return {name for name, _ in series.provenance.inputs} if series else set()


def kind_in(path: Path) -> str:
    """The kind of product, or "" if there is none that can be made out."""
    try:
        return _in_file(path, listed=False).kind
    except BadInputError:
        return ""
