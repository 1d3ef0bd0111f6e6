"""A map as a summary for --json, and that in plain words."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from solarseg_cli.scalespace.result import SPARSE, ScaleSpace
from solarseg_cli.scalespace.wording import (
    TIME_UNITS,
    length_in_words,
    place_in_words,
    range_in_words,
    short,
    time_unit,
)

Summary = Mapping[str, Any]

LISTED = 50  # features on stdout
POINTS = ("peak", "trough", "jump", "kink", "first alarm", "increase", "decrease", "change", "widening", "narrowing")


def _plain(value: Any) -> Any:
    """As JSON holds it: with null for a number that is not finite."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()), parse_constant=lambda _: None)


def describe(found: ScaleSpace) -> dict[str, Any]:
    rows = zip(*found.features.values(), strict=True)
    along = found.position[0]
    step = np.ptp(along.values) / max(len(along) - 1, 1)
    parts = found.classes.reshape(-1, *found.classes.shape[-2:])  # no temporary of the whole size
    counts = {code: sum(np.count_nonzero(part == code) for part in parts) for code in {*found.legend, SPARSE}}
    summary = {
        "method": found.method,
        "shape": found.classes.shape,
        **found.info,
        "cells": {word: counts[code] for code, word in found.legend.items()},
        "tested": counts[SPARSE] < found.classes.size,
        "position": {"name": along.name, "unit": along.unit, "epoch": along.epoch, "clock": along.clock, "step": step},
        "scale": {"name": found.scale.name, "unit": found.scale.unit, "values": found.scale.values},
        "extra": {axis.name: axis.values for axis in found.extra},
        "extra_units": {axis.name: axis.unit for axis in found.extra},
        "features": [dict(zip(found.features, row, strict=True)) for row in rows],
    }
    return _plain(summary)


def noise_in_words(info: Summary) -> str:
    """Such as "ar1 noise (phi 0.7)". Stacked maps may each have their own."""
    names, parameters = info.get("noise"), info.get("noise_parameters")
    if not names:
        return ""
    fitted = parameters.items() if isinstance(parameters, dict) else ()
    details = ", ".join(f"{key} {short(value)}" for key, value in fitted)
    name = names if isinstance(names, str) else " or ".join(dict.fromkeys(map(str, names)))
    return f"{name} noise" + (f" ({details})" if details else "")


def settings_in_words(info: Summary) -> str:
    parts = [noise_in_words(info)]
    if isinstance(info.get("significance"), float):
        parts.append(
            f"significance {info['significance']:g}" + (f" ({rule})" if (rule := info.get("threshold")) else "")
        )
    elif isinstance(info.get("credibility"), float):
        parts.append(f"credibility {info['credibility']:g} ({info.get('rule')})")
    return ", ".join(filter(None, parts))


def _what(feature: Summary, summary: Summary) -> str:
    """The kind, with its size or period."""
    kind, size, unit = feature["kind"], feature.get("size"), summary.get("x_unit", "")
    if size is not None and kind == "kink" and unit:  # a change of slope
        unit, length = time_unit(feature["scale_min"]) if unit == "s" else (unit, 1)
        return f"{kind} of {size * length:+.3g} per {unit}"
    if summary.get("mode") in ("level", "trend") and "curves" in summary:
        first, second, *_ = summary["curves"]
        return f"{kind} than {first}" if "curve" in feature else f"{second} {kind} than {first}"
    details = [f"period {length_in_words(feature['period'], unit)}"] if feature.get("period") else []
    details += [f"power x {feature['power_ratio']:.2g}"] if feature.get("power_ratio") else []
    return kind + ("" if size is None else f" of {size:+.3g}") + (f" ({', '.join(details)})" if details else "")


def feature_in_words(feature: Summary, summary: Summary) -> str:
    along = summary["position"]
    if along["epoch"] and summary["scale"]["unit"] == "s" and feature["scale_min"] >= 2 * TIME_UNITS["d"]:
        along = along | {"step": TIME_UNITS["d"]}  # its hour means nothing
    at, start, end = (place_in_words(feature[key], along) for key in ("position", "start", "end"))
    where = f"from {start} to {end}" if feature["kind"] not in POINTS and start != end else f"at {at}"
    where += f" (the change came after {start})" if feature["kind"] == "first alarm" else ""
    axes = [(name, unit) for name, unit in summary["extra_units"].items() if name in feature]
    whose = "".join(f"{name} {length_in_words(feature[name], unit)}: " for name, unit in axes)
    low, high, unit = feature["scale_min"], feature["scale_max"], summary["scale"]["unit"]
    scales = f"scale {length_in_words(low, unit)}" if low == high else f"scales {range_in_words(low, high, unit)}"
    return f"{whose}{_what(feature, summary)} {where}, {scales}"


