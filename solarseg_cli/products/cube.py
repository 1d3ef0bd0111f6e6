"""The smoothed cube (docs/products.md)."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits

from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.fitsfiles.pixels import read_pixels
from solarseg_cli.products import store, wcs
from solarseg_cli.products.segmentation import BAND_UNITS
from solarseg_cli.sky import Grid, Viewpoint

KIND = "cube"
UNSELECTED = 1 << 7  # in FLAGS; bit i says that band i is saturated


@dataclass(frozen=True, repr=False)
class Cube(store.Product):
    """Aligned bands as (band, y, x) float32 DN: ``smoothed``, NaN where masked, and the unsmoothed ``counts``."""

    kind = KIND

    smoothed: np.ndarray
    counts: np.ndarray
    flags: np.ndarray
    grid: Grid
    viewpoint: Viewpoint | None
    bands: store.Columns
    provenance: store.Provenance

    def __repr__(self) -> str:
        return f"<Cube: bands {self.bands['band'].tolist()}, {self.grid.shape[1]} x {self.grid.shape[0]} pixels>"

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""
        sky = wcs.sky_cards(self.grid, self.viewpoint)
        band_axis = {"CTYPE3": ("BAND", "row of the BANDS table"), "CRPIX3": 1.0, "CRVAL3": 1.0, "CDELT3": 1.0}
        cards = sky | (band_axis if self.viewpoint else {}) | {"BUNIT": ("adu", "DN, as recorded")}
        hdus = [
            fits.ImageHDU(self.smoothed, store.header_of(cards), "SMOOTHED"),
            fits.ImageHDU(self.counts, store.header_of(cards), "COUNTS"),
            store.map_hdu("FLAGS", self.flags, sky),
            store.table_hdu("BANDS", self.bands, BAND_UNITS),
        ]
        store.write_product(Path(path), KIND, self.provenance, hdus, overwrite=overwrite)


def read_cube(path: Path) -> Cube:
    with store.open_product(path, KIND, verify=False) as product:  # read_pixels verifies as it reads
        hdus = scan(path)
        smoothed, counts, flags = (
            read_pixels(hdus[product.index_of(name)]) for name in ("SMOOTHED", "COUNTS", "FLAGS")
        )
        flags = flags.astype(np.uint8)
        sky = wcs.read_sky(Cards(product["FLAGS"].header, str(path)), flags.shape)
        return Cube(smoothed, counts, flags, *sky, store.columns_of(product["BANDS"]), store.read_provenance(product))
