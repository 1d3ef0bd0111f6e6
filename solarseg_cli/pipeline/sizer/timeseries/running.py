"""Running a method for time series on columns of a table."""

from functools import reduce

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.sizer.columns import takes_all_labels
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.several import LEAST_ROWS, analyse_together, curve_names
from solarseg_cli.pipeline.sizer.tabular import Curve, analyse, read_curves
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries.sampling import in_order


def _joined(curves: list[Curve]) -> Curve:
    """One curve with a column of y for each, at the times that all of them have."""
    series = [in_order(curve.arrays["x"], curve.arrays["y"]) for curve in curves]
    x = reduce(np.intersect1d, (times for times, _ in series))
    if len(x) < max(len(times) for times, _ in series) / 2:
        raise BadInputError(f"{curves[0].path}: these curves have only {len(x)} times in common")
    y = np.transpose([values[np.searchsorted(times, x)] for times, values in series])
    name = ", ".join(curve_names(curves))
    return Curve({"x": x, "y": y}, curves[0].path, "", name, sum(curve.dropped for curve in curves))


def run(request: Request) -> ScaleSpace:
    curves, ruler = read_curves(request)
    if request.method.name == "thick-pen" and len(curves) > 1:
        if takes_all_labels(request.values):
            curves = [one for one in curves if len(y := one.arrays["y"]) >= LEAST_ROWS and np.ptp(y)] or curves
        curves = [_joined(curves)] if len(curves) > 1 else curves
    return analyse(request, curves[0], ruler) if len(curves) == 1 else analyse_together(request, curves, ruler)
