"""SiZer and SiCon for a sample (Chaudhuri and Marron 1999, 2002)."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import lattice_for
from solarseg_cli.scalespace.grids import MAX_DENSE_LOCATIONS, MAX_LOCATIONS, Options, above_rounding, make_plan
from solarseg_cli.scalespace.kernels import GaussianKernel, MirroredKernel, kernel_map
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.result import ScaleSpace


def density(x: ArrayLike, *, derivative: int = 1, boundary: str = "none", **options: Unpack[Options]) -> ScaleSpace:
    """Where the density of a sample rises or falls: its modes.

    ``boundary="mirror"`` reflects the sample at the ends of the grid, so that known limits do not show as slopes.
    """
    checks.one_of("derivative", derivative, (0, 1, 2))
    checks.one_of("boundary", boundary, ("none", "mirror"))
    (x,), mirror = checks.complete(x), boundary == "mirror"
    plan = make_plan(x, "global", MAX_DENSE_LOCATIONS if mirror else MAX_LOCATIONS, **options)
    if mirror and (x.min() < plan.grid[0] or x.max() > plan.grid[-1]):
        raise BadInputError(f"the sample runs from {x.min():g} to {x.max():g}, beyond the mirrors at the grid's ends")
    plan = above_rounding(plan, x, options)
    lattice = lattice_for(x, plan)
    kernel = (MirroredKernel if mirror else GaussianKernel)(lattice, plan.bandwidths)
    moments = np.repeat(lattice.moments(x), 3, axis=0)
    return kernel_map("density", kernel, moments, len(x), plan, derivative, tables=shown(x))