def heading(summary: Summary) -> Iterator[str]:
    """What was analysed, how, and which files were written."""
    points = summary.get("points")
    count = f" of {points:,} points" if isinstance(points, int) else ""
    dropped = summary.get("dropped")
    count += f" ({dropped:,} row{'s' * (dropped > 1)} with missing values dropped)" if dropped else ""
    x, y = summary.get("x"), summary.get("y")
    columns = x and (f"{y} against {x}" if isinstance(y, str) else f"x is {x}")
    content = "; ".join(filter(None, [f"{summary['method']}{count}", columns, settings_in_words(summary)]))
    if "output" not in summary:
        yield content
        return
    yield f"{summary['output']}: {content}{'' if summary['written'] else ' (up to date)'}"
    yield from (f"{summary[kind]}: its {kind}" for kind in ("table", "figure") if summary.get(kind))


def _components(summary: Summary) -> Iterator[str]:
    """A stack has a list for each curve, unless they all have the same."""
    names, lists = summary["extra"].get("curve"), summary["components"]
    each = zip((f"curve {name}: " for name in names), lists, strict=True) if isinstance(lists[0], list) else None
    for whose, components in each or [("", lists)]:
        for number, one in enumerate(components, 1):
            period = length_in_words(one["period"], summary.get("x_unit", ""))
            yield f"{whose}component {number}: period about {period}, sd {one['sd']:.3g}"


def _sampling(summary: Summary) -> Iterator[str]:
    """Of the methods that put a series on a regular cadence. In a stack, only some curves may be."""
    cadence, missing, repeats = (np.array(summary.get(key), float) for key in ("cadence", "missing", "repeats"))
    counts = {"empty slots": np.fmax.reduce(missing, None), "repeated rows, averaged": np.fmax.reduce(repeats, None)}
    if parts := [f"{words}: {count:,.0f}" for words, count in counts.items() if count > 0]:
        yield "; ".join([f"cadence {length_in_words(np.nanmin(cadence), summary.get('x_unit', ''))}", *parts])


def _for_each_map(summary: Summary, key: str) -> Iterator[tuple[str, Any]]:
    """What the maps note under that key, with the name of the curve if they differ."""
    notes = summary.get(key)
    if not isinstance(notes, list):
        notes, names = [notes], [""]
    else:
        names = [f"curve {name}: " for name in summary["extra"].get("curve", ())] or [""] * len(notes)
    return ((name, note) for name, note in zip(names, notes, strict=False) if note)


def _cycles(summary: Summary) -> Iterator[str]:
    for whose, cycle in _for_each_map(summary, "cycle"):
        period = length_in_words(cycle["period"], summary.get("x_unit", ""))
        peak = place_in_words(cycle["first_peak"], summary["position"])
        line = f"{whose}a cycle of period {period} spans {short(cycle['height'])} in y, and first peaks at {peak}"
        if cycle["removed"]:
            line += "; the map is of the data less that cycle"
        elif summary["scale"]["values"][0] > cycle["period"] / 6:  # which smooths away half of a wave
            line += "; narrower --bandwidths show its turns better"
        yield line


def _listed(summary: Summary) -> list[Summary]:
    """The strongest, in their own order; but what is wider than a cycle comes before its many turns."""
    features = summary["features"]
    ranked = sorted(range(len(features)), key=lambda row: -(features[row].get("strength") or 0))
    period = summary["cycle"]["period"] if isinstance(summary.get("cycle"), dict) else 0
    return sorted((features[row] for row in sorted(ranked[:LISTED])), key=lambda one: one["scale_max"] < period)


def in_words(summary: Summary) -> Iterator[str]:
    """For a curve or a sample. A method adds lines of its own as the list ``remarks`` in its ``info``."""
    yield from heading(summary)
    features = summary["features"]
    yield from (feature_in_words(feature, summary) for feature in _listed(summary))
    if len(features) > LISTED:
        yield f"and {len(features) - LISTED} more, all weaker: --json and the table FEATURES have them all"
    describes_only = "distance" in summary or ("components" in summary and "credibility" not in summary)
    if not features and not describes_only:
        yield "no significant feature" if summary["tested"] else "nothing could be tested: the data are too sparse"
    curves = summary["extra"].get("curve", ()) if features and not describes_only else ()
    if quiet := [name for name in curves if all(one.get("curve") != name for one in features)]:
        yield f"no significant feature in curve {', '.join(quiet)}"
    remarks = summary.get("remarks") or ()
    yield from dict.fromkeys(line for one in remarks for line in ([one] if isinstance(one, str) else one or ()))
    yield from _cycles(summary)
    for whose, count in _for_each_map(summary, "strays"):
        yield f"{whose}the grid leaves out {count:,} point{'s' * (count > 1)} far from all the rest"
    if "components" in summary:
        yield from _components(summary)
    yield from _sampling(summary)
