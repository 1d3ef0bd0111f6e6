"""What a series of local files has settled, so that a later run reads no header twice.

It is only a cache, and goes by each file's version on disk. Its lines are JSON: one of files, and then one for each
product, added as the run goes, so that it serves after a kill too.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from solarseg_cli import __version__
from solarseg_cli.aia.finding import Holdings, Listing, Sighting
from solarseg_cli.atomic import write_bytes, writing
from solarseg_cli.digests import digest, file_version
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.series.work import Series
from solarseg_cli.pipeline.settings import split_mask_file


def _version(path: Path) -> str:
    with suppress(BadInputError):
        return str(file_version(path))
    return ""


def _line(entry: Any) -> bytes:
    return json.dumps(entry).encode() + b"\n"


class Index:
    def __init__(self, path: Path) -> None:
        self.known: dict[Path, list[Sighting]] = {}  # the files that have not changed
        self._path, self._started = path, False
        self._versions: dict[Path, str] = {}
        self._seals: dict[str, str] = {}
        with suppress(OSError, ValueError, TypeError), path.open("rb") as file:  # the last line may be torn
            for name, version, images in json.loads(file.readline()):
                if _version(source := Path(name)) == version:
                    self.known[source] = [
                        Sighting(source, hdu, band, time and datetime.fromisoformat(time)) for hdu, band, time in images
                    ]
                    self._versions[source] = version
            for line in file:
                self._seals.update([json.loads(line)])

    def list_files(self, holdings: Holdings) -> None:
        """All those of this run. The others are forgotten."""
        sightings = dict.fromkeys([*holdings.frames, *holdings.cubes])
        self.known = {path: list(own) for path, own in groupby(sightings, lambda one: one.path)}
        self._versions = {path: self._versions.get(path) or str(holdings.versions[path]) for path in self.known}

    def _seal(self, series: Series, listing: Listing, product: Path) -> str:
        """It changes with all that could change the product, and with the product itself."""
        masks = [split_mask_file(mask)[0] for mask in series.given.get("mask", ()) if Path(mask).is_absolute()]
        others: Sequence[Any] = [product, series.plot and product.with_suffix(".png"), *masks]
        files = [_version(Path(path)) for path in (*others, series.given.get("degradation_table")) if path]
        return digest(__version__, series.identity, files, [self._versions[one.path] for one in listing.sightings])

    def is_finished(self, series: Series, listing: Listing) -> bool:
        product = series.product_of(listing)
        return self._seals.get(product.name) == self._seal(series, listing, product)

    def note(self, series: Series, listing: Listing, product: Path) -> None:
        if not self._started:
            self._start()
        with writing(self._path), self._path.open("ab") as file:
            file.write(_line([product.name, self._seal(series, listing, product)]))

    def _start(self) -> None:
        """Afresh in each run, so that it does not grow."""
        files = [
            [str(path), self._versions[path], [[one.hdu, one.band, one.time and one.time.isoformat()] for one in own]]
            for path, own in self.known.items()
        ]
        write_bytes(self._path, _line(files))
        self._started = True
