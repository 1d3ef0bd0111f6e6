"""What `solarseg track` does, from its arguments to its summary."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.evolution.events import EVENTS
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.summaries import rows_of
from solarseg_cli.pipeline.track import outlines
from solarseg_cli.pipeline.track.destination import Destination
from solarseg_cli.pipeline.track.extending import Request, extend
from solarseg_cli.pipeline.track.sources import find_sources
from solarseg_cli.products.series import TIME, Series


def _describe(series: Series) -> dict[str, Any]:
    """The tables' rows of the latest time, and counts of the rest."""
    latest = {name: series.at(-1, name) for name in ("series", "regions")}
    return {
        "times": len(series.times),
        "first": str(series.times[0]),
        "last": str(series.times[-1]),
        "corrected": bool(series.correction),
        "model_id": series.model_id,
        "band": series.band,
        "settings": series.provenance.settings,
        "tracks": len(np.unique(series.regions["track_id"])),
        "events": {event: int(np.count_nonzero(series.events["event"] == event)) for event in EVENTS},
    } | {name: rows_of(rows | {"time": rows["time"].astype(str)}) for name, rows in latest.items()}


def run_track(
    inputs: Sequence[str],
    output: str | None,
    options: Mapping[str, Any],
    *,
    outline_target: str | None,
    plot: bool,
    overwrite: bool,
    protected: Sequence[Path],
) -> dict[str, Any]:
    request, paths, failures = Request.of(options), [Path(name) for name in inputs], list[BadInputError]()
    if plot and output is None:
        raise UsageError("--plot writes the figure beside the product, so it needs -o")
    tables = [Path(request.table)] if request.table else []
    destination = Destination.of(output, paths, [*tables, *protected], overwrite) if output else None
    if destination:
        paths = [path for path in paths if not destination.holds(path)]  # as in products/*.fits
    if outline_target:
        outlines.claim_outlines(outline_target, destination.files if destination else [], overwrite=overwrite)
    with destination.held() if destination else nullcontext():
        earlier = destination.earlier(request.given) if destination else None
        held, recipe = (earlier.times, earlier.provenance.recipe) if earlier else (np.empty(0, TIME), "")
        sources = find_sources(paths, earlier, failures.append)
        series = extend(earlier, output or "", sources, request, failures.append)
        del earlier  # as large as the series, and writing needs room
        if series is None:
            raise failures[0] if failures else BadInputError(f"{inputs[0]}: there is no segmentation here")
        delivered = destination.deliver(series, recipe, plot=plot) if destination else {}
        tally = Tally()
        for failure in failures:
            tally.add(failure)
        if outline_target:
            outlines.write_outlines(outline_target, series, sources, overwrite=overwrite)
    outcome = {key: tally.summary()[key] for key in ("failed", "status")}
    return (
        delivered
        | {"outlines": outline_target, "added": len(np.setdiff1d(series.times, held))}
        | _describe(series)
        | outcome
    )
