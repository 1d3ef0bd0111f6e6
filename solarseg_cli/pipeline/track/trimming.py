"""--span: a series that forgets its oldest rows, so that a cron job's stays small."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from solarseg_cli.pipeline.track.sources import Source
from solarseg_cli.products.series import Series


def within_span(earlier: Series, span: timedelta, sources: Sequence[Source]) -> list[Source]:
    """A product whose rows were dropped may still be in its folder, and is not measured again."""
    held, start = set(earlier.products["recipe"].tolist()), str(earlier.times[-1] - np.timedelta64(span))[:19]
    return [source for source in sources if source.recipe in held or (source.stated_time() or start) >= start]


def trimmed(series: Series, span: timedelta) -> Series:
    start = series.times[-1] - np.timedelta64(span)
    if not (dropped := int(np.searchsorted(series.times, start))):
        return series
    tables = {}
    for name in ("series", "regions", "products"):
        first = np.searchsorted(getattr(series, name)["time"], start)
        tables[name] = {key: column[first:] for key, column in getattr(series, name).items()}
    recent = series.provenance.inputs[-2 * len(tables["products"]["time"]) :]  # a segmentation and perhaps a DEM each
    provenance = replace(series.provenance, inputs=recent)
    return replace(series, footprints=series.footprints[dropped:], provenance=provenance, **tables)  # type: ignore[arg-type]
