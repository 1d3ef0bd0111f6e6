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


def _has_a_file(data: Any) -> bool:
    """A path, a product or a sunpy map."""
    return isinstance(data, os.PathLike | Product) or hasattr(data, "fits_header")


def _is_staged(data: Any) -> bool:
    if isinstance(data, os.PathLike) or _is_table(data):
        return False
    return _has_a_file(data) or getattr(data, "ndim", 0) > 1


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


def _setting(value: Any, name: str, stage: Stage) -> Any:
    return stage.file_of(value, name) if _is_staged(value) else _typed(value)


def _holds_data(option: Option, value: Any) -> bool:
    """--x and --y also take lists of columns: names, or fewer numbers than any method takes as data."""
    if option.role != "column" or not _is_column(value):
        return False
    if not option.multiple or is_pandas(value):
        return True
    return len(value) >= MIN_POINTS and not isinstance(value[0], str)


def _bound(method: Method, inputs: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The inputs proper, and plain arrays as columns in the order of the help. After a table, that is from y on."""
    flat = [
        one for data in inputs for one in (data if isinstance(data, list) and data and _has_a_file(data[0]) else [data])
    ]
    plain = [not _has_a_file(one) and _is_column(one) and not has_own_x(one) for one in flat]
    if len(flat) < 2 or not all(plain[1:]) or (_is_column(flat[0]) and not plain[0]):
        return flat, {}
    table, arrays = ([], flat) if plain[0] else (flat[:1], flat[1:])
    keywords = [one.keyword for one in method.options if one.role == "column" and not (table and one.name == "x")]
    keywords = [one for one in keywords if one != "groups"]
    if len(arrays) > len(keywords):
        raise UsageError(f"{method.name} cannot take {len(arrays)} plain arrays; give them as the columns of a table")
    return table, dict(zip(keywords, arrays, strict=False))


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
        elif _is_staged(data):
            names.append(stage.file_of(data, kind))
        else:
            names.append(f"<{kind}>")
            tables[names[-1]] = table_of(data, Path(names[-1]))
    return tuple(names), tables


def as_request(method: Method, inputs: Sequence[Any], options: Mapping[str, Any], stage: Stage) -> Request:
    given, (inputs, arrays) = dict(options), _bound(method, inputs)
    if twice := arrays.keys() & given.keys():
        raise UsageError(f"{min(twice)} is given twice: as an input and by name")
    for option in (one for one in method.options if one.keyword in options):
        value = given.pop(option.keyword)
        if _holds_data(option, value):
            arrays[option.keyword] = value
        elif option.multiple and isinstance(value, list | tuple):
            given[option.keyword] = [_setting(one, f"{option.name} {n}", stage) for n, one in enumerate(value, 1)]
        elif option.name == "error" and isinstance(value, Real):
            given["error"] = float(value)  # not the number of a column
        else:
            given[option.keyword] = _setting(value, option.name, stage)
    if not (inputs or arrays):
        raise UsageError(f"{method.name} needs data: a file, a table or arrays")
    names, tables = _named(inputs, stage)
    if arrays:
        if len(inputs) > 1 and (others := arrays.keys() - {"groups"}):  # classify has groups for its first input
            raise UsageError(f"with several inputs, {min(others)} must name a column that they all have")
        _require_aligned([*inputs[:1], *arrays.values()])
        first = read_tables(Request(method, names[:1], {}, {"hdu": given.get("hdu")}, tables=tables))
        table, columns = _with_arrays(first[0] if first else None, arrays)
        names, tables, given = (str(table.path), *names[1:]), tables | {str(table.path): table}, given | columns
    return replace(make_request(method.name, names, given), tables=tables)
