"""From posterior draws, through a filter for each row, to a map of credible signs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.bases import Basis, Filter
from solarseg_cli.scalespace.images.gaps import clear_of_gaps
from solarseg_cli.scalespace.images.gaussian import LEAST_CELLS
from solarseg_cli.scalespace.images.judging import Judging, Verdicts, View
from solarseg_cli.scalespace.images.layers import Layers
from solarseg_cli.scalespace.images.posteriors import Draws
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, UP, ScaleSpace

LEGEND = {UP: "positive", DOWN: "negative", UNDECIDED: "undecided", SPARSE: "not tested"}
MAX_TALLY_CELLS = 60_000_000  # over all rows: 4096² with the default widths
WITNESS = 0.8  # our choice: the share of the band's width that the witness must pass

Usable = Callable[[cosines.Shape, float], np.ndarray]


@dataclass(frozen=True)
class Row:
    multiplier: Filter
    finest: float  # the width in pixels below which it passes next to nothing
    background: Filter | None = None  # for a band of scales: all that is coarser
    witness: Filter | None = None  # a smoother with as much noise and no negative lobes, which must agree
    tracked: bool = True  # whether its regions are features


def _view(row: Row, basis: Basis, draws: Draws, usable: Usable, shown: np.ndarray | None) -> View:
    cells = basis.cells(row.finest)
    tested, factors = usable(cells, row.finest), basis.factors(row.multiplier, cells).astype(np.float32)
    if shown is not None:
        tested = tested & (cosines.resized(shown.astype(np.float32), cells) > 0)
    factors[np.abs(factors) < 1e-12] = 0  # subnormal numbers are slow
    return View(basis.filter(factors, cells), tested, draws.spread.after(factors) if draws.spread else None)


def credible_map(
    method: str,
    layers: Layers,
    basis: Basis,
    draws: Draws,
    rows: Sequence[Row],
    usable: Usable,
    asked: Judging,
    brightness: np.ndarray | None,
    info: Mapping[str, Any],
) -> ScaleSpace:
    """Each rule after the first gives an array of its name. Contrasts are against ``brightness``."""
    if sum(math.prod(basis.cells(row.finest)) for row in rows) > MAX_TALLY_CELLS:
        raise UsageError("so many fine scales of so large an image do not fit in memory; use fewer, or a cutout")
    verdicts = Verdicts(draws, [_view(row, basis, draws, usable, layers.canvas.shown) for row in rows], asked)

    def filtered(multiplier: Filter, cells: cosines.Shape) -> np.ndarray:
        return basis.filter(basis.factors(multiplier, cells), cells)(draws.mean[None])[0].astype(np.float32)

    rule, *further = asked.rules
    others, previews = {one: np.empty_like(layers.classes) for one in further}, []
    for index, row in enumerate(rows):
        cells = basis.cells(row.finest, LEAST_CELLS)
        mean, clear = filtered(row.multiplier, cells), usable(cells, row.finest)
        for one, classes in others.items():
            layers.set_classes(index, verdicts.classes(one, index, mean), clear)
            classes[index] = layers.classes[index]
        level = None if brightness is None else cosines.resized(brightness, cells)
        if row.background:
            level = filtered(row.background, cells)
            level = np.maximum(np.abs(level), np.abs(level + mean))
        sd = cosines.resized(verdicts.rows[index].sd, cells)
        classes = verdicts.classes(rule, index, mean)
        if row.witness and rule == "band" and classes.any():
            classes *= classes * filtered(row.witness, cells) > WITNESS * float(verdicts.band_widths(rule)[index]) * sd
        layers.add_levels(index, classes, clear, mean, sd, level, tracked=row.tracked)
        if not layers.keeps_planes:
            previews.append(layers.preview(cosines.resized(mean, layers.canvas.shape)))
    arrays = {one.replace("-", "_"): classes for one, classes in others.items()}
    return layers.result(
        method,
        legend=LEGEND,
        threshold=verdicts.band_widths(rule) if rule.startswith("band") else None,
        arrays=arrays | ({"estimate_preview": np.array(previews)} if previews else {}),
        info={**info, **draws.notes, "rule": rule, "credibility": asked.credibility, "draws": verdicts.count},
    )


def clear_of(depth: np.ndarray | None) -> Usable:
    """Draws are right up to the border, so only gaps are kept clear of."""
    return lambda cells, width: np.ones(cells, bool) if depth is None else clear_of_gaps(depth, cells, width)
