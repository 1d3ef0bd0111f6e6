"""The model of a run into a folder: found, taken or fitted, and stored there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from solarseg_cli.atomic import write_bytes
from solarseg_cli.pipeline.series import agreement
from solarseg_cli.pipeline.series.executors import Runner
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.series.work import Series, Task


def with_known_model(series: Series) -> Series:
    """The folder's model, or else that of --model. Either may bring the bands to look for."""
    if series.folder.command != "segment":
        return series
    model = agreement.standing_model(series.folder.model_file, series.given, overwrite=series.overwrite)
    if model is None and "model" in series.given:
        model = agreement.for_the_folder(agreement.taken_model(series.given))
    return replace(series, model=model, given=agreement.settings_with(model, series.given)) if model else series


@contextmanager
def model_stored(series: Series, tasks: Sequence[Task], run: Runner, tally: Tally) -> Iterator[Series]:
    """It is on disk before the first product. A run that only fails leaves the folder as it was."""
    if series.folder.command != "segment":
        yield series
        return
    path, model = series.folder.model_file, series.model
    if model is None:
        from solarseg_cli.pipeline.series.fitting import fit_series

        model = agreement.for_the_folder(fit_series(series, tasks, run))
    before = path.read_bytes() if path.exists() else None
    if changed := before != model.as_json():
        write_bytes(path, model.as_json())
    yield replace(series, model=model, given=agreement.settings_with(model, series.given))
    if changed and tally.failed and not tally.successes:
        write_bytes(path, before) if before else path.unlink()
