"""The segmentation product (docs/products.md)."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from solarseg_cli.digests import centres_digest
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.products import store, wcs
from solarseg_cli.sky import Grid, Viewpoint

if TYPE_CHECKING:
    from astropy.table import Table
    from sunpy.map import GenericMap

KIND = "segmentation"
# The FITS standard has no DN; "adu" is its name for the same thing.
SEGMENT_UNITS = {"counts": "adu", "error": "adu", "rate": "adu/s"}
BAND_UNITS = {"band": "Angstrom", "exposure": "s"}


@dataclass(frozen=True)
class Origin:
    """Where a segmentation's centres came from."""

    time: datetime | None  # of the data they were fitted to
    objective: float  # mean squared distance to the nearest centre, on those data


@dataclass(frozen=True, repr=False)
class Segmentation(store.Product):
    """A label map with its per-segment sums.

    ``labels`` is 0 where unlabelled, 1 to k from cool to hot, and k + 1 where saturated. ``segments`` and ``bands``
    hold the columns of the SEGMENTS and BANDS tables, and ``objective`` is the mean squared distance of a pixel
    to its centre. ``confidence``, if it was asked for, is each pixel's chance of keeping its label under fresh noise.
    """

    kind = KIND

    labels: np.ndarray
    grid: Grid
    viewpoint: Viewpoint | None
    segments: store.Columns
    bands: store.Columns
    objective: float
    origin: Origin
    preview: store.Columns
    provenance: store.Provenance
    confidence: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<Segmentation: {self.k} segments, {self.labels.shape[1]} x {self.labels.shape[0]} pixels>"

    @property
    def k(self) -> int:
        return int(np.count_nonzero(~self.segments["saturated"]))

    def per_band(self, quantity: str) -> np.ndarray:
        """A (label, band) array of ``counts``, ``error``, ``rate``, ``phi`` or ``centre``."""
        return np.stack([self.segments[f"{quantity}_{band}"] for band in self.bands["band"]], axis=1)

    @property
    def centres(self) -> np.ndarray:
        return np.ascontiguousarray(self.per_band("centre")[: self.k], np.float32)

    @property
    def model_id(self) -> str:
        """The same for all products whose labels mean the same."""
        return centres_digest(self.centres)

    @property
    def misfit(self) -> float:
        """The objective here over that on the data that the centres were fitted to."""
        return self.objective / self.origin.objective if self.origin.objective > 0 else float("nan")

    @property
    def table(self) -> "Table":
        """SEGMENTS as an astropy table."""
        from astropy.table import Table

        units = {name: store.unit_of(SEGMENT_UNITS, name) for name in self.segments}
        return Table(self.segments, units=units)

    def to_map(self) -> "GenericMap":
        """The labels as a sunpy map."""
        from sunpy.map import Map

        if self.viewpoint is None:
            raise ValueError("these labels were made from plain arrays, and have no solar coordinates")
        return Map(self.labels, store.header_of(self._cards()))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""
        hdus = [
            store.map_hdu("LABELS", self.labels, self._cards()),
            store.table_hdu("SEGMENTS", self.segments, SEGMENT_UNITS),
            store.table_hdu("BANDS", self.bands, BAND_UNITS),
            store.table_hdu("PREVIEW", self.preview, BAND_UNITS),
        ]
        if self.confidence is not None:  # a table, since with a second image sunpy would return a list of maps
            percent = np.rint(np.nan_to_num(self.confidence) * 100).astype(np.uint8)
            hdus.append(store.table_hdu("CONFIDENCE", {"percent": percent}))
        store.write_product(Path(path), KIND, self.provenance, hdus, overwrite=overwrite)

    def _cards(self) -> dict[str, Any]:
        figures = {
            "OBJECTIV": (self.objective, "mean squared distance to the nearest centre"),
            "MODELOBJ": (self.origin.objective, "the same where the centres were fitted"),
            "MISFIT": (self.misfit, "OBJECTIV / MODELOBJ"),
        }
        cards: dict[str, Any] = {"NSEG": (self.k, "k; label k + 1 is saturated, 0 unlabelled")}
        cards |= {key: card for key, card in figures.items() if np.isfinite(card[0])}
        cards["MODELID"] = (self.model_id, "digest of the centres")
        if self.origin.time:
            cards["MODELDAT"] = (
                self.origin.time.isoformat(timespec="milliseconds"),
                "when the centres' data were taken",
            )
        return wcs.sky_cards(self.grid, self.viewpoint) | cards


def _confidence(percent: np.ndarray) -> np.ndarray:
    return np.where(percent > 0, percent / np.float32(100), np.float32("nan")).reshape(len(percent), -1)


def read_segmentation(path: Path) -> Segmentation:
    with store.open_product(path, KIND) as product:
        labels, cards = np.array(product["LABELS"].data, np.int16), Cards(product["LABELS"].header, str(path))
        fitted = cards.text("MODELDAT")
        return Segmentation(
            labels,
            *wcs.read_sky(cards, labels.shape),
            store.columns_of(product["SEGMENTS"]),
            store.columns_of(product["BANDS"]),
            cards.number_or("OBJECTIV", np.nan),
            Origin(datetime.fromisoformat(fitted) if fitted else None, cards.number_or("MODELOBJ", np.nan)),
            store.columns_of(product["PREVIEW"]),
            store.read_provenance(product),
            _confidence(product["CONFIDENCE"].data["percent"]) if "CONFIDENCE" in product else None,
        )
