"""The curves under an alarm, their new rises, and the map of their latest stretch."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.sizer.columns import Ruler
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.several import curve_names
from solarseg_cli.pipeline.sizer.tabular import Curve, read_curves
from solarseg_cli.pipeline.sizer.timeseries.memory import Memory
from solarseg_cli.pipeline.sizer.timeseries.tails import LATE_SAMPLES, recent_table
from solarseg_cli.pipeline.sizer.timeseries.words import length_in_words
from solarseg_cli.scalespace.features import feature_table
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.result import Axis, ScaleSpace, legend_of, signs, stack
from solarseg_cli.scalespace.timeseries import watching
from solarseg_cli.scalespace.timeseries.rises import Rise, find_rises
from solarseg_cli.scalespace.timeseries.sampling import in_order

FALSE_ALARM = timedelta(days=30)
CHUNK_SAMPLES = 1 << 14
SHOWN_SAMPLES = 512
OF_THE_MAP = ("grid", "horizon", "significance", "threshold")


def key_of(curve: Curve) -> str:
    return f"{curve.path.name}: {curve.y_name}" + (f", label {curve.label}" if curve.label else "")


@dataclass(frozen=True)
class Watch:
    """Curves in order of x. Dates are seconds since 1970, which mean the same from run to run."""

    curves: list[Curve]
    series: list[list[np.ndarray]]  # x and y
    ruler: Ruler
    settings: dict[str, Any]  # for ``watching.watch``
    key: str

    @property
    def zero(self) -> float:
        return float(np.datetime64(self.ruler.epoch, "s").astype(int)) if self.ruler.epoch else 0.0

    def _groups(self) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Curves with the same times are worked on together."""
        groups: dict[bytes, list[int]] = {}
        for number, (x, _) in enumerate(self.series):
            groups.setdefault(x.tobytes(), []).append(number)
        for numbers in groups.values():
            yield numbers, self.series[numbers[0]][0], np.array([self.series[number][1] for number in numbers])

    def _watched(self, x: np.ndarray, y: np.ndarray, first: int, stop: int) -> watching.Watched:
        lead = watching.lead_in(first, self.settings["history"])
        return watching.watch(x[lead:stop], y[:, lead:stop], first=first - lead, **self.settings)

    def examine(self, memory: Memory) -> list[tuple[Curve, Rise]]:
        """The rises that the memory lacked, which it now has, in order of time."""
        new, seen = [], memory.seen.get(self.key, -np.inf)
        for numbers, x, y in self._groups():
            start = max(int(np.searchsorted(x, seen)) - LATE_SAMPLES, 0) // watching.REFRESH * watching.REFRESH
            for first in range(start, len(x), CHUNK_SAMPLES):
                watched = self._watched(x, y, first, first + CHUNK_SAMPLES)
                for row, curve in enumerate(self.curves[number] for number in numbers):
                    known = memory.rises.get(key_of(curve), [])
                    if rises := find_rises(watched, row, known):
                        memory.rises[key_of(curve)] = rises
                        new += [(curve, rise) for rise in rises[len(known) :]]
        if lasts := [float(x[-1]) for x, _ in self.series if len(x)]:
            memory.seen[self.key] = max(lasts)
        return sorted(new, key=lambda pair: (pair[1].seen, -pair[1].score))

    def latest_map(self, memory: Memory) -> ScaleSpace:
        """What the alarm saw in the last samples. Its features are the rises of the memory."""
        grid = np.unique(np.concatenate([x[-SHOWN_SAMPLES:] for x, _ in self.series]))[-SHOWN_SAMPLES:]
        grid = grid if len(grid) else np.array([self.zero])
        cadence = float(np.median(np.diff(grid))) if len(grid) > 1 else 1.0
        usual = np.array(watching.WINDOWS) * cadence / watching.WINDOW_PER_BANDWIDTH
        scale, maps = Axis("bandwidth", np.array(self.settings["bandwidths"] or usual), log=True), {}
        for numbers, x, y in self._groups():
            first = int(np.searchsorted(x, grid[0]))
            watched, columns = self._watched(x, y, first, len(x)), np.searchsorted(grid, x[first:])
            for row, number in enumerate(numbers):
                slope, sd, limit = planes = np.full((3, len(scale), len(grid)), np.nan)
                for plane, own in zip(planes, (watched.slope, watched.sd, watched.threshold), strict=True):
                    plane[:, columns] = own[row, :, own.shape[-1] - len(columns) :]
                found = ScaleSpace(
                    "causal",
                    signs(np.maximum(slope / sd, 0), limit, np.isfinite(limit)),
                    scale,
                    (Axis("x", grid - self.zero),),
                    estimate=slope,
                    sd=sd,
                    statistic=slope / sd,
                    legend=legend_of("rising"),
                    features=self._features(memory.rises.get(key_of(self.curves[number]), []), grid[0]),
                    info={"y": self.curves[number].y_name},
                    arrays={"limit": limit},
                    tables=shown(x[first:] - self.zero, y[row, first:]),
                )
                maps[number] = self.ruler.label(found)
        ordered = [maps[number] for number in sorted(maps)]
        found = stack(ordered, Axis("curve", np.array(curve_names(self.curves)))) if len(maps) > 1 else ordered[0]
        parameters = {"history": self.settings["history"], "one false alarm in": self.rate_in_words()}
        return found.noting(noise="observed", noise_parameters=parameters)

    def _features(self, rises: list[Rise], since: float) -> dict[str, np.ndarray]:
        rows = []
        for rise in (one for one in rises if one.seen >= since):
            width = (rise.seen - rise.start) / watching.WINDOW_PER_BANDWIDTH
            seen, start, until = (one - self.zero for one in (rise.seen, rise.start, rise.until))
            rows.append(("first alarm", seen, start, until, width, width, rise.score))
        return feature_table(rows)

    def rate_in_words(self) -> str:
        if (distance := self.settings["false_alarm"]) is None:
            return f"{watching.FALSE_ALARM_SAMPLES} samples"
        return length_in_words(distance, self.ruler.unit)


