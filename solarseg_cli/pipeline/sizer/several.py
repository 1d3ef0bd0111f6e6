"""Several curves in one call, with the level held over all of them."""

from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.sizer.columns import Ruler
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.tabular import Curve, analyse, keywords
from solarseg_cli.scalespace.grids import make_plan
from solarseg_cli.scalespace.result import Axis, ScaleSpace, stack


def curve_names(curves: list[Curve]) -> list[str]:
    """By whatever tells them apart."""
    parts = zip(*((curve.path.name, curve.y_name, curve.label) for curve in curves), strict=True)
    telling = [part for part in parts if len(set(part)) > 1] or [tuple(map(str, range(1, len(curves) + 1)))]
    return [" ".join(words) for words in zip(*telling, strict=True)]


def analyse_together(request: Request, curves: list[Curve], ruler: Ruler) -> ScaleSpace:
    """Each curve gets an equal share of the significance (Bonferroni), as the curves may be dependent."""
    settings, changes = keywords(request, ruler), dict[str, Any]()
    if "significance" in settings:
        changes["significance"] = settings["significance"] / len(curves)
    if "credibility" in settings:
        changes["credibility"] = 1 - (1 - settings["credibility"]) / len(curves)
    if any(option.name == "grid" for option in request.method.options) and "grid" not in settings:
        x = np.concatenate([curve.arrays["x"] for curve in curves])
        grid = make_plan(x, bandwidths=settings.get("bandwidths")).grid
        changes["grid"] = grid[0], grid[-1], len(grid)
    maps = [analyse(request, curve, ruler, **changes) for curve in curves]
    if len({one.classes.shape for one in maps}) > 1:
        raise BadInputError(f"{request.inputs[0]}: these curves give maps of different shapes; analyse each alone")
    levels = {key: settings[key] for key in ("significance", "credibility") if key in settings}
    together = stack(maps, Axis("curve", np.array(curve_names(curves))))
    return together.noting(dropped=sum(curve.dropped for curve in curves), **levels)
