"""A run's settings joined with the files that they name: the model, the masks and the degradation table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia.degradation import read_degradation_table
from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.aia.sets import ImageSet
from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.masks import MaskImage, read_mask
from solarseg_cli.pipeline.settings import FIT_SETTINGS, SMOOTHING_SETTINGS, Settings, checked
from solarseg_cli.products import store
from solarseg_cli.products.segmentation import Origin, Segmentation, read_segmentation

SAME_SENSITIVITY = timedelta(days=30)  # our choice: no band drifted by more than a few per cent in a month


@dataclass(frozen=True)
class StoredModel:
    """What --model takes from an earlier product."""

    centres: np.ndarray
    origin: Origin
    identity: str
    settings: Mapping[str, Any]

    @classmethod
    def of(cls, product: Segmentation) -> "StoredModel":
        settings = checked({**product.provenance.settings, "model": None, "degradation-table": None, "mask": None})
        settings["mask"] = tuple(product.provenance.settings["mask"])
        return cls(product.centres, product.origin, product.model_id, settings)


@dataclass(frozen=True)
class Plan:
    command: str
    given: Mapping[str, Any]  # what the user chose, over what the model brings
    model: StoredModel | None = None
    masks: Mapping[str, MaskImage] = field(default_factory=dict)

    @property
    def bands(self) -> Sequence[int]:
        return tuple(self.given.get("bands", BANDS))

    @property
    def files(self) -> list[Path]:
        named = [Path(self.given[name]) for name in ("model", "degradation_table") if name in self.given]
        return [*named, *(mask.path for mask in self.masks.values())]

    def job(self, images: ImageSet) -> "Job":
        """Choices come from the user, then the model, then the input, then the defaults."""
        defaults = {"mask": ()} if self.command == "smooth" else {}
        settings = Settings(**{**defaults, **checked(images.defaults()), **self.given})
        return Job(self, settings, images.select(settings.bands))


def make_plan(command: str, options: Mapping[str, Any]) -> Plan:
    """``options`` are as the user gave them; ``model`` may also be a segmentation in memory."""
    product = options.get("model") if isinstance(options.get("model"), Segmentation) else None
    given = checked({**options, "model": None} if product else options)
    if command == "smooth" and (others := [name for name in given if name not in SMOOTHING_SETTINGS]):
        raise UsageError(f"smoothing has no setting {others[0]!r}; there are {', '.join(SMOOTHING_SETTINGS)}")
    if "model" in given:
        product = read_segmentation(Path(given["model"]))
    plan = Plan(command, given)
    if product:
        plan = with_model(plan, StoredModel.of(product), given.get("model", "the model"))
    return replace(
        plan, masks={mask: read_mask(mask) for mask in plan.given.get("mask", ()) if Path(mask).is_absolute()}
    )


def with_model(plan: Plan, model: StoredModel, name: str) -> Plan:
    for setting in FIT_SETTINGS:
        chosen, fitted = plan.given.get(setting), model.settings[setting]
        if chosen is not None and (set(chosen) != set(fitted) if setting == "bands" else chosen != fitted):
            raise UsageError(f"{name}: its centres were fitted with {setting} = {fitted}, and cannot take {chosen}")
    return replace(plan, given={**model.settings, **plan.given}, model=model)


@dataclass(frozen=True)
class Job:
    """One set, with everything settled."""

    plan: Plan
    settings: Settings
    images: ImageSet

    def _options(self) -> dict[str, Any]:
        return self.settings.as_options(SMOOTHING_SETTINGS if self.plan.command == "smooth" else None)

    def recipe(self) -> str:
        """A digest of all that decides the product. Files count by their content, not their names."""
        masks, model, table = self.plan.masks, self.plan.model, self.settings.degradation_table
        contents = {
            "mask": sorted(masks[mask].digest if mask in masks else mask for mask in self.settings.mask),
            "bands": sorted(self.settings.bands),
            "model": model and model.identity,
            "degradation-table": table and file_digest(Path(table)),
        }
        return digest(store.FORMAT_VERSION, self.plan.command, self._options() | contents, self.images.fingerprints())

    def provenance(self) -> store.Provenance:
        others = [(path.name, file_digest(path)) for path in self.plan.files]
        return store.Provenance(self.plan.command, self._options(), [*self.images.checksums(), *others], self.recipe())

    def sensitivity_scales(self, reference: datetime | None) -> np.ndarray:
        """For each band, the factor from this set's counts to what AIA would have recorded at ``reference``."""
        time, bands = self.images.time, sorted(self.settings.bands)
        if time is None or reference is None or abs(time - reference) <= SAME_SENSITIVITY:
            return np.ones(len(bands))
        if self.settings.degradation_table is None:
            raise UsageError(
                f"{self.images.name}: it is {abs(time - reference).days} days from the model, and AIA's sensitivity "
                "has changed; give SolarSoft's response table with --degradation-table"
            )
        table = read_degradation_table(Path(self.settings.degradation_table))
        return np.array([table.sensitivity(band, reference) / table.sensitivity(band, time) for band in bands])
