"""Running a method on columns of a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.tables import Table, read_table
from solarseg_cli.pipeline.sizer import columns
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.pipeline.sizer.ruler import Ruler
from solarseg_cli.scalespace.result import ScaleSpace


@dataclass(frozen=True)
class Curve:
    """The complete rows of one label and one y column, by the keywords of the method's function."""

    arrays: dict[str, np.ndarray]
    path: Path
    label: str
    y_name: str
    dropped: int  # rows with a missing value

    @property
    def origin(self) -> str:
        return str(self.path) + (f", label {self.label}" if self.label else "")


@contextmanager
def naming(origin: object) -> Iterator[None]:
    """Array code does not know which file its complaint is about."""
    try:
        yield
    except BadInputError as error:
        raise type(error)(f"{origin}: {error}") from None


def complete_curve(arrays: dict[str, np.ndarray], path: Path, label: str = "", y_name: str = "") -> Curve:
    whole = np.logical_and.reduce([np.isfinite(one).all(axis=tuple(range(1, one.ndim))) for one in arrays.values()])
    kept = arrays if whole.all() else {key: one[whole] for key, one in arrays.items()}
    return Curve(kept, path, label, y_name, int(np.count_nonzero(~whole)))


def _other_columns(request: Request) -> dict[str, str]:
    """What is given for the columns beside x and y that the function takes, such as --error."""
    keys = (one.keyword for one in request.method.options if one.role == "column")
    return {key: request.values[key] for key in keys if key in request.values and key not in ("x", "y", "groups")}


def chosen_columns(request: Request, table: Table) -> tuple[str | None, list[str]]:
    """The names of x, and of each y. A column that another option names is neither by default."""
    x, y = (columns.split_names(table, request.values.get(key, ())) for key in "xy")
    if len(x) > 1:
        raise UsageError(f"{request.method.name} takes one --x column")
    x, y = ([table.find(name) if name.isdecimal() else name for name in names] for names in (x, y))
    taken = {*map(table.lookup, _other_columns(request).values())}
    if request.values.keys() & {"label", "groups"}:
        taken.add(columns.label_column(table, request.values))
    taken -= {table.lookup(name) for name in (*x, *y)}
    free = replace(table, columns={name: values for name, values in table.columns.items() if name not in taken})
    option = next((one for one in request.method.options if one.name == "y"), None)
    if not y and (option is None or (option.optional and (x or (len(free.plottable()) == 1 and not table.index)))):
        return x[0] if x else columns.default_sample(free), []
    along = x[0] if x else columns.default_x(free, y)
    return along, y or [columns.default_y(free, along)]


def read_tables(request: Request) -> list[Table]:
    hdu = request.values.get("hdu")
    return [request.tables.get(name) or read_table(Path(name).expanduser(), hdu) for name in request.inputs]


def read_curves(request: Request, tables: list[Table] | None = None) -> tuple[list[Curve], Ruler]:
    """A curve for each input, --label and --y, on one x axis. ``tables`` stand in for the inputs."""
    tables = tables or read_tables(request)
    x_name, _ = chosen_columns(request, tables[0])
    places, ruler = columns.positions(tables, x_name)
    curves = []
    for table, x in zip(tables, places, strict=True):
        shared = {"x": x}
        for key, name in _other_columns(request).items():
            shared[key] = (columns.errors_of if key == "error" else columns.values_of)(table, name)
        labels = columns.label_rows(table, request.values)
        for y_name in chosen_columns(request, table)[1] or [""]:
            arrays = shared | ({"y": columns.values_of(table, y_name)} if y_name else {})
            for label, rows in labels.items():
                own = {key: values[rows] for key, values in arrays.items()}
                curves.append(complete_curve(own, table.path, label, table.lookup(y_name) or y_name))
    return curves, ruler


def keywords(request: Request, ruler: Ruler) -> dict[str, Any]:
    """The settings for the method's function, with lengths and places in the units of x."""
    passed = {}
    for option in (one for one in request.method.options if one.keyword in request.values):
        if option.role in ("length", "place"):
            passed[option.keyword] = ruler.measure(request.values[option.keyword], option.name)
        elif option.role == "value":
            passed[option.keyword] = request.values[option.keyword]
    return passed


def _is_crowded(curve: Curve, ruler: Ruler) -> bool:
    """As doses and sizes are, so that no one bandwidth suits both ends. A few strays do not count."""
    x = curve.arrays["x"]
    plain = x.ndim == 1 and not (ruler.epoch or ruler.clock) and len(x) > 0 and x.min() > 0
    return bool(plain and np.mean(x < x.min() + (np.quantile(x, 0.97) - x.min()) / 100) > 0.5)


def analyse(request: Request, curve: Curve, ruler: Ruler, **changes: Any) -> ScaleSpace:
    """One curve's map. ``changes`` replace settings."""
    with naming(curve.origin), ruler.wording():
        found = load(request.method.function)(**curve.arrays, **keywords(request, ruler) | changes)
    if not request.values.keys() & {"grid", "bandwidths"} and _is_crowded(curve, ruler):
        advice = f"half of x lies in the first hundredth of its range; try --x 'log10({ruler.name})'"
        found = found.noting(remarks=[*found.info.get("remarks", ()), advice])
    return ruler.label(found).noting(dropped=curve.dropped, **({"y": curve.y_name} if curve.y_name else {}))


def run(request: Request, tables: list[Table] | None = None) -> ScaleSpace:
    curves, ruler = read_curves(request, tables)
    if len(curves) == 1:
        return analyse(request, curves[0], ruler)
    return load("pipeline.sizer.several:analyse_together")(request, curves, ruler)
