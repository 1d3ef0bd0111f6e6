"""Getting all bands of one slot into the data folder."""

import hashlib
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from solarseg_cli.aia.instrument import quality_faults
from solarseg_cli.archive import store
from solarseg_cli.archive.client import Client
from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError
from solarseg_cli.archive.store import Item
from solarseg_cli.atomic import replacing
from solarseg_cli.digests import file_digest
from solarseg_cli.errors import BadInputError, UnusableFrameError

log = logging.getLogger(__name__)


def _cause(error: Exception, path: Path) -> str:
    return str(error).removeprefix(f"{path}: ")


@dataclass(frozen=True)
class Downloader:
    client: Client
    shelf: str
    ignored_bits: tuple[int, ...]

    def stored(self, items: Sequence[Item]) -> bool:
        """Whether all are here and sound. Uses no network, and raises UnusableFrameError for a known dark."""
        for item in items:
            receipt = item.receipt()
            if "unusable" in receipt and tuple(receipt["ignored_bits"]) == self.ignored_bits:
                raise UnusableFrameError(f"band {item.band}: {receipt['unusable']}")
        return all(item.path.exists() for item in items) and all(map(self._sound, items))

    def complete(self, items: Sequence[Item]) -> int:
        """Fetch what is missing or damaged, and count it. Raises AbsentError or UnusableFrameError if a band is."""
        first = items[0]
        with store.lock(first.root, first.source, first.slot):
            absent = [item for item in items if not item.path.exists()]
            for item in absent:
                self._require_listed(item)
            for item in absent[:1]:  # one request settles a slot that is absent or dark
                self._download(item)
            wanted = [item for item in items if not (item.path.exists() and self._sound(item))]
            with ThreadPoolExecutor(first.source.connections) as pool:
                list(pool.map(self._download, wanted))
        return len(absent[:1]) + len(wanted)

    def _sound(self, item: Item) -> bool:
        receipt = item.receipt()
        try:
            if "sha256" in receipt and file_digest(item.path) != receipt["sha256"]:
                return False
            if "sha256" not in receipt or not set(receipt["ignored_bits"]) <= set(self.ignored_bits):
                from solarseg_cli.archive.verification import verify

                verify(item.path, item.band, self.ignored_bits)
        except UnusableFrameError as error:
            raise UnusableFrameError(f"band {item.band}: {_cause(error, item.path)}") from None
        except BadInputError:
            return False
        if self.shelf == store.ASKED:
            item.keep_as_asked()
        return True

    def _require_listed(self, item: Item) -> None:
        """Where the archive says beforehand that a file is absent or dark, nothing need be downloaded."""
        try:
            quality = item.source.remote(item.slot, item.band).cards.get("QUALITY")
        except AbsentError:
            raise AbsentError(f"band {item.band} is absent") from None
        if isinstance(quality, int) and (faults := quality_faults(quality, self.ignored_bits)):
            raise self._unusable(item, f"QUALITY says: {', '.join(faults)}")

    def _unusable(self, item: Item, cause: str) -> UnusableFrameError:
        item.write_receipt(self.shelf, unusable=cause, ignored_bits=self.ignored_bits)
        return UnusableFrameError(f"band {item.band}: {cause}")

    def _download(self, item: Item) -> None:
        doubted: set[bytes] = set()

        def accept(body: bytes) -> None:
            from solarseg_cli.archive import verification

            item.reserve(self.shelf)
            with replacing(item.path, sole_writer=True) as partial:
                partial.write_bytes(body)
                try:
                    # A header that fails CHECKSUM in the same way twice was edited at the archive, not on the way.
                    if verification.header_in_doubt(partial) and (mark := hashlib.sha256(body).digest()) not in doubted:
                        doubted.add(mark)
                        raise DamagedDownloadError("its header does not match CHECKSUM")
                    if remote.cards:
                        verification.add_cards(partial, remote.cards)
                    verification.verify(partial, item.band, self.ignored_bits)
                except UnusableFrameError as error:
                    raise self._unusable(item, _cause(error, partial)) from None
                except BadInputError as error:
                    raise DamagedDownloadError(_cause(error, partial)) from None
                digest = hashlib.sha256(partial.read_bytes()).hexdigest()
                item.write_receipt(self.shelf, sha256=digest, ignored_bits=self.ignored_bits)

        if item.path.exists():
            log.warning("%s is damaged; fetching it again", item.path)
        try:
            remote = item.source.remote(item.slot, item.band)
            self.client.get(remote.url, accept)
        except AbsentError:
            raise AbsentError(f"band {item.band} is absent") from None
