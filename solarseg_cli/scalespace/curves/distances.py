"""How far one map is from another, after Hannig, Lee and Park (2013)."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.grids import Options, make_plan
from solarseg_cli.scalespace.maps import polynomial_map
from solarseg_cli.scalespace.noise import given
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, UP, ScaleSpace, legend_of, signs

CAP = 0.1  # of the map's side


def oracle_map(
    x: ArrayLike, mean: ArrayLike, sd: ArrayLike, *, derivative: int = 1, **options: Unpack[Options]
) -> ScaleSpace:
    """The map of a known curve without its noise, judged by that noise's standard deviation."""
    x, mean, sd = checks.complete(x, mean, np.broadcast_to(sd, np.shape(x)))
    return polynomial_map("regression", x, mean, make_plan(x, **options), given(sd), derivative)


def _distances(cells: np.ndarray) -> np.ndarray:
    if not cells.any():
        return np.full(cells.shape, CAP)
    return np.minimum(distance_transform_edt(~cells, 1 / np.maximum(np.array(cells.shape) - 1, 1)), CAP)


def distance(a: ScaleSpace, b: ScaleSpace) -> ScaleSpace:
    """Where the class of ``a`` is higher or lower than that of ``b``.

    Its ``info`` has the ``distance``, after Baddeley (1992), and the share of cells ``differing``.
    """
    if a.classes.ndim != 2 or b.classes.ndim != 2:
        raise BadInputError("the distance is for single maps of curves, not stacks or images")
    axes = (a.scale.values, b.scale.values), (a.location - a.location[0], b.location - a.location[0])
    if a.classes.shape != b.classes.shape or not all(np.allclose(p, q, 0, 1e-6 * p.max()) for p, q in axes):
        raise BadInputError("the maps must have the same grid and scales")
    usable = (a.classes != SPARSE) & (b.classes != SPARSE)
    if not usable.any():
        raise BadInputError("no cell is tested in both maps")
    gaps = [_distances(a.classes == code) - _distances(b.classes == code) for code in (UP, DOWN, UNDECIDED)]
    total = float(sum(np.sqrt(np.mean(gap[usable] ** 2)) for gap in gaps))
    differing = float(np.mean(a.classes[usable] != b.classes[usable]))
    remark = f"distance {total:.4f}; {differing:.1%} of the cells differ"
    return ScaleSpace(
        "distance",
        signs(a.classes - b.classes, np.zeros(1), usable),
        a.scale,
        a.position,
        smooth=a.smooth,
        legend=legend_of("higher", "lower") | {UNDECIDED: "the same"},
        info={"distance": total, "differing": differing, "remarks": [remark]},
        tables={name: table for name, table in a.tables.items() if name == "data"},
    )
