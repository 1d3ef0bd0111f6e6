"""Which columns of a table a method gets, and what a length or a place along x means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.fitsfiles.tables import Table
from solarseg_cli.products.scalespace import iso_times
from solarseg_cli.scalespace.result import Axis, ScaleSpace
from solarseg_cli.times import SECONDS_PER

TIME_NAMES = ("time", "date", "date-obs", "datetime", "timestamp")


def split_names(table: Table, given: tuple[str, ...]) -> list[str]:
    """Lists may have commas, unless a column's own name does."""
    return [part.strip() for one in given for part in ([one] if table.lookup(one) else one.split(",")) if part.strip()]


def default_x(table: Table, y: list[str] | None) -> str | None:
    """``y`` is None for a method that takes one sample. The answer is None for a lone column of values."""
    names = table.plottable()
    taken = [table.lookup(name) or name for name in y or ()]
    left = [name for name in names if name not in taken]
    if y is None:
        chosen = names if len(names) == 1 else []
    elif len(names) == 1:  # with text beside it, the message will name that
        others = [name for name in table.columns if name != names[0]]
        return None if not others else names[0] if names[0] in left else others[0]
    elif timed := [name for name in map(table.lookup, ("x", *TIME_NAMES)) if name in left]:
        chosen = timed
    else:
        chosen = left if len(names) == 2 or len(left) == 1 else []
    if not chosen:
        raise UsageError(f"{table.path}: say which column to use with --x; there are {table.listing()}")
    return chosen[0]


def default_y(table: Table, x: list[str]) -> str:
    taken = [table.find(name) for name in x if name]
    left = [name for name in table.plottable() if name not in taken] or [n for n in table.columns if n not in taken]
    named = [name for name in left if name == table.lookup("y")]
    if len(left) != 1 and not named:
        raise UsageError(f"{table.path}: say which column holds the values with --y; there are {table.listing()}")
    return (named or left)[0]


def values_of(table: Table, name: str) -> np.ndarray:
    """A column, or the ratio of two."""
    top, _, bottom = name.partition("/")
    if bottom and not table.lookup(name):
        with np.errstate(all="ignore"):
            return table.numbers(top.strip()) / table.numbers(bottom.strip())
    return table.numbers(name)


@dataclass(frozen=True)
class Ruler:
    """The x axis. Dates are seconds since ``epoch``, the midnight before the first."""

    name: str
    unit: str = ""
    epoch: str = ""

    def measure(self, value: Any, option: str) -> Any:
        """An option's durations and times, in the units of x."""
        if isinstance(value, tuple):
            return tuple(self.measure(one, option) for one in value)
        if isinstance(value, timedelta):
            seconds = SECONDS_PER.get(self.unit.lower()) or SECONDS_PER.get(self.unit.lower().removesuffix("s"))
            if not seconds or self.unit == "m" or self.unit == "ms":
                raise UsageError(f"--{option} is a duration, but {self.name!r} holds no times; give it in its units")
            return value.total_seconds() / seconds
        if isinstance(value, datetime):
            if not self.epoch:
                raise UsageError(f"--{option} has a time, but {self.name!r} holds no dates; give it in its units")
            return (value - datetime.fromisoformat(self.epoch)).total_seconds()
        return value

    def label(self, found: ScaleSpace) -> ScaleSpace:
        """Names a position axis that is called x, gives bandwidths its unit, and dates the features."""
        if found.position[0].name != "x":
            return found
        along = replace(found.position[0], name=self.name, unit=found.position[0].unit or self.unit, epoch=self.epoch)
        in_units_of_x = found.scale.name in ("bandwidth", "length") and not found.scale.unit
        scale: Axis = replace(found.scale, unit=along.unit) if in_units_of_x else found.scale
        dated = self.epoch and "position" in found.features
        features = found.features | ({"time": iso_times(along, found.features["position"])} if dated else {})
        return replace(found, position=(along, *found.position[1:]), scale=scale, features=features)


def positions(tables: list[Table], name: str | None) -> tuple[list[np.ndarray], Ruler]:
    """The x column of each table, on one axis. With no name, the rows are counted from 0."""
    if name is None:
        return [np.arange(len(table), dtype=float) for table in tables], Ruler("row")
    if "/" in name and not tables[0].lookup(name):
        return [values_of(table, name) for table in tables], Ruler(name)
    own = tables[0].find(name)
    if not tables[0].holds_times(name):
        return [table.numbers(name) for table in tables], Ruler(own, tables[0].unit(name))
    moments = [table.times(name) for table in tables]
    midnight = np.nanmin(np.concatenate(moments)).astype("M8[D]")
    return [(one - midnight) / np.timedelta64(1, "s") for one in moments], Ruler(own, "s", f"{midnight}T00:00:00")


def label_rows(table: Table, wanted: tuple[str, ...] | None) -> Mapping[str, Any]:
    """The rows of each label that is asked for. A series holds many curves, which must not be taken for one."""
    if wanted is None:
        if table.lookup("label") and table.lookup("time") and len(set(table.texts("label"))) > 1:
            raise UsageError(f"{table.path}: this holds a curve for each label; choose with --label N or --label all")
        return {"": np.s_[:]}
    labels = table.texts(table.lookup("label") or table.lookup("group") or "label")
    present = sorted(set(labels.tolist()) - {""}, key=lambda label: (len(label), label))
    chosen = present if [one.lower() for one in wanted] == ["all"] else wanted
    if unknown := [one for one in chosen if one not in present]:
        raise UsageError(f"{table.path}: no row has the label {unknown[0]}; there are {', '.join(present[:30])}")
    return {label: labels == label for label in chosen}
