"""A map as a summary for --json, and that in plain words."""

import json
import math
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from solarseg_cli import times
from solarseg_cli.scalespace.result import SPARSE, ScaleSpace

LISTED = 50  # features on stdout
POINTS = ("peak", "trough", "jump", "kink", "first alarm")  # other kinds of feature are stretches


def _plain(value: Any) -> Any:
    """As JSON holds it: with null for a number that is not finite."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()), parse_constant=lambda _: None)


def describe(found: ScaleSpace) -> dict[str, Any]:
    rows = zip(*found.features.values(), strict=True)
    along = found.position[0]
    step = np.ptp(along.values) / max(len(along) - 1, 1)
    summary = {
        "method": found.method,
        "shape": found.classes.shape,
        **found.info,
        "cells": {word: int(np.count_nonzero(found.classes == code)) for code, word in found.legend.items()},
        "tested": bool((found.classes != SPARSE).any()),
        "position": {"name": along.name, "unit": along.unit, "epoch": along.epoch, "step": step},
        "scale": {"name": found.scale.name, "unit": found.scale.unit, "values": found.scale.values},
        "extra": {axis.name: axis.values for axis in found.extra},
        "features": [dict(zip(found.features, row, strict=True)) for row in rows],
    }
    return _plain(summary)


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def noise_in_words(info: Mapping[str, Any]) -> str:
    """Such as "ar1 noise (phi 0.7)". Stacked maps may each have their own."""
    names, parameters = info.get("noise"), info.get("noise_parameters")
    if not names:
        return ""
    fitted = parameters.items() if isinstance(parameters, dict) else ()
    details = ", ".join(f"{key} {_short(value)}" for key, value in fitted)
    name = names if isinstance(names, str) else " or ".join(dict.fromkeys(map(str, names)))
    return f"{name} noise" + (f" ({details})" if details else "")


def settings_in_words(info: Mapping[str, Any]) -> str:
    parts = [noise_in_words(info)]
    if isinstance(info.get("significance"), float):
        parts.append(
            f"significance {info['significance']:g}" + (f" ({rule})" if (rule := info.get("threshold")) else "")
        )
    elif isinstance(info.get("credibility"), float):
        parts.append(f"credibility {info['credibility']:g} ({info.get('rule')})")
    return ", ".join(filter(None, parts))


def place_in_words(value: float, axis: Mapping[str, Any]) -> str:
    """As exactly as the grid allows."""
    if axis["epoch"]:
        unit = "ms" if axis["step"] < 0.5 else "s" if axis["step"] < 30 else "m" if axis["step"] < 86400 else "D"
        moment = np.datetime64(axis["epoch"], "ms") + np.timedelta64(round(value * 1e3), "ms")
        return str((moment + np.array(1, f"m8[{unit}]").astype("m8[ms]") // 2).astype(f"M8[{unit}]")).replace("T", " ")
    step = axis["step"] or 1
    digits = max(math.floor(math.log10(abs(value) or step)) - math.floor(math.log10(step)) + 1, 1)
    return f"{float(f'{value:.{digits}g}'):.15g}"


def _scales_in_words(low: float, high: float, scale: Mapping[str, Any]) -> str:
    if scale["unit"] == "s":
        first, last = (times.in_words(timedelta(seconds=min(value, 1e13))) for value in (low, high))
        first = first.split()[0] if first.split()[1] == last.split()[1] else first
    else:
        first, last = f"{float(f'{low:.3g}'):g}", f"{float(f'{high:.3g}'):g} {scale['unit']}".strip()
    return f"scale {last}" if low == high else f"scales {first} to {last}"


def feature_in_words(feature: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    at, start, end = (place_in_words(feature[key], summary["position"]) for key in ("position", "start", "end"))
    where = f"from {start} to {end}" if feature["kind"] not in POINTS and start != end else f"at {at}"
    where += f" (the change came after {start})" if feature["kind"] == "first alarm" else ""
    whose = "".join(f"{name} {_short(feature[name])}: " for name in summary["extra"] if name in feature)
    size = f" of {feature['size']:+.3g}" if feature.get("size") is not None else ""
    scales = _scales_in_words(feature["scale_min"], feature["scale_max"], summary["scale"])
    return f"{whose}{feature['kind']}{size} {where}, {scales}"


def heading(summary: Mapping[str, Any]) -> Iterator[str]:
    """What was analysed, how, and which files were written."""
    points = summary.get("points")
    count = f" of {np.sum(points):,} points" if isinstance(points, int) else ""
    dropped = f" ({summary['dropped']:,} rows with missing values dropped)" if summary.get("dropped") else ""
    content = "; ".join(filter(None, [f"{summary['method']}{count}{dropped}", settings_in_words(summary)]))
    if "output" not in summary:
        yield content
        return
    yield f"{summary['output']}: {content}{'' if summary['written'] else ' (up to date)'}"
    if summary["figure"]:
        yield f"{summary['figure']}: its figure"


def in_words(summary: Mapping[str, Any]) -> Iterator[str]:
    """A method adds lines of its own as the list ``remarks`` in its ``info``."""
    yield from heading(summary)
    features = summary["features"]
    yield from (feature_in_words(feature, summary) for feature in features[:LISTED])
    if len(features) > LISTED:
        yield f"and {len(features) - LISTED} more: --json and the table FEATURES have them all"
    if not features and "distance" not in summary:
        yield "no significant feature" if summary["tested"] else "nothing could be tested: the data are too sparse"
    remarks = summary.get("remarks") or ()
    yield from dict.fromkeys(line for one in remarks for line in ([one] if isinstance(one, str) else one or ()))
