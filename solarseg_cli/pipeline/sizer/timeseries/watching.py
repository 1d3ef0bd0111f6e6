"""The curves under an alarm, and their new rises."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.ruler import Ruler
from solarseg_cli.pipeline.sizer.tabular import Curve, read_curves
from solarseg_cli.pipeline.sizer.timeseries.echoes import Label, is_echo
from solarseg_cli.pipeline.sizer.timeseries.memory import LATE_SAMPLES, Memory
from solarseg_cli.pipeline.sizer.timeseries.tails import recent_table
from solarseg_cli.scalespace.timeseries import watching
from solarseg_cli.scalespace.timeseries.rises import Rise, find_rises
from solarseg_cli.scalespace.timeseries.sampling import in_order
from solarseg_cli.scalespace.wording import length_in_words

FALSE_ALARM = timedelta(days=30)
CHUNK_SAMPLES = 1 << 14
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
    segments: bool  # whether the labels are those of `track`, which share out one image

    @property
    def zero(self) -> float:
        return float(np.datetime64(self.ruler.epoch, "s").astype(int)) if self.ruler.epoch else 0.0

    def groups(self) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
        """Curves with the same times are worked on together."""
        groups: dict[bytes, list[int]] = {}
        for number, (x, _) in enumerate(self.series):
            groups.setdefault(x.tobytes(), []).append(number)
        for numbers in groups.values():
            yield numbers, self.series[numbers[0]][0], np.array([self.series[number][1] for number in numbers])

    def watched(self, x: np.ndarray, y: np.ndarray, first: int, stop: int) -> watching.Watched:
        lead = watching.lead_in(first, self.settings["history"])
        return watching.watch(x[lead:stop], y[:, lead:stop], first=first - lead, **self.settings)

    def examine(self, memory: Memory) -> list[tuple[Curve, Rise]]:
        """The rises to announce, in order of time. The memory then has all, as far back as a later run will look."""
        times, counts = np.unique(np.concatenate([x for x, _ in self.series]), return_counts=True)
        new, since = [], memory.first_unseen(self.key, times, counts)
        for numbers, x, y in self.groups():
            for first in range(int(np.searchsorted(x, since)), len(x), CHUNK_SAMPLES):
                watched = self.watched(x, y, first, first + CHUNK_SAMPLES)
                watched.threshold[..., watched.x < x[first]] = np.nan  # a second test would be a second chance
                for row, curve in enumerate(self.curves[number] for number in numbers):
                    known = memory.rises.get(key_of(curve), [])
                    if rises := find_rises(watched, row, known):
                        memory.rises[key_of(curve)] = rises
                        new += [(curve, rise) for rise in rises[len(known) :]]
        new = [pair for pair in new if not (self.segments and self._is_echo(*pair, memory))]
        for curve, (x, _) in zip(self.curves, self.series, strict=True):
            if len(x):
                memory.forget(key_of(curve), x[watching.lead_in(len(x) - LATE_SAMPLES, self.settings["history"])])
        memory.see(self.key, times, counts)
        return sorted(new, key=lambda pair: (pair[1].seen, -pair[1].slope))

    def _is_echo(self, curve: Curve, rise: Rise, memory: Memory) -> bool:
        labels = {
            one.label: Label(x, y, memory.rises.get(key_of(one), ()))
            for one, (x, y) in zip(self.curves, self.series, strict=True)
            if len(x) and (one.path, one.y_name) == (curve.path, curve.y_name)
        }
        return is_echo(rise, labels.pop(curve.label), list(labels.values()))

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
    choice = [given.get("y"), given.get("label"), *([given["groups"]] if "groups" in given else [])]
    key = json.dumps([[path.name for path in paths], *choice], ensure_ascii=False)
    reach = given.get("hdu"), memory.last_seen(key), given.get("history", watching.HISTORY)
    tables = [request.tables.get(name) or recent_table(Path(name).expanduser(), *reach) for name in request.inputs]
    curves, ruler = read_curves(request, tables)
    if not curves or "y" not in curves[0].arrays:
        raise UsageError(f"{paths[0]}: --alarm watches a curve, so name its column with --y")
    curves = list({key_of(curve): curve for curve in curves}.values())
    segments = all({"label", "npix"} <= table.columns.keys() for table in tables) and "groups" not in given
    watch = Watch(curves, [], ruler, _settings(request, ruler, len(curves)), key, segments)
    for curve in curves:
        x = np.round(curve.arrays["x"] + watch.zero, 3) if ruler.epoch else curve.arrays["x"]
        watch.series.append(in_order(x, curve.arrays["y"]) if len(x) else [x, x])
    return watch
