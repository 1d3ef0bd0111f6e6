"""Digests of files and of settings."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from solarseg_cli.errors import BadInputError


def file_digest(path: Path) -> str:
    """SHA-256, as ``sha256sum`` prints it. A file that has not changed is read once."""
    try:
        status = path.stat()
        return _read_digest(path, status.st_ino, status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read it ({error.strerror})") from None


@lru_cache(maxsize=256)
def _read_digest(path: Path, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
