"""The one route to disk: a file appears whole or not at all."""

import errno
import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from solarseg_cli.errors import CannotWriteError

PARTIAL_PREFIX = ".solarseg-partial-"
STEM_KEPT = 40  # characters, so that a partial file's name is never too long


class DiskFullError(CannotWriteError):
    """It ends a batch, since the other outputs would fail too."""


def require_writable(path: Path, *, overwrite: bool) -> None:
    """Refuse an output before the work is done, rather than after."""
    try:
        folder = path.resolve().parent
        if path.exists() and not path.is_file():
            raise CannotWriteError(f"{path}: this exists and is not a regular file")
        if path.exists() and not overwrite:
            raise CannotWriteError(
                f"{path}: this exists, and is not what this command would write; --overwrite replaces it"
            )
        if not folder.is_dir():
            raise CannotWriteError(f"{path}: there is no folder {path.parent}")
    except (OSError, RuntimeError) as error:  # the second is a loop of symbolic links
        raise CannotWriteError(f"{path}: cannot write it ({getattr(error, 'strerror', error)})") from None
    if not os.access(folder, os.W_OK):
        raise CannotWriteError(f"{path}: the folder is not writable")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Failures to write become messages."""
    try:
        yield
    except OSError as error:
        kind = DiskFullError if error.errno in (errno.ENOSPC, errno.EDQUOT) else CannotWriteError
        raise kind(f"{path}: cannot write it ({error.strerror or error})") from None


def make_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def sole_partial(path: Path) -> Path:
    return path.with_name(PARTIAL_PREFIX + path.name)


@contextmanager
def replacing(path: Path, *, sole_writer: bool = False) -> Iterator[Path]:
    """Yields a path beside ``path`` to write to; on success it is flushed to disk and takes that name.

    A ``sole_writer``, who holds a lock, always gets the same path, and so takes over what a killed run left.
    """
    target = path.resolve()  # write through a symbolic link, not over it
    unique = f"{PARTIAL_PREFIX}{target.stem[:STEM_KEPT]}-{os.urandom(6).hex()}"
    partial = sole_partial(target) if sole_writer else target.with_name(unique)
    try:
        with writing(path):
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_partials(path: Path, *, numbered: bool = False) -> None:
    """Those that killed runs left for ``path`` or, if ``numbered``, for names that go on from it. Hold its lock."""
    target = path.resolve()
    stem = glob.escape(target.stem[:STEM_KEPT]) + "*" * numbered
    with suppress(OSError):
        for partial in target.parent.glob(f"{PARTIAL_PREFIX}{stem}-{'[0-9a-f]' * 12}"):
            partial.unlink()


def write_bytes(path: Path, content: bytes, *, sole_writer: bool = False) -> None:
    with replacing(path, sole_writer=sole_writer) as partial:
        partial.write_bytes(content)
