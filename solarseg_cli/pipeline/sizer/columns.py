"""Which columns and rows of a table a method gets."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.tables import Table
from solarseg_cli.pipeline.sizer.ruler import Ruler

TIME_NAMES = ("time", "date", "date-obs", "datetime", "timestamp", "year")
LOGARITHM = re.compile(r"log10\((.+)\)", re.IGNORECASE)
MAX_LABELS = 1000  # each has a map of its own


def split_names(table: Table, given: tuple[str, ...]) -> list[str]:
    """Lists may have commas, unless a column's own name does."""
    return [part.strip() for one in given for part in ([one] if table.lookup(one) else one.split(",")) if part.strip()]


def is_formula(table: Table, name: str) -> bool:
    return bool("/" in name or LOGARITHM.fullmatch(name)) and not table.lookup(name)


def _columns_in(table: Table, name: str) -> list[str]:
    if not is_formula(table, name):
        return [table.find(name)]
    parts = logged.groups() if (logged := LOGARITHM.fullmatch(name)) else name.split("/", 1)
    return [own for part in parts for own in _columns_in(table, part.strip())]


def default_sample(table: Table) -> str:
    if len(names := table.plottable()) != 1:
        raise UsageError(f"{table.path}: say which column to use with --x; there are {table.listing()}")
    return names[0]


def default_x(table: Table, y: list[str]) -> str | None:
    """The answer is None for a lone column of values."""
    names = table.plottable()
    taken = [own for name in y for own in _columns_in(table, name)]
    left = [name for name in names if name not in taken]
    if table.index:
        return table.index
    if len(names) == 1:  # beside it may be an index, or text, which the message will name
        return next((name for name in table.columns if name not in taken), None) if len(table.columns) > 1 else None
    named = [name for name in map(table.lookup, ("x", *TIME_NAMES)) if name in left]
    dated = [name for name in table.columns if name in ("1", *left) and name not in taken and table.holds_times(name)]
    if chosen := named or dated * (len(dated) == 1) or left * (len(names) == 2 or len(left) == 1):
        return chosen[0]
    raise UsageError(f"{table.path}: say which column to use with --x; there are {table.listing()}")


def default_y(table: Table, x: str | None) -> str:
    taken = _columns_in(table, x) if x else []
    left = [name for name in table.plottable() if name not in taken] or [n for n in table.columns if n not in taken]
    named = [name for name in left if name == table.lookup("y")]
    if len(left) != 1 and not named:
        raise UsageError(f"{table.path}: say which column holds the values with --y; there are {table.listing()}")
    return (named or left)[0]


def values_of(table: Table, name: str) -> np.ndarray:
    """A column, the ratio of two, or the logarithm of either."""
    if is_formula(table, name):
        with np.errstate(all="ignore"):
            if parts := LOGARITHM.fullmatch(name):
                return np.log10(values_of(table, parts[1].strip()))
            top, _, bottom = name.partition("/")
            return table.numbers(top.strip()) / table.numbers(bottom.strip())
    if np.isnan(values := table.numbers(name)).all():
        raise BadInputError(f"{table.path}: the column {table.find(name)!r} is empty")
    return values


def errors_of(table: Table, text: str) -> np.ndarray:
    """A column, or one number for all the rows."""
    try:
        value = float(text)
    except ValueError:
        return values_of(table, text)
    if table.lookup(text) and len(table.columns) > 2:  # as in a file with no header
        return table.numbers(text)
    if text.isdecimal() and 1 <= value <= len(table.columns):
        name = table.find(text)
        raise UsageError(f"{table.path}: --error {text} could be the column {name!r}; give its name, or write {text}.0")
    if not 0 < value < math.inf:
        raise UsageError(f"--error {text}: must be a column, or a positive number")
    return np.full(len(table), value)


def positions(tables: list[Table], name: str | None) -> tuple[list[np.ndarray], Ruler]:
    """The x column of each table, on one axis. With no name, the rows are counted from 0."""
    if name is None:
        return [np.arange(len(table), dtype=float) for table in tables], Ruler("row")
    first = tables[0]
    if is_formula(first, name):
        return [values_of(table, name) for table in tables], Ruler(name)
    if not first.holds_times(name):
        clock = first.holds_clock(name)
        ruler = Ruler(first.find(name), "s" if clock else first.unit(name), clock=clock)
        return [values_of(table, name) for table in tables], ruler
    moments = [table.times(name) for table in tables]
    midnight = np.nanmin(np.concatenate(moments)).astype("M8[D]")
    seconds = [(one - midnight) / np.timedelta64(1, "s") for one in moments]
    return seconds, Ruler(first.find(name), "s", f"{midnight}T00:00:00")


def takes_all_labels(values: Mapping[str, Any]) -> bool:
    """``values`` are a request's."""
    return [one.lower() for one in values.get("label", ["all"] * ("groups" in values))] == ["all"]


def label_column(table: Table, values: Mapping[str, Any]) -> str | None:
    if "groups" in values:
        return table.find(values["groups"])
    return table.lookup("label") or table.lookup("group")


def label_rows(table: Table, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The rows of each label that is asked for. A series holds many curves, which must not be taken for one."""
    if not values.keys() & {"label", "groups"}:
        if table.lookup("label") and table.lookup("time") and len(set(table.texts("label"))) > 1:
            raise UsageError(f"{table.path}: this holds a curve for each label; choose with --label N or --label all")
        return {"": np.s_[:]}
    if not (column := label_column(table, values)):
        raise UsageError(f"{table.path}: name the column of labels with --groups; there are {table.listing()}")
    labels = table.texts(column)
    present = sorted(set(labels.tolist()) - {""}, key=lambda label: (label.isdecimal() and len(label), label))
    chosen = present if takes_all_labels(values) else values["label"]
    if unknown := [one for one in chosen if one not in present]:
        raise UsageError(f"{table.path}: no row has the label {unknown[0]}; there are {', '.join(present[:30])}")
    if not 0 < len(chosen) <= MAX_LABELS:
        raise UsageError(f"{table.path}: the column {column!r} has {len(chosen):,} labels; give 1 to {MAX_LABELS}")
    return {label: labels == label for label in chosen}
