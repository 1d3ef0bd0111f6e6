"""Locks between processes. The system frees them when their holder dies, so a killed run blocks nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from solarseg_cli.atomic import writing
from solarseg_cli.errors import TryLaterError


@contextmanager
def locked(path: Path, *, busy: str | None = None) -> Iterator[None]:
    """Waits for the lock or, given the message for when it is ``busy``, does not."""
    lock = FileLock(path, blocking=busy is None)
    with writing(path):
        try:
            lock.acquire()
        except Timeout:
            raise TryLaterError(busy) from None
    try:
        yield
    finally:
        lock.release()
