"""From the Python values that ``sizer`` is given to the request that the command would make."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.memory import has_own_x, is_pandas
from solarseg_cli.fitsfiles.tables import Table, table_of
from solarseg_cli.pipeline.sizer.registry import Method, Option, Request, make_request
from solarseg_cli.pipeline.sizer.staging import Stage
from solarseg_cli.pipeline.sizer.tabular import read_tables
from solarseg_cli.products.store import Product
from solarseg_cli.scalespace.checks import MIN_POINTS
from solarseg_cli.scalespace.result import ScaleSpace


def _is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "columns")


def _is_column(data: Any) -> bool:
    listed = isinstance(data, list | tuple | range) and not (data and np.ndim(data[0]))
    return listed or (getattr(data, "ndim", 0) == 1 and not getattr(getattr(data, "dtype", None), "names", None))


def _is_image(data: Any) -> bool:
    """Or anything else that has a file of its own kind."""
    if isinstance(data, Product) or hasattr(data, "fits_header"):
        return True
    return not _is_table(data) and getattr(data, "ndim", 0) > 1


def _typed(value: Any) -> Any:
    """A value as it would be typed, or a list of such."""
    if hasattr(value, "utc"):  # astropy's Time
        value = value.utc.isot
    if _is_column(value):
        return [_typed(one) for one in value]
    if isinstance(value, np.datetime64):
        return str(value.astype("M8[us]"))
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]").item()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}".rstrip("0").rstrip(".") + "s"
    return value


def _holds_data(option: Option, value: Any) -> bool:
    """--x and --y also take lists of columns: names, or fewer numbers than any method takes as data."""
    if option.role != "column" or not _is_column(value):
        return False
    if not option.multiple or is_pandas(value):
        return True
    return len(value) >= MIN_POINTS and not isinstance(value[0], str)


def _bound(method: Method, arrays: Sequence[Any]) -> dict[str, Any]:
    """Plain arrays are the method's columns in the order of its help: x, y, and so on."""
    keywords = [one.keyword for one in method.options if one.role == "column" and one.name != "groups"]
    if len(arrays) > len(keywords):
        raise UsageError(f"{method.name} cannot take {len(arrays)} plain arrays; give them as the columns of a table")
    return dict(zip(keywords, arrays, strict=False))


def _column_name(keyword: str, column: Any, taken: Any) -> str:
    own = getattr(column, "name", None)
    return own if isinstance(own, str) and own not in taken else keyword if keyword not in taken else f"{keyword}="


def _with_arrays(table: Table | None, arrays: Mapping[str, Any]) -> tuple[Table, dict[str, str]]:
    """The table with those columns beside its own, and the name that each keyword's has."""
    old, names = table or Table(Path("<arrays>"), {}), dict[str, str]()
    for keyword, column in arrays.items():
        names[keyword] = _column_name(keyword, column, [*old.columns, *names.values()])
    new = table_of({**old.columns, **{names[keyword]: column for keyword, column in arrays.items()}}, old.path)
    return replace(old, columns=new.columns, units={**new.units, **old.units}), names


def _require_aligned(parts: Sequence[Any]) -> None:
    """Rows are matched by their place, and a user of pandas expects them to be by its index."""
    indices = [one.index for one in parts if is_pandas(one)]
    if not all(index.equals(indices[0]) for index in indices):
        raise BadInputError("the columns have different indices; join them in one DataFrame first")


def _named(inputs: Sequence[Any], stage: Stage) -> tuple[tuple[str, ...], dict[str, Table]]:
    """The name of each input, and the tables among them."""
    names, tables = list[str](), dict[str, Table]()
    for number, data in enumerate(inputs, 1):
        kind = type(data).__name__.replace("ndarray", "array") + f" {number}" * (len(inputs) > 1)
        if isinstance(data, str | os.PathLike | date):
            names.append(str(data) if isinstance(data, date) else os.fspath(data))
        elif isinstance(data, ScaleSpace):
            raise UsageError("sizer takes its own results; a bare ScaleSpace is for solarseg_cli.scalespace")
        elif _is_image(data):
            names.append(stage.file_of(data, kind))
        else:
            names.append(f"<{kind}>")
            tables[names[-1]] = table_of(data, Path(names[-1]))
    return tuple(names), tables


def as_request(method: Method, inputs: Sequence[Any], options: Mapping[str, Any], stage: Stage) -> Request:
    given, arrays = dict(options), dict[str, Any]()
    if len(inputs) > 1 and all(_is_column(one) and not has_own_x(one) for one in inputs):
        inputs, arrays = (), _bound(method, inputs)
    if twice := arrays.keys() & given.keys():
        raise UsageError(f"{min(twice)} is given twice: as an input and by name")
    for option in (one for one in method.options if one.keyword in options):
        value = given.pop(option.keyword)
        if _holds_data(option, value):
            arrays[option.keyword] = value
        elif _is_image(value):
            given[option.keyword] = stage.file_of(value, option.name)
        elif option.name == "error" and isinstance(value, Real):
            given["error"] = float(value)  # not the number of a column
        else:
            given[option.keyword] = _typed(value)
    if not (inputs or arrays):
        raise UsageError(f"{method.name} needs data: a file, a table or arrays")
    names, tables = _named(inputs, stage)
    if arrays:
        if len(inputs) > 1:
            raise UsageError(f"with several inputs, {min(arrays)} must name a column that they all have")
        _require_aligned([*inputs, *arrays.values()])
        own = read_tables(Request(method, names, {}, {"hdu": given.get("hdu")}, tables=tables))
        table, columns = _with_arrays(own[0] if own else None, arrays)
        names, tables, given = (str(table.path),), {str(table.path): table}, given | columns
    return replace(make_request(method.name, names, given), tables=tables)
