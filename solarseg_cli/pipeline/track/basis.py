"""What the products of one series must have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from solarseg_cli.aia.alignment import SCALE_TOLERANCE
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.track.settings import Choice, default_options
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.products.series import Series


class MismatchError(BadInputError):
    """A sound product that does not belong with the others."""


@dataclass(frozen=True)
class Basis:
    name: str  # of what it was taken from, for messages
    model_id: str
    series_id: str  # shared by the products of one `segment --refit`, whose labels were matched
    pixel_arcsec: float
    choice: Choice

    @classmethod
    def of_product(cls, product: Segmentation, name: str, given: Mapping[str, Any]) -> Self:
        grid, provenance = product.grid, product.provenance
        defaults = default_options(product.k, product.labels.size * grid.scale**2, provenance.settings["mask"])
        choice = Choice.of(defaults | dict(given), product.k, grid.scale)
        series_id = provenance.marks.get("SERIESID", "")
        return cls(name, product.model_id, series_id, grid.scale, choice)

    @classmethod
    def of_series(cls, series: Series, name: str) -> Self:
        pixel_arcsec, provenance = float(series.products["pixel_size"][0]), series.provenance
        choice, series_id = Choice.of(provenance.settings, series.k, pixel_arcsec), provenance.marks.get("SERIESID", "")
        return cls(name, series.model_id, series_id, pixel_arcsec, choice)

    def require_shared(self, product: Segmentation, name: str) -> None:
        if product.model_id != self.model_id and product.provenance.marks.get("SERIESID") != self.series_id:
            raise MismatchError(
                f"{name}: its model ({product.model_id}) is not that of {self.name} ({self.model_id}), so its labels "
                "mean something else; segment the sets together into one folder, or all with the same --model"
            )
        if abs(product.grid.scale / self.pixel_arcsec - 1) > SCALE_TOLERANCE:
            raise MismatchError(
                f"{name}: its pixels are {product.grid.scale:.3g} arcsec, but those of {self.name} are "
                f"{self.pixel_arcsec:.3g}, so their totals do not compare; keep to one archive"
            )


def changed_option(series: Series, given: Mapping[str, Any]) -> str:
    """The option that the series was made with, where the user now asks for another; else ""."""
    stored = series.provenance.settings
    asked = Choice.of({**stored, **given}, series.k, float(series.products["pixel_size"][0])).as_options()
    return next((f"--{name} {stored[name]}" for name, value in asked.items() if value != stored[name]), "")
