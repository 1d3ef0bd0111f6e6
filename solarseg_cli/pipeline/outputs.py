"""Whether an output is to be written, skipped or refused."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from solarseg_cli.atomic import require_writable
from solarseg_cli.errors import BadInputError, CannotWriteError

FIGURE_SUFFIXES = (".png", ".pdf", ".svg")
MOVIE_SUFFIXES = (".mp4", ".gif")
FIGURE_MARK = "solarseg recipe {}"  # in a figure's metadata
MARK_REACH_BYTES = 1 << 16  # every format has its metadata this near one end of the file


def _same_file(one: Path, other: Path) -> bool:
    return os.path.exists(one) and os.path.exists(other) and one.samefile(other)


def names_folder(output: str) -> bool:
    return (
        os.path.isdir(output) or output.endswith(("/", os.sep)) or not (Path(output).suffix or os.path.exists(output))
    )


def shows(figure: Path, recipe: str) -> bool:
    """Whether a figure or movie was drawn from that recipe."""
    with suppress(OSError):
        if figure.is_file():
            with figure.open("rb") as file:
                head = file.read(MARK_REACH_BYTES)
                file.seek(max(figure.stat().st_size - MARK_REACH_BYTES, 0))
                return FIGURE_MARK.format(recipe).encode() in head + file.read()
    return False


@dataclass(frozen=True)
class Outputs:
    """The rules for one run's outputs. An output that is up to date is touched, so that Make sees that too."""

    inputs: Iterable[Path]
    overwrite: bool

    def needs_product(self, path: Path, recipe: str) -> bool:
        from solarseg_cli.fitsfiles.hdus import scan
        from solarseg_cli.products import store

        store.require_fits_name(path)
        with suppress(BadInputError):
            if os.path.isfile(path) and (hdus := scan(path))[0].cards.text("RECIPE") == recipe:
                store.require_whole(hdus)
                return self._keep(path)
        return self.claim(path)

    def needs_figure(self, path: Path, recipe: str) -> bool:
        return self._keep(path) if shows(path, recipe) else self.claim(path)

    def needs_text(self, path: Path, text: bytes) -> bool:
        with suppress(OSError):
            if path.stat().st_size == len(text) and path.is_file() and path.read_bytes() == text:
                return self._keep(path)
        return self.claim(path)

    def _keep(self, path: Path) -> bool:
        with suppress(OSError):  # a read-only product is up to date all the same
            os.utime(path)
        return False

    def claim(self, path: Path) -> bool:
        if os.path.exists(path) and any(_same_file(path, source) for source in self.inputs):
            raise CannotWriteError(f"{path}: this is an input of the command, and is never overwritten")
        require_writable(path, overwrite=self.overwrite)
        return True
