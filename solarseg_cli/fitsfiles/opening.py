"""A file's bytes, gunzipped if need be."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from solarseg_cli.digests import reading
from solarseg_cli.errors import BadInputError


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """Failures to read it become messages."""
    with reading(path), path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        except EOFError:
            raise BadInputError(f"{path}: the gzip stream is cut off; download the file again") from None
        except (zlib.error, gzip.BadGzipFile) as error:
            raise BadInputError(f"{path}: the gzip stream is damaged ({error})") from None
