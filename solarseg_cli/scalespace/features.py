"""The features of a curve's map: each peak, trough or significant stretch once, with its range of scales."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.ndimage import label

from solarseg_cli.scalespace.result import CURVATURE, DOWN, SLOPE, SPARSE, UNDECIDED, UP, Columns, ScaleSpace

COLUMNS = ("kind", "position", "start", "end", "scale_min", "scale_max", "strength")
LOPSIDED = 3  # our choice: a slope so many times as strong or as steep as another is a feature of its own
OUTLASTING = 2 / 3  # our choice: so is one that outlasts the other by this share of the rows
APART = 2  # our choice: flanks with a gap of so many times the longer one do not place a turn


@dataclass(slots=True)
class Sighting:
    """A feature in one row, in cells. It lies from ``first`` to ``last``."""

    kind: str
    row: int
    first: int
    last: int
    at: float
    strength: float
    size: float = 0.0  # of a step or a kink
    flanks: tuple["Sighting", ...] = ()  # of a peak or a trough


def feature_table(rows: Iterable[Sequence[Any]]) -> Columns:
    """From rows of COLUMNS, in order of position."""
    ordered = sorted(rows, key=lambda row: row[1])
    return {name: np.array([row[i] for row in ordered], float if i else str) for i, name in enumerate(COLUMNS)}


def _runs(row: int, classes: np.ndarray, strength: np.ndarray, words: dict[int, str]) -> Iterator[Sighting]:
    """Stretches of one class, the sparse ones among them."""
    edges = [0, *(np.flatnonzero(classes[1:] != classes[:-1]) + 1).tolist(), len(classes)]
    for first, stop in pairwise(edges):
        if (code := int(classes[first])) != UNDECIDED:
            part = strength[first:stop]
            at, last = int(part.argmax()), stop - 1
            middle = (first + last) / 2 if part[at] == part[-1] == part[0] else first + at
            yield Sighting("" if code == SPARSE else words[code], row, first, last, middle, float(part[at]))


def _turns(runs: list[Sighting], slope: np.ndarray) -> Iterator[Sighting]:
    """A rise and then a fall make a peak, which is put where the smooth is highest."""
    for left, right in pairwise(runs):
        if left.kind and right.kind and left.kind != right.kind:
            between = slope[left.last : right.first + 1] * (1 if left.kind == SLOPE[UP] else -1)
            top = int(between[:-1].cumsum().argmax())
            drop = between[top] - between[top + 1]
            at = left.last + top + (min(max(between[top] / drop, 0), 1) if drop > 0 else 0.5)
            kind = "peak" if left.kind == SLOPE[UP] else "trough"
            strength = min(left.strength, right.strength)
            yield Sighting(kind, left.row, int(left.at), int(right.at), at, strength, flanks=(left, right))


def link(sightings: Iterable[Sighting]) -> list[list[Sighting]]:
    """Chains from fine rows to coarse. A sighting continues the strongest chain of its kind that lies within it."""
    chains: list[list[Sighting]] = []
    for one in sightings:
        near = [
            chain
            for chain in chains
            if (end := chain[-1]).row < one.row
            and end.kind == one.kind
            and (one.first <= end.at <= one.last or end.first <= one.at <= end.last)
        ]
        if near:
            max(near, key=lambda chain: (chain[-1].row, chain[-1].strength)).append(one)
        else:
            chains.append([one])
    return chains


def _regions(sightings: Iterable[Sighting], classes: np.ndarray) -> list[list[Sighting]]:
    """Those of one class that touch, from row to row."""
    labels, regions = label(classes == UP)[0] - label(classes == DOWN)[0], defaultdict(list)
    for one in sightings:
        regions[labels[one.row, one.first]].append(one)
    return list(regions.values())


def _strongest(region: list[Sighting]) -> Sighting:
    return max(region, key=lambda one: one.strength)


def _halfway(region: list[Sighting]) -> Sighting:
    """In the finest row that is halfway to the full strength."""
    halfway = (_strongest(region).strength + min(one.strength for one in region)) / 2
    return next(one for one in region if one.strength >= halfway)


def _sharpest(region: list[Sighting], slope: np.ndarray) -> Sighting:
    """Wide rows smear a step over its surroundings, so a far steeper slope in a finer row places it."""

    def steepness(one: Sighting) -> float:
        return float(abs(slope[one.row, int(one.at)]))

    usual = _halfway(region)
    steep = [one for one in region if one.row < usual.row and steepness(one) > LOPSIDED * steepness(usual)]
    return max(steep, key=lambda one: one.strength * steepness(one), default=usual)


def _whole(region: list[Sighting], shown: Sighting) -> list[Sighting]:
    """A region as a chain, with its extent in the row of one sighting."""
    strength, row = _strongest(region).strength, shown.row
    own = [one for one in region if one.row == row]
    best = _strongest(own)
    first, last = min(one.first for one in own), max(one.last for one in own)
    return [Sighting(best.kind, end.row, first, last, best.at, strength) for end in (region[0], region[-1])]


def placing(chain: list[Sighting]) -> Sighting:
    """A feature is placed by one of its finer rows: the finest is noisy, and the coarse ones drift."""
    return chain[len(chain) // 5]


def chain_table(chains: Iterable[list[Sighting]], places: np.ndarray, scales: np.ndarray) -> Columns:
    rows, cells = [], np.arange(len(places))
    for chain in chains:
        strength = max(one.strength for one in chain)
        best = placing(chain)
        at, start, end = np.interp([best.at, best.first, best.last], cells, places)
        rows.append((best.kind, at, start, end, scales[chain[0].row], scales[chain[-1].row], strength))
    return feature_table(rows)


def change_table(sightings: Iterable[Sighting], kind: str, places: np.ndarray, scales: np.ndarray) -> Columns:
    """For abrupt changes of one kind, which have a size."""
    chains = sorted(link(sightings), key=lambda chain: placing(chain).at)
    sizes = np.array([placing(chain).size for chain in chains], float)
    return chain_table(chains, places, scales) | {"kind": np.full(len(chains), kind), "size": sizes}


def _turning_or_alone(runs: list[list[Sighting]], classes: np.ndarray, slope: np.ndarray) -> list[list[Sighting]]:
    turns = [turn for row, own in zip(slope, runs, strict=True) for turn in _turns(own, row)]
    slopes = _regions((one for own in runs for one in own if one.kind), classes)
    full, widest = dict[int, float](), dict[int, int]()  # the strength and last row of each sighting's region
    for region in slopes:
        full |= dict.fromkeys(map(id, region), _strongest(region).strength)
        widest |= dict.fromkeys(map(id, region), region[-1].row)

    def dwarfs(one: int, other: int) -> bool:
        return full[one] > LOPSIDED * full[other] or widest[one] - widest[other] > OUTLASTING * len(classes)

    def is_accident(turn: Sighting) -> bool:
        """A strong slope, and a faint one far away."""
        left, right = turn.flanks
        weak, strong = sorted(full[id(one)] for one in turn.flanks)
        longer = max(one.last - one.first + 1 for one in turn.flanks)
        return strong > LOPSIDED * weak and right.first - left.last > APART * longer

    chains = [chain for chain in link(turns) if not all(map(is_accident, chain))]
    pairs = (turn.flanks[::way] for chain in chains for turn in chain for way in (1, -1))
    told = {id(one) for one, other in pairs if not dwarfs(id(one), id(other))}
    alone = (region for region in slopes if told.isdisjoint(map(id, region)))
    return chains + [_whole(region, _sharpest(region, slope)) for region in alone]


def find_features(found: ScaleSpace) -> ScaleSpace:
    """With the features of its (scale, location) classes. The flanks of a turn are listed only if they dwarf it."""
    classes, places, period = found.classes, found.location, found.position[0].period
    strength = np.ones(classes.shape) if found.statistic is None else np.fmax(np.abs(found.statistic), 0)
    slope = classes if found.estimate is None else np.where(np.isnan(found.estimate), 0, found.estimate)
    if period:  # three turns, of which the middle one sees both its neighbours
        once = places < places[0] + period * (1 - 1e-9)
        classes, strength, slope = (np.tile(plane[:, once], 3) for plane in (classes, strength, slope))
        places = np.concatenate([places[once] + turn * period for turn in (-1, 0, 1)])
    words = dict(found.legend)
    runs = [list(_runs(row, classes[row], strength[row], words)) for row in range(len(classes))]
    if words[UP] == SLOPE[UP]:
        chains = _turning_or_alone(runs, classes, slope)
    elif words[UP] == CURVATURE[UP]:  # two bumps stay two, though they merge at wide scales
        chains = link(one for own in runs for one in own if one.kind)
    else:
        shown = _strongest if found.scale.name == "bandwidth" else _halfway  # a long window blurs a change
        regions = _regions((one for own in runs for one in own if one.kind), classes)
        chains = [_whole(region, shown(region)) for region in regions]
    table = chain_table(chains, places, found.scale.values)
    if period:
        middle = np.floor((table["position"] - found.location[0]) / period + 1e-9) == 0
        table = {name: column[middle] for name, column in table.items()}
    return replace(found, features=table)


def withdrawn(found: ScaleSpace, doubtful: np.ndarray) -> ScaleSpace:
    """With any flags in those cells undecided, and the features that remain."""
    return find_features(replace(found, classes=np.where(found.flagged & doubtful, np.int8(UNDECIDED), found.classes)))
