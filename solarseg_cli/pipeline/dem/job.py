"""What one fit is made from: a segmentation's rates, corrected for lost sensitivity, with their errors."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia.degradation import DegradationTable, read_degradation_table
from solarseg_cli.aia.response import Response, shipped_response
from solarseg_cli.archive.options import ArchiveOptions
from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.archiving import degradation_table_path, split_options
from solarseg_cli.pipeline.dem.settings import DemSettings, dem_settings
from solarseg_cli.products import store
from solarseg_cli.products.dem import Source
from solarseg_cli.products.segmentation import Segmentation, read_segmentation
from solarseg_cli.thermal.model import Rates

DETECTION_SIGMAS = 3  # a segment needs this in one band at least


@dataclass(frozen=True)
class Job:
    """``rates`` has a row for each label from 1 to k, which is NaN where the segment is empty."""

    name: str
    segmentation: Segmentation
    rates: Rates
    bands: store.Columns
    held_years: float
    settings: DemSettings
    response: Response
    files: list[Path]

    @property
    def detected(self) -> np.ndarray:
        return (self.rates.observed > DETECTION_SIGMAS * self.rates.noise).any(axis=1)

    @cached_property
    def recipe(self) -> str:
        """Files count by their content, not their names."""
        table = self.settings.degradation_table
        options = self.settings.as_options() | {"degradation-table": table and file_digest(Path(table))}
        sources = self.segmentation.provenance.recipe, hashlib.sha256(np.stack(self.rates).tobytes()).hexdigest()
        return digest(store.FORMAT_VERSION, "dem", options, *sources, file_digest(self.response.path))

    def provenance(self) -> store.Provenance:
        inputs = [(path.name, file_digest(path)) for path in self.files]
        return store.Provenance("dem", self.settings.as_options(), inputs, self.recipe)


@dataclass(frozen=True)
class Plan:
    """What the fits of one run share. The table is fetched only when a good segmentation needs it."""

    settings: DemSettings
    archive: ArchiveOptions

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Plan":
        archive, own = split_options(options)
        return cls(dem_settings(own), archive)

    @cached_property
    def response(self) -> Response:
        return shipped_response()

    @cached_property
    def table(self) -> DegradationTable | None:
        if self.settings.corrected:
            return None
        return read_degradation_table(degradation_table_path(self.settings.degradation_table, self.archive))

    def job(self, source: Path | Segmentation) -> Job:
        segmentation = read_segmentation(source) if isinstance(source, Path) else source
        name = str(source) if isinstance(source, Path) else "the segmentation"
        bands, held_years = self._calibration(segmentation, name)
        k, npix = segmentation.k, segmentation.segments["npix"][: segmentation.k, None]
        with np.errstate(divide="ignore"):
            per_dn = np.where(npix > 0, 1 / (npix * segmentation.bands["exposure"] * bands["sensitivity"]), np.nan)
        observed, noise = (segmentation.per_band(quantity)[:k] * per_dn for quantity in ("counts", "error"))
        rates = Rates(observed, noise, np.broadcast_to(bands["floor"], observed.shape))
        table = self.table and self.table.path
        files = [path for path in (source, table, self.response.path) if isinstance(path, Path)]
        settings = replace(self.settings, degradation_table=str(table) if table else None)
        return Job(name, segmentation, rates, bands, held_years, settings, self.response, files)

    def _calibration(self, segmentation: Segmentation, name: str) -> tuple[store.Columns, float]:
        """The BANDS table, and the years for which the table's last value is held."""
        bands, time = segmentation.bands["band"].tolist(), Source.of(segmentation).time
        if time is None and not self.settings.corrected:
            raise BadInputError(
                f"{name}: it has no date, so the lost sensitivity is unknown; "
                "if its counts were corrected for that, give --corrected"
            )
        sensitivity, drift, held_years = np.ones(len(bands)), np.zeros(len(bands)), 0.0
        if time and (table := self.table):
            sensitivity = np.array([table.sensitivity(band, time) for band in bands])
            drift = np.array([table.unknown_drift(band, time) for band in bands])
            held_years = max(table.held_years(band, time) for band in bands)
        floor = np.hypot([self.settings.floor_of(band) for band in bands], drift)
        columns = {"band": segmentation.bands["band"], "sensitivity": sensitivity, "drift": drift, "floor": floor}
        return columns, held_years
