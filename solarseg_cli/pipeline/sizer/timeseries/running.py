"""Running a method for time series on columns of a table."""

from dataclasses import replace
from functools import reduce

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.sizer.columns import Ruler
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.several import LEAST_ROWS, analyse_together, curve_names
from solarseg_cli.pipeline.sizer.tabular import Curve, analyse, read_curves
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries.sampling import PlacedError, in_order


def _joined(curves: list[Curve]) -> Curve:
    """One curve with a column of y for each, at the times that all of them have."""
    series = [in_order(curve.arrays["x"], curve.arrays["y"]) for curve in curves]
    x = reduce(np.intersect1d, (times for times, _ in series))
    if len(x) < max(len(times) for times, _ in series) / 2:
        raise BadInputError(f"{curves[0].path}: these curves have only {len(x)} times in common")
    y = np.transpose([values[np.searchsorted(times, x)] for times, values in series])
    name = ", ".join(curve_names(curves))
    return Curve({"x": x, "y": y}, curves[0].path, "", name, sum(curve.dropped for curve in curves))


def _with_units(found: ScaleSpace, ruler: Ruler) -> ScaleSpace:
    if found.position[0].name == "frequency":
        unit = "Hz" if ruler.unit == "s" else f"1/{ruler.unit}" if ruler.unit else ""
        found = replace(found, position=(replace(found.position[0], unit=unit),), scale=replace(found.scale, unit=unit))
    elif found.scale.name == "period":
        found = replace(found, scale=replace(found.scale, unit=ruler.unit))
    return found.noting(x_unit=ruler.unit)


def _analysed(request: Request, curves: list[Curve], ruler: Ruler) -> ScaleSpace:
    if request.method.name == "thick-pen" and len(curves) > 1:
        if [one.lower() for one in request.values.get("label", ())] == ["all"]:
            curves = [one for one in curves if len(y := one.arrays["y"]) >= LEAST_ROWS and np.ptp(y)] or curves
        curves = [_joined(curves)] if len(curves) > 1 else curves
    return analyse(request, curves[0], ruler) if len(curves) == 1 else analyse_together(request, curves, ruler)


def run(request: Request) -> ScaleSpace:
    curves, ruler = read_curves(request)
    try:
        return _with_units(_analysed(request, curves, ruler), ruler)
    except PlacedError as error:
        if not (ruler.epoch and isinstance(inner := error.__context__, PlacedError)):
            raise
        # The array code knows only seconds, so its complaint is said again with dates.
        unit = "s" if all(abs(place - round(place)) < 1e-6 for place in inner.places) else "ms"
        moments = np.datetime64(ruler.epoch, "ms") + np.rint(np.array(inner.places) * 1e3).astype("m8[ms]")
        dated = inner.text.format(*np.datetime_as_string(moments, unit))  # type: ignore[call-overload]
        raise BadInputError(str(error).replace(str(inner), dated)) from None
