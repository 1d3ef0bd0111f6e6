"""Which model a run into a folder uses: the one that is there, unless it was made with other settings."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from solarseg_cli.digests import file_digest
from solarseg_cli.errors import BadInputError, CannotWriteError
from solarseg_cli.pipeline.models import StoredModel, model_path, read_model, read_series_model
from solarseg_cli.pipeline.settings import Settings, differ, split_mask_file

OF_EACH_RUN = ("model", "degradation_table", "ignore_quality")  # no part of what a label means


def _mask_digests(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        mask: file_digest(split_mask_file(mask)[0]) for mask in settings.get("mask", ()) if Path(mask).is_absolute()
    }


def _difference(stored: StoredModel, given: Mapping[str, Any]) -> str:
    settings = asdict(Settings(**stored.settings))
    for name, value in given.items():
        if name not in OF_EACH_RUN and differ(value, settings[name]):
            return f"{name} = {settings[name]}, not {value}"
    if any(stored.files.get(mask) != digest for mask, digest in _mask_digests(settings).items()):
        return "a mask file that has since changed"
    if "model" not in given or file_digest(model_path(given["model"])) == stored.files.get("model"):
        return ""
    return "" if read_model(given["model"]).identity == stored.identity else f"other centres than {given['model']}'s"


def standing_model(path: Path, given: Mapping[str, Any], *, overwrite: bool) -> StoredModel | None:
    """The folder's model, if it has one and keeps it."""
    if not path.exists():
        return None
    try:
        stored = read_series_model(path)
    except BadInputError:
        if overwrite:
            return None
        raise
    if not (difference := _difference(stored, given)):
        return stored
    if overwrite:
        return None
    raise CannotWriteError(f"{path.parent}: this series was made with {difference}; --overwrite starts it afresh")


def taken_model(given: Mapping[str, Any]) -> StoredModel:
    """That of --model, with the user's changes."""
    model = read_model(given["model"])
    files = {"model": file_digest(model_path(given["model"]))}
    return replace(model, settings=model.under(given, given["model"]), files=files)


def for_the_folder(model: StoredModel) -> StoredModel:
    settings = {name: value for name, value in model.settings.items() if name not in OF_EACH_RUN}
    return replace(model, settings=settings, files={**model.files, **_mask_digests(settings)})


def settings_with(model: StoredModel, given: Mapping[str, Any]) -> dict[str, Any]:
    return {**model.settings, **{name: given[name] for name in OF_EACH_RUN if name in given and name != "model"}}
