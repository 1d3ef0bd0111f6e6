"""The comparison of two segmentations (docs/products.md)."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.products import store, wcs
from solarseg_cli.products.segmentation import BAND_UNITS
from solarseg_cli.sky import Grid, Viewpoint

KIND = "comparison"
NOT_COMPARED = -1  # in the map of disagreement, where 0 agrees and 1 differs


@dataclass(frozen=True, repr=False)
class Comparison(store.Product):
    """Segmentation B against A, over the pixels that both label.

    ``disagreement`` is 1 where the labels differ after B's best relabelling, 0 where they agree, and -1 elsewhere.
    ``matches`` holds the columns of the MATCHES table, a row per label of B.
    """

    kind = KIND

    ari: float
    disagreement: np.ndarray
    matches: store.Columns
    grid: Grid
    viewpoint: Viewpoint | None
    preview: store.Columns
    provenance: store.Provenance

    def __repr__(self) -> str:
        return f"<Comparison: adjusted Rand index {self.ari:.4f}>"

    @property
    def pixels(self) -> int:
        return int(self.matches["npix"].sum())

    @property
    def agreement(self) -> float:
        """The share of the compared pixels with the same label after relabelling."""
        return float(self.matches["shared"].sum() / self.pixels)

    @property
    def relabelling(self) -> dict[int, int]:
        """From each label of B to its partner in A, or to 0 if it has none."""
        return dict(zip(self.matches["label_b"].tolist(), self.matches["label_a"].tolist(), strict=True))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""
        cards = wcs.sky_cards(self.grid, self.viewpoint) | {"ARI": (self.ari, "adjusted Rand index")}
        hdus = [
            store.map_hdu("DISAGREE", self.disagreement, cards),
            store.table_hdu("MATCHES", self.matches),
            store.table_hdu("PREVIEW", self.preview, BAND_UNITS),
        ]
        store.write_product(Path(path), KIND, self.provenance, hdus, overwrite=overwrite)


def read_comparison(path: Path) -> Comparison:
    with store.open_product(path, KIND) as product:
        image, cards = np.array(product["DISAGREE"].data, np.int16), Cards(product["DISAGREE"].header, str(path))
        return Comparison(
            cards.required("ARI"),
            image,
            store.columns_of(product["MATCHES"]),
            *wcs.read_sky(cards, image.shape),
            store.columns_of(product["PREVIEW"]),
            store.read_provenance(product),
        )