def _settings(request: Request, ruler: Ruler, curves: int) -> dict[str, Any]:
    given = request.values
    try:
        usual = ruler.measure(FALSE_ALARM, "false-alarm")
    except UsageError:  # x holds no times
        usual = None
    return {
        "false_alarm": ruler.measure(given["false_alarm"], "false-alarm") if "false_alarm" in given else usual,
        "bandwidths": sorted(set(ruler.measure(given["bandwidths"], "bandwidths"))) if "bandwidths" in given else None,
        "history": given.get("history", watching.HISTORY),
        "sharing": curves,
    }


def open_watch(request: Request, memory: Memory) -> Watch:
    given, paths = request.values, [Path(name) for name in request.inputs]
    for option in request.method.options:
        if option.name in OF_THE_MAP and request.settings.get(option.name) != option.default:
            raise UsageError(f"--{option.name} is not for --alarm, whose level is set by --false-alarm")
    key = json.dumps([[path.name for path in paths], *(given.get(name) for name in ("y", "label"))], ensure_ascii=False)
    history = given.get("history", watching.HISTORY)
    tables = [recent_table(path, given.get("hdu"), memory.seen.get(key), history) for path in paths]
    curves, ruler = read_curves(request, tables)
    if not curves or "y" not in curves[0].arrays:
        raise UsageError(f"{paths[0]}: --alarm watches a curve, so name its column with --y")
    curves = list({key_of(curve): curve for curve in curves}.values())
    watch = Watch(curves, [], ruler, _settings(request, ruler, len(curves)), key)
    for curve in curves:
        x = np.round(curve.arrays["x"] + watch.zero, 3) if ruler.epoch else curve.arrays["x"]
        watch.series.append(in_order(x, curve.arrays["y"]) if len(x) else [x, x])
    return watch
