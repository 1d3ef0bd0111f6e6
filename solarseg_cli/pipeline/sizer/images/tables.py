"""The methods that take several columns of a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.tables import Table
from solarseg_cli.pipeline.sizer import columns
from solarseg_cli.pipeline.sizer.images.framing import passed, refuse
from solarseg_cli.pipeline.sizer.images.sources import number_in
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.pipeline.sizer.tabular import naming, read_tables
from solarseg_cli.scalespace.result import ScaleSpace

OF_IMAGES = ("band", "mask", "cutout", "noise", "error", "gain", "read-noise", "noise-region")


def one_table(request: Request) -> Table:
    if len(request.inputs) > 1:
        raise UsageError(f"{request.method.name} takes one table, not {len(request.inputs)}")
    return read_tables(request)[0]


def chosen_columns(request: Request, table: Table, but: Sequence[str] = ()) -> list[str]:
    if "columns" in request.values:
        return [table.lookup(name) or name for name in columns.split_names(table, (request.values["columns"],))]
    taken = [table.lookup(name) or ("/" not in name and table.find(name)) for name in but]
    names = [name for name in table.plottable() if name not in taken and not table.holds_times(name)]
    if not names:
        raise BadInputError(f"{table.path}: no column holds numbers; there are {table.listing()}")
    return names


def rows_of(table: Table, names: Sequence[str]) -> np.ndarray:
    return np.column_stack([columns.values_of(table, name) for name in names])


def varying_rows(table: Table, names: Sequence[str]) -> np.ndarray:
    rows = rows_of(table, names)
    for name, column in zip(names, rows.T, strict=True):
        if len(rows) > 1 and np.fmin.reduce(column) == np.fmax.reduce(column):
            raise BadInputError(f"{table.path}: the column {name!r} is constant")
    return rows


def dropped(rows: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isfinite(rows).all(axis=1)))


def _error_column(request: Request, table: Table) -> list[str]:
    text = request.values.get("error", "")
    return [text] if text and (table.lookup(text) or number_in(text) is None) else []


def _named(request: Request, table: Table, keys: Sequence[str]) -> list[str]:
    """For each option, its column: as given, or of that name, or else the next that is left, if just enough are."""
    given = {key: np.atleast_1d(request.values.get(key) or table.lookup(key) or "").tolist() for key in keys}
    if several := [key for key in keys if len(given[key]) > 1]:
        raise UsageError(f"{request.method.name} takes one --{several[0]} column")
    names, left = [given[key][0] for key in keys], list[str]()
    if not all(names):
        left = chosen_columns(request, table, [*filter(None, names), *_error_column(request, table)])
        if len(left) != names.count(""):
            open_ = " and ".join(f"--{key}" for key, name in zip(keys, names, strict=True) if not name)
            raise UsageError(f"{table.path}: say which columns to use with {open_}; there are {table.listing()}")
    return [name or left.pop(0) for name in names]


def _labelled(found: ScaleSpace, names: Sequence[str], rows: np.ndarray) -> ScaleSpace:
    axes = (replace(axis, name=name) for axis, name in zip(found.position, names[1::-1], strict=True))
    return replace(found, position=tuple(axes)).noting(dropped=dropped(rows))


def run_points(request: Request) -> ScaleSpace:
    refuse(request, OF_IMAGES, "is for images, not --points")
    table, values = one_table(request), request.values
    rows = varying_rows(table, names := _named(request, table, "xy"))
    taken = ("cells", "limits", "significance", "threshold", "min_contrast", "planes")
    keywords = {key: values[key] for key in taken if key in values}
    if "bandwidths" in values:
        keywords["bandwidths"] = [width for width, _ in values["bandwidths"]]
    with naming(table.path):
        found = load("scalespace.images:s3_points")(rows, **keywords)
    return _labelled(found, names, rows)


def run_scattered(request: Request) -> ScaleSpace:
    table = one_table(request)
    names = _named(request, table, ("x", "y", "value"))
    errors = [columns.errors_of(table, request.values["error"])] if "error" in request.values else []
    rows = np.column_stack([varying_rows(table, names[:2]), rows_of(table, names[2:]), *errors])
    with naming(table.path):
        error = rows[:, 3] if errors else None
        found = load(request.method.function)(rows[:, :2], rows[:, 2], error=error, **passed(request))
    return _labelled(found, names, rows)


def run_lasso(request: Request) -> ScaleSpace:
    table = one_table(request)
    if len(named := request.values.get("y", ())) > 1:
        raise UsageError("lasso takes one --y column")
    y = named[0] if named else table.lookup("y") or chosen_columns(request, table)[-1]
    names = [name for name in chosen_columns(request, table, [y]) if name != table.lookup(y)]
    rows = varying_rows(table, [*names, y])
    with naming(table.path):
        found = load(request.method.function)(rows[:, :-1], rows[:, -1], names=names, **passed(request))
    return found.noting(dropped=dropped(rows), y=table.lookup(y) or y)
