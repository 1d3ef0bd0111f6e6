"""The map of what an alarm saw in its last samples."""

import numpy as np

from solarseg_cli.pipeline.sizer.several import curve_names
from solarseg_cli.pipeline.sizer.timeseries.memory import Memory
from solarseg_cli.pipeline.sizer.timeseries.watching import Watch, key_of
from solarseg_cli.scalespace.features import feature_table
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of, signs, stack
from solarseg_cli.scalespace.timeseries import watching
from solarseg_cli.scalespace.timeseries.rises import Rise

SHOWN_SAMPLES = 512


def latest_map(watch: Watch, memory: Memory) -> ScaleSpace:
    """Its features are the rises of the memory."""
    grid = np.unique(np.concatenate([x[-SHOWN_SAMPLES:] for x, _ in watch.series]))[-SHOWN_SAMPLES:]
    grid = grid if len(grid) else np.array([watch.zero])
    cadence = float(np.median(np.diff(grid))) if len(grid) > 1 else 1.0
    usual = np.array(watching.WINDOWS) * cadence / watching.WINDOW_PER_BANDWIDTH
    scale, maps = Axis("bandwidth", np.array(watch.settings["bandwidths"] or usual), log=True), {}
    for numbers, x, y in watch.groups():
        first = int(np.searchsorted(x, grid[0]))
        watched, columns = watch.watched(x, y, first, len(x)), np.searchsorted(grid, x[first:])
        for row, number in enumerate(numbers):
            slope, sd, limit = planes = np.full((3, len(scale), len(grid)), np.nan)
            for plane, own in zip(planes, (watched.slope, watched.sd, watched.threshold), strict=True):
                plane[:, columns] = own[row, :, own.shape[-1] - len(columns) :]
            found = ScaleSpace(
                "causal",
                signs(np.maximum(slope / sd, 0), limit, np.isfinite(limit)),
                scale,
                (Axis("x", grid - watch.zero),),
                estimate=slope,
                sd=sd,
                statistic=slope / sd,
                legend=legend_of("rising"),
                features=_features(watch, memory.rises.get(key_of(watch.curves[number]), []), grid[0]),
                info={"y": watch.curves[number].y_name},
                arrays={"limit": limit},
                tables=shown(x[first:] - watch.zero, y[row, first:]),
            )
            maps[number] = watch.ruler.label(found)
    ordered = [maps[number] for number in sorted(maps)]
    found = stack(ordered, Axis("curve", np.array(curve_names(watch.curves)))) if len(maps) > 1 else ordered[0]
    parameters = {"history": watch.settings["history"], "one false alarm in": watch.rate_in_words()}
    return found.noting(noise="observed", noise_parameters=parameters)


def _features(watch: Watch, rises: list[Rise], since: float) -> dict[str, np.ndarray]:
    rows = []
    for rise in (one for one in rises if one.seen >= since):
        width = (rise.seen - rise.start) / watching.WINDOW_PER_BANDWIDTH
        seen, start, until = (one - watch.zero for one in (rise.seen, rise.start, rise.until))
        rows.append(("first alarm", seen, start, until, width, width, rise.score))
    return feature_table(rows)
