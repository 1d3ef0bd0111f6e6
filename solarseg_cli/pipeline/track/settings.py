"""Which regions to follow: the options as typed, and what they come to for one model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from solarseg_cli.evolution.surface import SOLAR_RADIUS_MM
from solarseg_cli.pipeline.parsing import ARCSEC, NUMBER, all_parsed, is_unset, items, parsed, squeezed
from solarseg_cli.pipeline.settings import MAX_K

LEAST_AREA_ARCSEC2 = 1500.0  # SPoCA's, for active regions
LEAST_SHARE_OF_FIELD = 0.01  # our choice, for cutouts too small to hold that
FEW_LABELS = 5  # up to this k, all are followed by default
ARCSEC_PER_MM = 959.63 / SOLAR_RADIUS_MM  # at 1 au, so that the limit does not move with the seasons
AREA = re.compile(rf"({NUMBER})(?:(?:(mm)|({ARCSEC}))(?:\^?2|\*\*2|²)|(px|pix|pixels?))?")
TERM = re.compile(r"(\d+)(?:-(\d+))?|saturated")
WHOLE_CHOICES = ("all", "joined")


def _terms(value: Any) -> list[str]:
    parts = items(value) if not isinstance(value, str) else [value]
    terms = [term for part in parts for term in items(re.sub(r"\s*([-+])\s*", r"\1", str(part).lower()))]
    plain = all(TERM.fullmatch(term) if "+" not in term else _is_sum(term) for term in terms)
    if not terms or not (plain or (len(terms) == 1 and terms[0] in WHOLE_CHOICES)):
        raise ValueError("must be all, joined, or labels such as 1,3,saturated, a range such as 1-4, or a sum: 1+2")
    return terms


def _is_sum(term: str) -> bool:
    return all(part.isdecimal() or part == "saturated" for part in term.split("+"))


def _groups(terms: list[str], k: int) -> list[list[int]]:
    everything = list(range(1, k + 2))
    if terms[0] in WHOLE_CHOICES:
        return [everything] if terms[0] == "joined" else [[label] for label in everything]
    groups = []
    for term in terms:
        numbers = [min(int(part), MAX_K + 2) for part in re.split("[-+]", term.replace("saturated", str(k + 1)))]
        if not set(numbers) <= set(everything):
            raise ValueError(f"labels run from 1 to {k}, and {k + 1} is saturated")
        groups += [[one] for one in range(min(numbers), max(numbers) + 1)] if "-" in term else [sorted(numbers)]
    if len({label for group in groups for label in group}) < sum(map(len, groups)):
        raise ValueError("names a label twice")
    return sorted(groups)


def _area(value: Any) -> re.Match[str]:
    parts = AREA.fullmatch(squeezed(value))
    if not parts or not 0 <= float(parts[1]) < 1e12 or (float(parts[1]) and not any(parts.groups()[1:])):
        raise ValueError("must be an area with its unit, such as 1500arcsec2, 800Mm2 or 250px")
    return parts


@dataclass(frozen=True)
class Choice:
    """Each group of labels is followed as one."""

    groups: list[list[int]]
    least_arcsec2: float

    @classmethod
    def of(cls, options: Mapping[str, Any], k: int, pixel_arcsec: float) -> Self:
        groups = parsed("label", options["label"], lambda value: _groups(_terms(value), k))
        number, in_mm, in_arcsec, _ = parsed("min_area", options["min-area"], _area).groups()
        side = ARCSEC_PER_MM if in_mm else 1 if in_arcsec else pixel_arcsec
        return cls(groups, float(f"{float(number) * side**2:.10g}"))

    def as_options(self) -> dict[str, str]:
        labels = ",".join("+".join(map(str, group)) for group in self.groups)
        return {"label": labels, "min-area": f"{self.least_arcsec2:.10g}arcsec2"}


def given_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that have a value, under their long names, checked as far as they can be without a product."""
    given = {name: value for name, value in options.items() if not is_unset(value)}
    all_parsed(given, {"label": _terms, "min_area": _area}, ("span", "degradation_table"))
    return {name.replace("_", "-"): value for name, value in given.items()}


def default_options(k: int, field_arcsec2: float, masks: list[str]) -> dict[str, Any]:
    """The labels between the extremes form a lace whose many pieces would be most of the table, and mean little."""
    ends = "all" if k <= FEW_LABELS else [1, k, k + 1]
    least = min(LEAST_AREA_ARCSEC2, float(f"{LEAST_SHARE_OF_FIELD * field_arcsec2:.2g}"))
    return {"label": "joined" if "coronal-hole" in masks else ends, "min-area": f"{least}arcsec2"}
