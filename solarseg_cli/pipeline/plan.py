"""A run's settings joined with the files that they name: the model, the masks and the degradation table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia.degradation import read_degradation_table
from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.aia.sets import ImageSet
from solarseg_cli.archive.options import ArchiveOptions
from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.archiving import degradation_table_path, split_options
from solarseg_cli.pipeline.masks import MaskImage, read_masks
from solarseg_cli.pipeline.models import StoredModel, model_path, read_model
from solarseg_cli.pipeline.settings import SMOOTHING_SETTINGS, Settings, checked
from solarseg_cli.products import store
from solarseg_cli.products.segmentation import Segmentation

SAME_SENSITIVITY = timedelta(days=30)  # our choice: no band drifted by more than a few per cent in a month


@dataclass(frozen=True)
class Plan:
    command: str
    given: Mapping[str, Any]  # what the user chose, over what the model brings
    archive: ArchiveOptions
    model: StoredModel | None = None
    model_file: Path | None = None
    masks: Mapping[str, MaskImage] = field(default_factory=dict)

    @property
    def bands(self) -> Sequence[int]:
        return tuple(self.given.get("bands", BANDS))

    @property
    def ignored_bits(self) -> tuple[int, ...]:
        return tuple(self.given.get("ignore_quality", ()))

    @property
    def files(self) -> list[Path]:
        named = (self.model_file, self.given.get("degradation_table"), *(mask.path for mask in self.masks.values()))
        return [Path(name) for name in named if name]

    def job(self, images: ImageSet, marks: Mapping[str, str] | None = None) -> "Job":
        """Choices come from the user, then the model, then the input, then the defaults."""
        defaults = {"mask": ()} if self.command == "smooth" else {}
        settings = Settings(**{**defaults, **checked(images.defaults()), **self.given})
        return Job(self, settings, images.select(settings.bands), marks or {})


def make_plan(command: str, options: Mapping[str, Any]) -> Plan:
    """``options`` are as the user gave them; ``model`` may also be a segmentation in memory."""
    archive, options = split_options(options)
    product = options.get("model") if isinstance(options.get("model"), Segmentation) else None
    given = checked({**options, "model": None} if product else options)
    if command == "smooth" and (others := [name for name in given if name not in SMOOTHING_SETTINGS]):
        raise UsageError(f"smoothing has no setting {others[0]!r}; there are {', '.join(SMOOTHING_SETTINGS)}")
    path = model_path(given["model"]) if "model" in given else None
    model = read_model(given["model"]) if path else StoredModel.of(product) if product else None
    given = model.under(given, given.get("model", "the model")) if model else given
    return Plan(command, given, archive, model, path, read_masks(given.get("mask", ())))


@dataclass(frozen=True)
class Job:
    """One set, with everything settled. ``marks`` are cards for the product's primary header."""

    plan: Plan
    settings: Settings
    images: ImageSet
    marks: Mapping[str, str]

    def _options(self) -> dict[str, Any]:
        return self.settings.as_options(SMOOTHING_SETTINGS if self.plan.command == "smooth" else None)

    @property
    def _reference(self) -> datetime | None:
        return self.plan.model.time if self.plan.model and not self.settings.refit else None

    def recipe(self) -> str:
        """A digest of all that decides the product. Files count by their content, not their names."""
        masks, model = self.plan.masks, self.plan.model
        chained = self.settings.refit and not self.settings.model  # its model is whichever frame came before
        contents = {
            "mask": sorted(masks[mask].digest if mask in masks else mask for mask in self.settings.mask),
            "bands": sorted(self.settings.bands),
            "model": model.identity if model and not chained else None,
            "degradation-table": self.sensitivity_scales(self._reference).tolist(),
            "ignore-quality": None,  # decides whether there is a product, not what it is
        }
        return digest(store.FORMAT_VERSION, self.plan.command, self._options() | contents, self.images.fingerprints())

    def provenance(self) -> store.Provenance:
        files = dict.fromkeys(filter(None, [*self.plan.files, self._table(self._reference)]))
        inputs = [*self.images.checksums(), *((path.name, file_digest(path)) for path in files)]
        return store.Provenance(self.plan.command, self._options(), inputs, self.recipe(), self.marks)

    def _table(self, reference: datetime | None) -> Path | None:
        time = self.images.time
        if time is None or reference is None or abs(time - reference) <= SAME_SENSITIVITY:
            return None
        return degradation_table_path(self.settings.degradation_table, self.plan.archive)

    def sensitivity_scales(self, reference: datetime | None) -> np.ndarray:
        """For each band, the factor from this set's counts to what AIA would have recorded at ``reference``."""
        time, bands, path = self.images.time, sorted(self.settings.bands), self._table(reference)
        if not (path and time and reference):
            return np.ones(len(bands))
        table = read_degradation_table(path)
        return np.array([table.sensitivity(band, reference) / table.sensitivity(band, time) for band in bands])
