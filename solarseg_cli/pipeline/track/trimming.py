"""--span: a series that forgets its oldest rows, so that a cron job's stays small."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.track.sources import Source, names_taken
from solarseg_cli.products.series import Series


def without_forgotten(earlier: Series | None, sources: Sequence[Source]) -> list[Source]:
    """A product whose rows were dropped may still be in its folder, and is not measured again."""
    if earlier is None:
        return list(sources)
    held = {*earlier.products["recipe"].tolist(), *earlier.products["dem_recipe"].tolist()}
    names, records = names_taken(earlier), set(earlier.provenance.inputs)

    def forgotten(source: Source) -> bool:
        with suppress(BadInputError):
            known_name = isinstance(source.held, Path) and source.held.name in names
            return known_name and source.recipe not in held and source.record() in records
        return False

    return [source for source in sources if not forgotten(source)]


def trimmed(series: Series, span: timedelta, sources: Sequence[Source]) -> Series:
    start = series.times[-1] - np.timedelta64(span)
    if not (dropped := int(np.searchsorted(series.times, start))):
        return series
    tables = {}
    for name in ("series", "regions", "products"):
        first = np.searchsorted(getattr(series, name)["time"], start)
        tables[name] = {key: column[first:] for key, column in getattr(series, name).items()}
    present, records = {one.held.name for one in sources if isinstance(one.held, Path)}, series.provenance.inputs
    recent = len(records) - 2 * len(tables["products"]["time"])  # a time has a segmentation and perhaps a DEM
    inputs = [record for row, record in enumerate(records) if row >= recent or record[0] in present]
    provenance = replace(series.provenance, inputs=inputs)
    return replace(series, footprints=series.footprints[dropped:], provenance=provenance, **tables)  # type: ignore[arg-type]
