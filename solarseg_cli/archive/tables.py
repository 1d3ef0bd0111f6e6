"""SolarSoft's table of AIA's lost sensitivity, fetched once."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from solarseg_cli.archive.client import Client
from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError
from solarseg_cli.archive.transport import without_password
from solarseg_cli.atomic import make_folder, write_bytes
from solarseg_cli.digests import file_digest
from solarseg_cli.errors import ArchiveError

NAME = "aia_V10_20201119_190000_response_table.txt"
SHA256 = "0a3f2db39d05c44185f6fdeec928089fb55d1ce1e0a805145050c6356cbc6e98"  # the digest that aiapy pins
MIRRORS = ("https://soho.nascom.nasa.gov/solarsoft", "https://hesperia.gsfc.nasa.gov/ssw")


def _pinned(body: bytes) -> bytes:
    if hashlib.sha256(body).hexdigest() != SHA256:
        raise DamagedDownloadError("this is not the table with the pinned SHA-256")
    return body


def degradation_table(data_folder: Path, mirrors: Sequence[str], client: Client) -> Path:
    path = data_folder / "tables" / NAME
    for stored in (path, data_folder / NAME):  # where we put it, and where a user might
        if stored.is_file() and file_digest(stored) == SHA256:
            return stored
    for mirror in mirrors:
        try:
            body = client.get(url := f"{mirror}/sdo/aia/response/{NAME}", _pinned)
        except AbsentError:
            cause = f"{without_password(url)}: not found"
        except ArchiveError as error:
            cause = str(error)
        else:
            make_folder(path.parent)
            write_bytes(path, body)
            return path
    raise ArchiveError(f"cannot fetch the degradation table ({cause}); put a copy in {path.parent}")
