"""The columns of a table that is in memory: pandas', astropy's, a dict or an array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError

MAX_COLUMNS = 2000
PANDAS_INDEX = "Unnamed: 0"  # what read_csv calls the row names that pandas or R saved


def as_column(column: Any) -> np.ndarray:
    """What is missing becomes NaN, NaT or empty text, and times become UTC."""
    if hasattr(column, "utc"):  # astropy's Time; as text, because datetime64 has no leap second
        column = column.utc.isot
    elif hasattr(column, "sec"):  # its TimeDelta
        column = np.rint(column.sec * 1e6).astype("m8[us]")
    elif hasattr(column, "isna"):  # pandas, whose nullable types would give objects
        kind = column.dtype.kind
        if kind in "Mm":
            return np.asarray(column.to_numpy(f"{kind}8[us]"))
        return np.asarray(
            column.to_numpy(float, na_value=np.nan) if kind in "biuf" else column.to_numpy(object, na_value="")
        )
    values = np.asarray(column)
    if np.any(mask := getattr(column, "mask", False)):
        kind = values.dtype.kind
        values = np.where(
            mask, np.nan if kind in "biuf" else np.array("NaT" if kind in "Mm" else "", values.dtype), values
        )
    return values


def unit_of(column: Any) -> str:
    """astropy's; pandas calls the resolution of its times a unit."""
    return "" if hasattr(column, "isna") else str(getattr(column, "unit", None) or "")


def is_pandas(data: Any) -> bool:
    """A DataFrame or a Series, told without loading pandas."""
    return hasattr(data, "reset_index")


def has_own_x(data: Any) -> bool:
    """Whether pandas' index says where the rows are. With no name, whole numbers and text only count or label them."""
    return is_pandas(data) and data.index.nlevels == 1 and (bool(data.index.name) or data.index.dtype.kind in "fMm")


def _of_pandas(data: Any) -> tuple[dict[str, Any], str]:
    """A Series is taken against any index of numbers, as pandas draws it."""
    frame = data.to_frame("y" if data.name is None else data.name) if data.ndim == 1 else data
    columns: dict[str, Any] = {}
    for name, column in frame.items():
        columns[numbered(" ".join(map(str, name)) if isinstance(name, tuple) else str(name), columns)] = column
    index = frame.index
    if index.nlevels > 1:
        return {str(name): index.get_level_values(name) for name in index.names if name} | columns, ""
    index = index.to_timestamp() if hasattr(index, "to_timestamp") else index
    if index.name in columns or not (index.name or index.dtype.kind in "fMm" + "iu" * (len(columns) == 1)):
        return columns, str(index.name) if index.name in columns else ""
    name = str(index.name or numbered("time" if index.dtype.kind in "Mm" else "index", columns))
    return {name: index} | columns, name


def _of_array(array: np.ndarray, origin: object) -> dict[str, Any]:
    if array.dtype.names:
        return {name: array[name] for name in array.dtype.names}
    if array.ndim == 1:
        return {"value": array}
    if array.ndim != 2:
        cause = f"a table has one or two axes, and this array has {array.ndim}"
        raise BadInputError(
            f"{origin}: {cause if array.ndim else 'this is not a table, an array or the name of a file'}"
        )
    columns = array if len(array) <= 3 < array.shape[1] else array.T  # the first as numpy.save(path, [x, y]) writes it
    if len(columns) > MAX_COLUMNS:
        raise BadInputError(f"{origin}: {len(columns):,} columns; the limit is {MAX_COLUMNS:,}")
    return {str(number): column for number, column in enumerate(columns, 1)}


def numbered(name: str, taken: Any) -> str:
    """The second column of a name is "name (2)"."""
    return next(
        one for copy in range(1, len(taken) + 2) if (one := f"{name} ({copy})" if copy > 1 else name) not in taken
    )


def named_columns(data: Any, origin: object) -> tuple[dict[str, Any], str]:
    """Each still in its own type, and the name of the one that is the index, if any."""
    if is_pandas(data):
        return _of_pandas(data)
    if hasattr(data, "colnames"):
        return dict(data.columns), ""
    if isinstance(data, Mapping):
        return {str(name): column for name, column in data.items()}, ""
    return _of_array(np.asanyarray(data), origin), ""
