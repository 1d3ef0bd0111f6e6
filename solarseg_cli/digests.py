"""Digests of files, settings and centres."""

import hashlib
import json
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from solarseg_cli.errors import BadInputError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Failures to read become messages."""
    try:
        yield
    except OSError as error:
        raise BadInputError(f"{path}: cannot read it ({error.strerror})") from None


def file_version(path: Path) -> tuple[int, ...]:
    """Changes whenever the file does."""
    with reading(path):
        status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns


def file_digest(path: Path) -> str:
    """SHA-256, as ``sha256sum`` prints it. A file that has not changed is read once."""
    return _read_digest(path, file_version(path))


@lru_cache(maxsize=256)
def _read_digest(path: Path, version: tuple[int, ...]) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def centres_digest(centres: Iterable[Iterable[float]]) -> str:
    """The same for all products whose labels mean the same."""
    return hashlib.sha256(b"".join(struct.pack(">f", value) for row in centres for value in row)).hexdigest()[:16]
