"""Locks between processes. The system frees them when their holder dies, so a killed run blocks nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from solarseg_cli.atomic import writing
from solarseg_cli.errors import CannotWriteError, TryLaterError


class BusyError(TryLaterError):
    """Another run holds the lock."""


def lock_beside(path: Path) -> Path:
    """The same for all links to a file."""
    target = path.resolve()
    return target.with_name(f".{target.name}.lock")


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[None]:
    """Waits for the lock or, given the message for when it is ``busy``, does not."""
    lock = FileLock(path, blocking=busy is None)
    with writing(path):
        try:
            lock.acquire()
        except Timeout:
            raise BusyError(busy) from None
        except NotImplementedError:  # as older versions of filelock say it; newer ones fall back on a marker file
            raise CannotWriteError(f"{path}: this file system has no locks; Lustre needs -o flock") from None
    try:
        yield
    finally:
        lock.release()
