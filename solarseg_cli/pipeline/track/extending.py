"""A series from products, or an earlier series with more of them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np

from solarseg_cli.archive.options import ArchiveOptions
from solarseg_cli.digests import digest
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.archiving import degradation_table_path, duration, split_options
from solarseg_cli.pipeline.parsing import parsed
from solarseg_cli.pipeline.track import sensitivity
from solarseg_cli.pipeline.track.arrivals import Arrivals, attempt, gather
from solarseg_cli.pipeline.track.basis import Basis
from solarseg_cli.pipeline.track.joining import give_tracks, joined
from solarseg_cli.pipeline.track.measuring import DEM_COLUMNS
from solarseg_cli.pipeline.track.settings import given_options
from solarseg_cli.pipeline.track.sources import Fail, Source
from solarseg_cli.pipeline.track.trimming import trimmed, within_span
from solarseg_cli.products import dem, store
from solarseg_cli.products.series import Series

log = logging.getLogger(__name__)

IDENTITY_LENGTH = 16  # this much of a series' recipe stays the same as it grows


@dataclass(frozen=True)
class Request:
    given: Mapping[str, Any]
    table: str | Path | None
    archive: ArchiveOptions
    span: timedelta | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        archive, rest = split_options(options)
        table, span = rest.pop("degradation_table", None), rest.pop("span", None)
        return cls(given_options(rest), table, archive, span and parsed("span", span, duration(positive=True)))


def _with_arrivals(earlier: Series | None, basis: Basis, arrivals: Arrivals) -> Series:
    new = sorted(arrivals.rows.values(), key=lambda rows: rows.time)
    give_tracks(earlier, new)
    remade = np.intersect1d(earlier.times, list(arrivals.rows)) if earlier else np.empty(0)
    footprints = dict(zip(earlier.times, earlier.footprints, strict=True)) if earlier else {}
    footprints |= {rows.time: rows.footprint.packed for rows in new}
    preview = earlier.preview if earlier and earlier.times[-1] > new[-1].time else arrivals.latest_preview
    series, regions, products = (
        joined(getattr(earlier, name, None), [getattr(rows, name) for rows in new], remade)
        for name in ("series", "regions", "products")
    )
    inputs = [*(earlier.provenance.inputs if earlier else ()), *arrivals.records]
    marks = {"SERIESID": basis.series_id} if basis.series_id else {}
    return Series(
        series,
        regions,
        products,
        [footprints[time] for time in products["time"]],
        preview,
        basis.model_id,
        earlier.correction if earlier else "",
        store.Provenance("track", basis.choice.as_options(), inputs, "", marks),
    )


def _with_temperatures(series: Series, sources: Sequence[Source], fail: Fail) -> Series:
    """A DEM may come in a later run than its segmentation. Of two for one segmentation, the first stays."""
    fits = {source.recipe: source for source in sources if source.kind == dem.KIND}
    if not fits:
        return series
    recipes, records = series.products["dem_recipe"], []
    rows, taken = {recipe: row for row, recipe in enumerate(series.products["recipe"].tolist())}, set(recipes.tolist())
    for source in (source for recipe, source in fits.items() if recipe not in taken):
        fit = attempt(source, lambda one: (one.read(), one.record()))
        if isinstance(fit, BadInputError):
            fail(fit)
        elif fit and (row := rows.get(fit[0].source.recipe)) is None:
            log.warning("%s: it was fitted to none of these segmentations, and is left out", source)
        elif fit and row is not None and recipes[row] not in fits:
            labels, flags = series.at(row, "series"), fit[0].segments["flag"]
            for name in DEM_COLUMNS:
                labels[name][:] = fit[0].lookup(name, labels["label"])
            labels["dem_flagged"][: len(flags)] = ~np.isin(flags, (dem.GOOD, dem.EMPTY))
            recipes[row] = source.recipe
            records.append(fit[1])
    return replace(series, provenance=replace(series.provenance, inputs=[*series.provenance.inputs, *records]))


def _with_correction(series: Series, request: Request) -> Series:
    """The table is fetched only if there are rows to correct."""
    table = request.table
    if sensitivity.is_long(series) and (table or not series.products["corrected"].all()):
        series = sensitivity.corrected(series, degradation_table_path(table, request.archive))
    return series


def extend(earlier: Series | None, name: str, sources: Sequence[Source], request: Request, fail: Fail) -> Series | None:
    """The columns of ``earlier`` are used up. Products that cannot be used go to ``fail``; with no others, None."""
    fresh = within_span(earlier, request.span, sources) if earlier and request.span else sources
    basis, arrivals = gather(earlier, name, fresh, request.given, fail)
    series = _with_arrivals(earlier, basis, arrivals) if basis and arrivals.rows else earlier
    if series is None:
        return None
    series = _with_temperatures(series, fresh, fail)
    series = _with_correction(trimmed(series, request.span) if request.span else series, request)
    content = [series.products[column].tolist() for column in ("recipe", "dem_recipe")]
    halves = (
        digest(store.FORMAT_VERSION, series.model_id, series.provenance.settings),
        digest(content, series.correction),
    )
    recipe = "".join(half[:IDENTITY_LENGTH] for half in halves)
    return replace(series, provenance=replace(series.provenance, recipe=recipe))
