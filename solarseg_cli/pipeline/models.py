"""A model as --model takes it: from an earlier product, or from the model.json of a series."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solarseg_cli.digests import centres_digest, digest, reading
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.pipeline.settings import FIT_SETTINGS, Settings, checked, differ

if TYPE_CHECKING:
    from solarseg_cli.products.segmentation import Segmentation

MODEL_FILE = "model.json"
MODEL_FORMAT = 1
NOT_INHERITED = ("model", "degradation_table", "refit", "confidence")


def _settings(options: Mapping[str, Any]) -> dict[str, Any]:
    """Masks stay as they are, since a file that has gone may yet be replaced by --mask."""
    return checked({**options, "mask": None, "model": None}) | {"mask": tuple(map(str, options["mask"]))}


@dataclass(frozen=True)
class StoredModel:
    centres: Sequence[Sequence[float]]
    time: datetime | None  # of the data that they were fitted to
    objective: float  # on those data
    settings: Mapping[str, Any]
    files: Mapping[str, str] = field(default_factory=dict)  # SHA-256 of the masks, and of the "model" it was taken from

    @classmethod
    def of(cls, product: "Segmentation") -> "StoredModel":
        settings = _settings(product.provenance.settings)
        return cls(product.centres.tolist(), product.origin.time, product.origin.objective, settings)

    @property
    def identity(self) -> str:
        return centres_digest(self.centres)

    @property
    def series_identity(self) -> str:
        """The same for all products that were made in the same way."""
        options = Settings(**self.settings).as_options()
        return digest(self.identity, options, [self.files.get(mask) for mask in options["mask"]])

    def under(self, given: Mapping[str, Any], name: str) -> dict[str, Any]:
        """The user's settings, with the model's for what they leave open."""
        for setting in FIT_SETTINGS:
            if setting in given and differ(given[setting], fitted := self.settings[setting]):
                cause = f"its centres were fitted with {setting} = {fitted}, and cannot take {given[setting]}"
                raise UsageError(f"{name}: {cause}")
        return {key: value for key, value in self.settings.items() if key not in NOT_INHERITED} | dict(given)

    def as_json(self) -> bytes:
        content = {
            "format": MODEL_FORMAT,
            "id": self.identity,
            "settings": Settings(**self.settings).as_options(),
            "time": self.time and self.time.isoformat(timespec="milliseconds"),
            "objective": self.objective if math.isfinite(self.objective) else None,
            "files": self.files,
            "centres": self.centres,
        }
        return json.dumps(content, indent=1).encode() + b"\n"


def read_series_model(path: Path) -> StoredModel:
    with reading(path):
        text = path.read_bytes()
    try:
        content = json.loads(text)
        if content["format"] > MODEL_FORMAT:
            raise UsageError(f"format version {content['format']} needs a newer solarseg")
        time = content["time"] and datetime.fromisoformat(content["time"])
        objective = math.nan if content["objective"] is None else float(content["objective"])
        model = StoredModel(content["centres"], time, objective, _settings(content["settings"]), dict(content["files"]))
        shape = [len(model.settings["bands"])] * model.settings["k"]
        if model.identity == content["id"] and [len(row) for row in model.centres] == shape:
            return model
    except UsageError as error:
        raise BadInputError(f"{path}: {error}") from None
    except Exception:  # whatever else JSON can hold
        raise BadInputError(f"{path}: this is not the model of a solarseg series, or it is damaged") from None
    raise BadInputError(f"{path}: its centres or settings have been altered")


def model_path(given: str) -> Path:
    """A series may be named by its folder."""
    return Path(given, MODEL_FILE) if Path(given).is_dir() else Path(given)


def read_model(given: str) -> StoredModel:
    path = model_path(given)
    if path.suffix.lower() == ".json":
        return read_series_model(path)
    from solarseg_cli.products.segmentation import read_segmentation

    return StoredModel.of(read_segmentation(path))
