"""The series product (docs/track.md)."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from solarseg_cli.atomic import replacing, require_writable
from solarseg_cli.evolution.events import find_events
from solarseg_cli.evolution.footprints import Footprint
from solarseg_cli.evolution.regions import INTENSITIES
from solarseg_cli.products import store
from solarseg_cli.sky import Grid, Viewpoint

if TYPE_CHECKING:
    from astropy.table import Table

KIND = "series"
TIME = "datetime64[ms]"
RATES = ("rate", "rate_error", "total", "total_error")
ON_THE_SKY = ("hpc_x", "hpc_y", "barycenter_x", "barycenter_y", "limb", "pixel_size", "origin", "matrix")
UNITS = (
    dict.fromkeys((*RATES, *INTENSITIES), "adu/s")
    | dict.fromkeys((*ON_THE_SKY, "boundbox_c1ll", "boundbox_c2ll", "boundbox_c1ur", "boundbox_c2ur"), "arcsec")
    | dict.fromkeys(("hgc_lon", "hgc_lat", "hgs_lon", "latitude", "longitude"), "deg")
    | dict.fromkeys(("area_raw", "area_atdiskcenter"), "Mm2")
    | {"variance": "adu2/s2", "distance": "m", "band": "Angstrom"}
)
TEXT_FORMATS = {".csv": "ascii.csv", ".ecsv": "ascii.ecsv"}


def product_path(output: Path) -> Path:
    """Text cannot hold all that a later run needs, so the FITS product stands beside it."""
    return output.with_name(f"{output.name}.fits") if output.suffix.lower() in TEXT_FORMATS else output


def text_paths(output: Path) -> dict[str, Path]:
    """By table; none for a FITS output."""
    if output.suffix.lower() not in TEXT_FORMATS:
        return {}
    return {name: output.with_stem(f"{output.stem}_{name}") for name in ("regions", "events")} | {"series": output}


def footprint_columns(footprint: Footprint) -> store.Columns:
    """Its row of PRODUCTS."""
    grid, view = footprint.grid, footprint.view
    row = {"pixel_size": grid.scale, "shape": grid.shape, "reference": grid.reference, "origin": grid.origin}
    row |= {"matrix": np.ravel(grid.matrix), "limb": view.limb_arcsec, "distance": view.distance_m}
    row |= {"latitude": view.latitude_deg, "longitude": float(view.stonyhurst_deg or 0), "stride": footprint.stride}
    return {name: np.array([value]) for name, value in row.items()}


@dataclass(frozen=True, repr=False)
class Series(store.Product):
    """Segments and regions through time.

    ``series``, ``regions``, ``events`` and ``products`` hold the columns of the tables of those names, in order of
    time, with times as ``datetime64``. ``footprints`` has an entry for each row of ``products``.
    """

    kind = KIND

    series: store.Columns
    regions: store.Columns
    products: store.Columns
    footprints: list[bytes]
    preview: store.Columns  # of the latest product
    model_id: str
    correction: str  # the SHA-256 of the degradation table, or "" if the rates are as recorded
    provenance: store.Provenance

    def __repr__(self) -> str:
        return f"<Series: {len(self.times)} times, {len(np.unique(self.regions['track_id']))} tracks>"

    @property
    def times(self) -> np.ndarray:
        return self.products["time"]

    @property
    def k(self) -> int:
        return len(self.series["label"]) // len(self.times) - 1

    @property
    def bands(self) -> list[int]:
        return [int(name.removeprefix("phi_")) for name in self.series if name.startswith("phi_")]

    @property
    def band(self) -> int:
        """That of the regions' intensities."""
        return int(self.preview["band"][0])

    @cached_property
    def events(self) -> store.Columns:
        return find_events(self.regions, self.times)

    @property
    def table(self) -> "Table":
        """SERIES as an astropy table."""
        return self.to_table("series")

    def to_table(self, name: str) -> "Table":
        """``series``, ``regions``, ``events`` or ``products`` as an astropy table, with units and ISO times."""
        from astropy.table import Table

        columns = _with_text_times(getattr(self, name.lower()), "U")
        units = {name: store.unit_of(UNITS, name) for name in columns}
        return Table(columns, units=units, meta={key: value for key, (value, _) in self._cards().items()})

    def at(self, index: int, name: str = "regions") -> store.Columns:
        """The rows of one time, as views."""
        columns = getattr(self, name)
        rows = slice(*(np.searchsorted(columns["time"], self.times[index], side) for side in ("left", "right")))
        return {key: column[rows] for key, column in columns.items()}

    def footprint(self, index: int) -> Footprint:
        row = {name: column[index].tolist() for name, column in self.products.items()}
        a, b, c, d = row["matrix"]
        grid = Grid(tuple(row["shape"]), tuple(row["reference"]), tuple(row["origin"]), ((a, b), (c, d)))
        view = Viewpoint(row["time"], row["limb"], row["distance"], row["latitude"], row["longitude"], None)
        return Footprint(grid, view, row["stride"], self.footprints[index])

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product: as FITS or, by the suffix, as three ECSV or CSV files with the FITS beside them."""
        texts = text_paths(Path(path))
        for text in texts.values():
            require_writable(text, overwrite=overwrite)
        sizes = {"footprint_bytes": np.array([len(packed) for packed in self.footprints], np.int32)}
        tables = {"SERIES": self.series, "REGIONS": self.regions, "EVENTS": self.events}
        tables |= {"PRODUCTS": self.products | sizes, "PREVIEW": self.preview}
        tables |= {"FOOTPRINTS": {"byte": np.frombuffer(b"".join(self.footprints), np.uint8)}}
        hdus = [store.table_hdu(name, _with_text_times(columns, "S"), UNITS) for name, columns in tables.items()]
        for hdu in hdus[:2]:
            hdu.header.update(self._cards())
        store.write_product(product_path(Path(path)), KIND, self.provenance, hdus, overwrite=overwrite)
        for name, text in texts.items():
            self.write_text(name, text)

    def write_text(self, name: str, path: Path) -> None:
        with replacing(path) as partial:
            self.to_table(name).write(partial, format=TEXT_FORMATS[path.suffix.lower()])

    def _cards(self) -> dict[str, tuple[Any, str]]:
        return {
            "TIMESYS": ("UTC", ""),
            "MODELID": (self.model_id, "of the segmentations"),
            "INTENBND": (self.band, "[Angstrom] band of the regions' intensities"),
            "SENSCORR": (bool(self.correction), "rates are corrected for lost sensitivity"),
            "SENSTABL": (self.correction, ""),
        }


def _with_text_times(columns: store.Columns, text_type: str) -> store.Columns:
    if "time" not in columns:
        return columns
    times, counts = np.unique(columns["time"], return_counts=True)
    return columns | {"time": np.datetime_as_string(times).astype(f"{text_type}23").repeat(counts)}


def read_series(path: Path) -> Series:
    with store.open_product(path, KIND) as product:
        series, regions, products = (
            store.columns_of(product[name], time=TIME) for name in ("SERIES", "REGIONS", "PRODUCTS")
        )
        packed, header = store.columns_of(product["FOOTPRINTS"])["byte"], product["SERIES"].header
        ends = np.cumsum(products.pop("footprint_bytes"), dtype=np.int64)
        return Series(
            series,
            regions,
            products,
            [part.tobytes() for part in np.split(packed, ends)[:-1]],
            store.columns_of(product["PREVIEW"]),
            header["MODELID"],
            header["SENSTABL"],
            store.read_provenance(product),
        )
