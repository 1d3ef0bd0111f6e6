"""Several curves in one call, with the level held over all of them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.sizer.columns import takes_all_labels
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.ruler import Ruler
from solarseg_cli.pipeline.sizer.tabular import Curve, analyse, keywords
from solarseg_cli.scalespace.grids import make_plan
from solarseg_cli.scalespace.result import Axis, ScaleSpace, stack

LEAST_ROWS = 20  # a label with fewer values is all but empty, as that of saturated pixels mostly is
TAIL_DRAWS = 2  # simulations expected beyond a threshold


def curve_names(curves: list[Curve]) -> list[str]:
    """By whatever tells them apart."""
    parts = zip(*((curve.path.name, curve.y_name, curve.label) for curve in curves), strict=True)
    telling = [part for part in parts if len(set(part)) > 1] or [tuple(map(str, range(1, len(curves) + 1)))]
    names = [" ".join(words) for words in zip(*telling, strict=True)]
    return names if len(set(names)) == len(names) else [f"{name} ({n})" for n, name in enumerate(names, 1)]


def _shares(request: Request, curves: list[Curve], settings: dict[str, Any]) -> dict[str, Any]:
    """Each curve gets an equal share of the significance (Bonferroni), as the curves may be dependent."""
    changes = dict[str, Any]()
    if "significance" in settings:
        changes["significance"] = settings["significance"] / len(curves)
        if "resamples" in settings:
            changes["resamples"] = max(settings["resamples"], math.ceil(TAIL_DRAWS / changes["significance"]))
    if "credibility" in settings:
        changes["credibility"] = 1 - (1 - settings["credibility"]) / len(curves)
        if "draws" in settings:
            changes["draws"] = max(settings["draws"], math.ceil(TAIL_DRAWS / (1 - changes["credibility"])))
    first = curves[0].arrays["x"]
    alike = all(np.array_equal(curve.arrays["x"], first) for curve in curves)
    if not alike and "grid" not in settings and any(option.name == "grid" for option in request.method.options):
        x = np.concatenate([curve.arrays["x"] for curve in curves])
        grid = make_plan(x, bandwidths=settings.get("bandwidths")).grid
        changes["grid"] = grid[0], grid[-1], len(grid)
    return changes


def _like(one: ScaleSpace, first: ScaleSpace) -> bool:
    pairs = zip((one.scale, *one.position), (first.scale, *first.position), strict=True)
    return one.classes.shape == first.classes.shape and all(
        np.allclose(a.values, b.values, 1e-3 * a.log, 1e-3 * np.ptp(b.values) * (not a.log)) for a, b in pairs
    )


def _numbered(found: ScaleSpace) -> ScaleSpace:
    """Where each curve has its own values on an extra axis, they go into its notes, and the axis counts them."""
    axis = found.extra[0]

    def renumbered(table: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        if axis.name not in table:
            return table
        return table | {axis.name: (table[axis.name][:, None] == axis.values).argmax(axis=1) + 1}

    return replace(
        found,
        extra=(Axis(axis.name, np.arange(len(axis)) + 1), *found.extra[1:]),
        features=renumbered(found.features),
        tables={name: renumbered(table) for name, table in found.tables.items()},
    ).noting(**{f"{axis.name} values": axis.values.tolist()})


def _stacked(maps: dict[str, ScaleSpace], origin: str) -> ScaleSpace:
    first, *rest = parts = list(maps.values())
    if not all(_like(one, first) for one in rest):
        raise BadInputError(f"{origin}: these curves cover different ranges, and their maps differ; analyse each alone")
    if first.extra and any(not np.array_equal(one.extra[0].values, first.extra[0].values) for one in rest):
        parts = [_numbered(one) for one in parts]
    filled = []
    for one in parts:  # a curve may have fewer columns in a table, such as components
        tables = {}
        for name, table in one.tables.items():
            rows = len(next(iter(table.values()), ()))
            numeric = (key for each in parts for key, v in each.tables.get(name, {}).items() if v.dtype.kind == "f")
            tables[name] = table | {key: np.full(rows, np.nan) for key in numeric if key not in table}
        filled.append(replace(one, tables=tables))
    return stack(filled, Axis("curve", np.array(list(maps))))


def _remarks(maps: dict[str, ScaleSpace]) -> list[str]:
    """Each once, with the curves that it is about."""
    about: dict[str, list[str]] = {}
    for name, one in maps.items():
        for remark in one.info.get("remarks") or ():
            for line in [remark] if isinstance(remark, str) else remark or ():
                about.setdefault(line, []).append(name)
    return [line if len(set(own)) == len(maps) else f"curve {', '.join(own)}: {line}" for line, own in about.items()]


def analyse_together(request: Request, curves: list[Curve], ruler: Ruler) -> ScaleSpace:
    """With ``--label all``, a label that cannot be analysed is named and left out; it is often empty for a while."""
    settings, named = keywords(request, ruler), dict(zip(curve_names(curves), curves, strict=True))
    lenient = takes_all_labels(request.values)
    filled = {name: one for name, one in named.items() if not lenient or len(one.arrays["x"]) >= LEAST_ROWS} or named
    left_out = {name: f"it has {len(one.arrays['x'])} values" for name, one in named.items() if name not in filled}
    with ruler.wording():
        changes, maps, failures = _shares(request, list(filled.values()), settings), dict[str, ScaleSpace](), []
    for name, curve in filled.items():
        try:
            maps[name] = analyse(request, curve, ruler, **changes)
        except BadInputError as error:
            if not lenient:
                raise
            failures.append(error)
            left_out[name] = str(error).removeprefix(f"{curve.origin}: ").split(";")[0]
    if not maps:
        raise failures[0]
    if lenient:
        fullest = maps[max(maps, key=lambda name: len(named[name].arrays["x"]))]
        left_out |= {name: "it covers less than the others" for name, one in maps.items() if not _like(one, fullest)}
        maps = {name: one for name, one in maps.items() if name not in left_out}
    levels = {key: settings[key] for key in ("significance", "credibility") if key in settings}
    remarks = _remarks(maps) + [f"curve {name} is left out: {why}" for name, why in left_out.items()]
    dropped = sum(named[name].dropped for name in maps)
    return _stacked(maps, request.inputs[0]).noting(dropped=dropped, remarks=remarks, left_out=list(left_out), **levels)
