"""The maps of time series in plain words."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from solarseg_cli import times
from solarseg_cli.pipeline.sizer import words

MOMENTS = ("increase", "decrease", "change", "widening", "narrowing")  # kinds of feature that happen at one time


def length_in_words(value: float, unit: str) -> str:
    return times.in_words(timedelta(seconds=min(value, 1e13))) if unit == "s" else f"{value:.3g} {unit}".strip()


def _feature(feature: dict[str, Any], unit: str) -> dict[str, Any]:
    details = [f"period {length_in_words(feature['period'], unit)}"] if feature.get("period") else []
    details += [f"power x {feature['power_ratio']:.2g}"] if feature.get("power_ratio") else []
    changes = {"kind": f"{feature['kind']} ({', '.join(details)})"} if details else {}
    if feature["kind"] in (*MOMENTS, *words.POINTS):
        changes |= {"start": feature["position"], "end": feature["position"]}
    return feature | changes


def _per_curve(summary: Mapping[str, Any], key: str) -> list[tuple[str, Any]]:
    """Each curve's own list under that key, with the words that name the curve."""
    names, value = summary["extra"].get("curve"), summary[key]
    if names and isinstance(value[0], list):
        return [(f"curve {name}: ", own) for name, own in zip(names, value, strict=True)]
    return [("", value)]


def _sampling(summary: Mapping[str, Any]) -> Iterator[str]:
    counts = {"empty slots": np.max(summary["missing"]), "repeated rows, averaged": np.max(summary["repeats"])}
    if parts := [f"{words}: {count:,}" for words, count in counts.items() if count]:
        yield "; ".join([f"cadence {length_in_words(float(np.min(summary['cadence'])), summary['x_unit'])}", *parts])


def in_words(summary: Mapping[str, Any]) -> Iterator[str]:
    unit = summary["x_unit"]
    lines = list(words.in_words({**summary, "features": [_feature(one, unit) for one in summary["features"]]}))
    if "components" in summary:
        if "credibility" not in summary:  # nothing was tested
            lines.remove("no significant feature")
        lines += [
            f"{whose}component {number}: period about {length_in_words(one['period'], unit)}, sd {one['sd']:.3g}"
            for whose, components in _per_curve(summary, "components")
            for number, one in enumerate(components, 1)
        ]
    yield from lines
    yield from _sampling(summary)
