"""The methods whose input is more than one x and one y."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli import scalespace
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.tables import Table
from solarseg_cli.pipeline.sizer import columns, tabular
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.ruler import Ruler
from solarseg_cli.pipeline.sizer.several import curve_names
from solarseg_cli.products.scalespace import read_scalespace
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.thresholds import RULES

EVENT_NAMES = ("event", "observed", "status")


def _with(request: Request, **values: Any) -> Request:
    """With other values, and without those that are None."""
    return replace(request, values={key: one for key, one in {**request.values, **values}.items() if one is not None})


def survival(request: Request) -> ScaleSpace:
    """Censored lifetimes must never pass for complete ones because a column went unnamed."""
    tables = tabular.read_tables(request)
    table, event, x = tables[0], request.values.get("event"), request.values.get("x")
    names = [name for name in table.columns if name not in (table.index, request.values.get("groups"))]
    if event is None and len(names) > 1:
        others = [name for name in names if name != table.find(x[0] if x else names[0])]
        event = next(filter(None, map(table.lookup, EVENT_NAMES)), others[0] if len(names) == 2 else None)
        if event is None or "censor" in event.lower():
            raise UsageError(
                f"{table.path}: name the column that is 1 for a seen end with --event, or say --event none"
            )
    if not x and len(names) == 2:
        x = (next(name for name in names if event in (None, "none") or name != table.find(event)),)
    return tabular.run(_with(request, x=x, event=None if event == "none" else event), tables)


def circular(request: Request) -> ScaleSpace:
    curves, ruler = tabular.read_curves(request)
    if "period" not in request.values and ruler.unit.lower() in ("deg", "degree", "degrees", "°"):
        request = _with(request, period=360.0)
    elif "period" not in request.values and ruler.clock:
        request = _with(request, period=timedelta(days=1))
    elif "period" not in request.values and ruler.epoch:
        raise UsageError(f"{ruler.name!r} holds dates, so say how long one turn is with --period, such as 1d or 1yr")
    if len(curves) > 1:
        raise UsageError("circular takes one sample or curve at a time")
    return tabular.analyse(request, curves[0], ruler)


def compare(request: Request) -> ScaleSpace:
    curves, ruler = tabular.read_curves(request)
    if len(curves) < 2:
        raise UsageError("compare takes two or more curves: several files, --y columns or labels")
    if ruler.name == "row" and curves[0].label:
        raise UsageError("compare takes curves, so it needs --x; for the shapes of samples there is density --groups")
    data = [[curve.arrays[key] for key in ("x", "y", "error") if key in curve.arrays] for curve in curves]
    with tabular.naming(", ".join(request.inputs)), ruler.wording():
        found = scalespace.compare(data, names=curve_names(curves), **tabular.keywords(request, ruler))
    return ruler.label(found).noting(dropped=sum(curve.dropped for curve in curves))


def _one_table(request: Request) -> tuple[Table, Any]:
    table, *others = tabular.read_tables(request)
    rows, *more = columns.label_rows(table, request.values).values()
    if others or more or len(columns.split_names(table, request.values.get("y", ()))) > 1:
        raise UsageError(f"{request.method.name} takes one table, one label and one --y")
    return table, rows


def _matrix(table: Table, names: list[str]) -> np.ndarray:
    """Times count in seconds."""
    return np.column_stack([columns.positions([table], name)[0][0] for name in names])


def varying(request: Request) -> ScaleSpace:
    table, rows = _one_table(request)
    names = columns.split_names(table, (request.values["covariates"],))
    x_name, (y_name,) = tabular.chosen_columns(request, table)
    (x,), ruler = columns.positions([table], x_name)
    arrays = {"x": x[rows], "y": columns.values_of(table, y_name)[rows], "covariates": _matrix(table, names)[rows]}
    return tabular.analyse(request, tabular.complete_curve(arrays, table.path), ruler, names=names)


def additive(request: Request) -> ScaleSpace:
    (table, rows), y_name = _one_table(request), request.values["y"][0]
    others = [name for name in table.plottable() if name != table.lookup(y_name)]
    names = columns.split_names(table, request.values.get("x", ())) or others
    arrays = {"x": _matrix(table, names)[rows], "y": columns.values_of(table, y_name)[rows]}
    return tabular.analyse(request, tabular.complete_curve(arrays, table.path), Ruler("x"), names=names)


def _oracle(request: Request, found: ScaleSpace) -> ScaleSpace:
    """The map of the true curve, on the grid of ``found`` and by its rule."""
    (truth, *others), ruler = tabular.read_curves(replace(request, inputs=request.inputs[1:]))
    if others or found.extra or found.scale.name != "bandwidth" or len(found.position) > 1:
        raise BadInputError(f"{request.inputs[0]}: the truth must be one curve, and this a single map over bandwidths")
    epoch, rule = found.position[0].epoch, found.info.get("threshold")
    shift = (np.datetime64(ruler.epoch) - np.datetime64(epoch)) / np.timedelta64(1, "s") if epoch and ruler.epoch else 0
    with tabular.naming(truth.origin):
        return scalespace.oracle_map(
            truth.arrays["x"] + shift,
            truth.arrays["y"],
            truth.arrays["error"],
            derivative=found.info.get("derivative", 1),
            grid=(found.location[0], found.location[-1], len(found.location)),
            bandwidths=found.scale.values,
            threshold=rule.replace("bootstrap", "simulate") if rule in RULES else None,
            significance=found.info.get("significance", 0.05),
        )


def distance(request: Request) -> ScaleSpace:
    if len(request.inputs) != 2:
        raise UsageError("distance takes two inputs: a map, and another map or a table of the true curve")
    found, known = read_scalespace(Path(request.inputs[0])).map, "error" in request.values
    if not known and "y" in request.values:
        raise UsageError("the true curve needs its noise: --error")
    other = _oracle(request, found) if known else read_scalespace(Path(request.inputs[1])).map
    with tabular.naming(" and ".join(request.inputs)):
        return scalespace.distance(found, other).noting(y=found.info.get("y"))
