"""The DEM product (docs/dem.md)."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.products import store, wcs
from solarseg_cli.products.segmentation import BAND_UNITS, Segmentation
from solarseg_cli.sky import Grid, Viewpoint

if TYPE_CHECKING:
    from astropy.table import Table

KIND = "dem"
UNITS = (
    dict.fromkeys(("dem", "dem_low", "dem_high", "dem_mean"), "cm-5 K-1")
    | dict.fromkeys(("em", "em_low", "em_high"), "cm-5")
    | dict.fromkeys(("observed", "error", "predicted"), "adu/s")
)
GOOD, EMPTY, NO_SIGNAL, NOT_CONVERGED, POOR_FIT = "ok", "empty", "no signal", "not converged", "poor fit"
ABOVE_RANGE = "above range"


@dataclass(frozen=True)
class Source:
    """The segmentation that was fitted."""

    time: datetime | None
    model_id: str
    recipe: str

    @classmethod
    def of(cls, segmentation: Segmentation) -> "Source":
        view = segmentation.viewpoint
        return cls(view.time if view else None, segmentation.model_id, segmentation.provenance.recipe)


@dataclass(frozen=True, repr=False)
class Dem(store.Product):
    """A differential emission measure for each segment of one segmentation.

    ``segments`` and ``bands`` hold the columns of the DEM and BANDS tables. ``held_years`` is the time from the
    degradation table's last measured drift to the observation, for which the errors were widened.
    """

    kind = KIND

    segments: store.Columns
    bands: store.Columns
    held_years: float
    labels: np.ndarray
    grid: Grid
    viewpoint: Viewpoint | None
    source: Source
    provenance: store.Provenance

    def __repr__(self) -> str:
        return f"<Dem: {len(self.segments['label'])} segments>"

    @property
    def logt_range(self) -> tuple[float, float]:
        """What ``em`` and ``mean_logt`` are taken over."""
        low, high = map(float, self.provenance.settings["logt-range"].split(":"))
        return low, high

    @property
    def table(self) -> "Table":
        """DEM as an astropy table."""
        from astropy.table import Table

        units = {name: store.unit_of(UNITS, name) for name in self.segments}
        return Table(self.segments, units=units)

    def per_band(self, quantity: str) -> np.ndarray:
        """A (label, band) array of ``observed``, ``error`` or ``predicted``."""
        return np.stack([self.segments[f"{quantity}_{band}"] for band in self.bands["band"]], axis=1)

    def lookup(self, column: str, labels: Iterable[int] | np.ndarray) -> np.ndarray:
        """A column such as ``mean_logt``, at those labels; NaN for 0, the saturated label and segments with no DEM."""
        by_label = np.concatenate([[np.nan], self.segments[column], [np.nan]])
        return by_label.take(labels if isinstance(labels, np.ndarray) else list(labels), mode="clip")

    def paint(self, column: str) -> np.ndarray:
        """An image of a column such as ``mean_logt`` or ``em``."""
        return self.lookup(column, self.labels)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""
        table = store.table_hdu("DEM", self.segments, UNITS)
        table.header.update(self._cards())
        hdus = [
            table,
            store.map_hdu("LABELS", self.labels, wcs.sky_cards(self.grid, self.viewpoint)),
            store.table_hdu("BANDS", self.bands, BAND_UNITS),
        ]
        store.write_product(Path(path), KIND, self.provenance, hdus, overwrite=overwrite)

    def _cards(self) -> dict[str, Any]:
        cards = {
            "LOGTMIN": (self.logt_range[0], "em and mean_logt are taken from here"),
            "LOGTMAX": (self.logt_range[1], "to here"),
            "HELDYRS": (self.held_years, "years past the last known loss of sensitivity"),
            "MODELID": (self.source.model_id, "of the segmentation"),
            "SEGRECIP": (self.source.recipe, "RECIPE of the segmentation"),
        }
        if self.source.time:
            cards["SEGDATE"] = (self.source.time.isoformat(), "time of the segmentation")
        return cards


def read_dem(path: Path) -> Dem:
    with store.open_product(path, KIND) as product:
        labels, cards = np.array(product["LABELS"].data, np.int16), Cards(product["DEM"].header, str(path))
        segments, time = store.columns_of(product["DEM"]), cards.text("SEGDATE")
        return Dem(
            segments | {"flag": np.strings.rstrip(segments["flag"].astype(str))},
            store.columns_of(product["BANDS"]),
            cards.required("HELDYRS"),
            labels,
            *wcs.read_sky(Cards(product["LABELS"].header, str(path)), labels.shape),
            Source(datetime.fromisoformat(time) if time else None, cards.text("MODELID"), cards.text("SEGRECIP")),
            store.read_provenance(product),
        )
