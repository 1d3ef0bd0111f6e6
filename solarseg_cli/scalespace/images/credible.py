"""From posterior draws, through a filter for each row, to a map of credible signs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.bases import Basis, Filter
from solarseg_cli.scalespace.images.gaps import clear_of_gaps
from solarseg_cli.scalespace.images.gaussian import LEAST_CELLS
from solarseg_cli.scalespace.images.judging import Verdicts, View
from solarseg_cli.scalespace.images.layers import Layers
from solarseg_cli.scalespace.images.posteriors import Draws
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, UP, ScaleSpace

LEGEND = {UP: "positive", DOWN: "negative", UNDECIDED: "undecided", SPARSE: "not tested"}
MAX_TALLY_CELLS = 60_000_000  # over all rows; each takes about 40 bytes

Usable = Callable[[cosines.Shape, float], np.ndarray]


@dataclass(frozen=True)
class Row:
    multiplier: Filter
    finest: float  # the width in pixels below which it passes next to nothing
    background: Filter | None = None  # for a band of scales: all that is coarser
    tracked: bool = True  # whether its regions are features


def credible_map(
    method: str,
    layers: Layers,
    basis: Basis,
    draws: Draws,
    rows: Sequence[Row],
    usable: Usable,
    rules: str | Sequence[str],
    credibility: float,
    brightness: np.ndarray | None,
    info: Mapping[str, Any],
) -> ScaleSpace:
    """The first rule gives the classes; each further one an array of its name. Contrasts are against ``brightness``."""
    rules, shown = [rules] if isinstance(rules, str) else list(dict.fromkeys(rules)), layers.canvas.shown
    lattices = [basis.cells(row.finest) for row in rows]
    if sum(down * across for down, across in lattices) > MAX_TALLY_CELLS:
        raise UsageError("so many fine scales of so large an image do not fit in memory; use fewer, or a cutout")
    views = []
    for row, cells in zip(rows, lattices, strict=True):
        tested = usable(cells, row.finest)
        if shown is not None:
            tested = tested & (cosines.resized(shown.astype(np.float32), cells) > 0)
        views.append(View(basis.filter(row.multiplier, cells), tested))
    verdicts = Verdicts(draws, views, rules, credibility)

    lattices = [basis.cells(row.finest, LEAST_CELLS) for row in rows]
    means = [basis.filter(row.multiplier, one)(draws.mean[None])[0] for row, one in zip(rows, lattices, strict=True)]
    clear = [usable(cells, row.finest) for row, cells in zip(rows, lattices, strict=True)]
    others = {}
    if not layers.keeps_planes:
        others["estimate_preview"] = np.array(
            [layers.preview(cosines.resized(one, layers.canvas.shape)) for one in means]
        )
    for rule in rules[1:]:
        for index, classes in enumerate(verdicts.classes(rule, means)):
            layers.set_classes(index, classes, clear[index])
        others[rule.replace("-", "_")] = layers.classes.copy()
    for index, classes in enumerate(verdicts.classes(rules[0], means)):
        sd = cosines.resized(verdicts.rows[index].sd, lattices[index])
        level = None if brightness is None else cosines.resized(brightness, lattices[index])
        if background := rows[index].background:
            level = basis.filter(background, lattices[index])(draws.mean[None])[0]
            level = np.maximum(np.abs(level), np.abs(level + means[index]))
        layers.add_levels(index, classes, clear[index], means[index], sd, level, tracked=rows[index].tracked)
    found = layers.result(
        method,
        legend=LEGEND,
        arrays=others,
        info={**info, **draws.notes, "rule": rules[0], "credibility": credibility, "draws": draws.count},
    )
    return replace(found, threshold=verdicts.band_widths(rules[0])) if rules[0].startswith("band") else found


def clear_of(depth: np.ndarray | None) -> Usable:
    """Draws are right up to the border, so only gaps are kept clear of."""
    return lambda cells, width: np.ones(cells, bool) if depth is None else clear_of_gaps(depth, cells, width)
