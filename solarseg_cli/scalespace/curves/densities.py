"""SiZer and SiCon for a sample (Chaudhuri and Marron 1999, 2002)."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import Lattice, lattice_for
from solarseg_cli.scalespace.grids import MAX_DENSE_LOCATIONS, MAX_LOCATIONS, Options, Plan, above_rounding, make_plan
from solarseg_cli.scalespace.kernels import ROOT_2PI, GaussianKernel, MirroredKernel, kernel_map
from solarseg_cli.scalespace.maps import gaussian_multiplicity, judged_map, shown
from solarseg_cli.scalespace.result import BY_DERIVATIVE, MIN_ESS, ScaleSpace

NOISES = ("sampling", "sampling-classic", "asymptotic")
SKEWED_ESS = 100  # our choice: with fewer points, a chance gap makes a large curvature and a small variance at once
ROUGHNESS = np.array([4, 2, 3]) / (8 * np.sqrt(np.pi))  # the integrals of the squares of the kernel's derivatives


def _asymptotic_map(x: np.ndarray, lattice: Lattice, plan: Plan, derivative: int) -> ScaleSpace:
    """As in R's package feature (Duong et al. 2008), which also cuts its kernels off."""
    counts, widths = lattice.moments(x)[0] / len(x), plan.bandwidths[:, None]
    smooth, estimate = (GaussianKernel(lattice, plan.bandwidths, 4 + k).sums(counts, k) for k in (0, derivative))
    smooth = np.maximum(smooth, 0)
    sd = np.sqrt(smooth * ROUGHNESS[derivative] / (len(x) * widths ** (2 * derivative + 1)))
    ess = len(x) * smooth * ROOT_2PI * widths
    multiplicity = gaussian_multiplicity(
        plan,
        len(x),
        ess,
        ess >= MIN_ESS,
        derivative,
        with_sparse=True,
    )
    info = {"points": len(x), "derivative": derivative, "noise": "asymptotic"}
    parts: dict[str, Any] = {"smooth": smooth, "ess": ess, "tables": shown(x), "legend": BY_DERIVATIVE[derivative]}
    return judged_map("density", plan, estimate, sd, ess >= MIN_ESS, multiplicity, info=info, **parts)


def density(
    x: ArrayLike, *, derivative: int = 1, boundary: str = "none", noise: str = "sampling", **options: Unpack[Options]
) -> ScaleSpace:
    """Where the density of a sample rises or falls: its modes.

    ``boundary="mirror"`` reflects the sample at the ends of the grid, so that known limits do not show as slopes.
    """
    checks.one_of("derivative", derivative, (0, 1, 2))
    checks.one_of("boundary", boundary, ("none", "mirror"))
    checks.one_of("noise", noise, NOISES[:2] if boundary == "mirror" else NOISES)
    (x,), mirror = checks.complete(x), boundary == "mirror"
    plan = make_plan(x, "global", MAX_DENSE_LOCATIONS if mirror else MAX_LOCATIONS, **options)
    if mirror and options.get("grid") is None:
        (x,) = plan.without_strays(x)
    if mirror and (x.min() < plan.grid[0] or x.max() > plan.grid[-1]):
        raise checks.PlacedError(
            "the sample runs from {} to {}, beyond the mirrors at the grid's ends", x.min(), x.max()
        )
    plan = above_rounding(plan, x, options)
    lattice = lattice_for(x, plan)
    if noise == "asymptotic":
        return _asymptotic_map(x, lattice, plan, derivative)
    kernel = (MirroredKernel if mirror else GaussianKernel)(lattice, plan.bandwidths)
    moments = np.repeat(lattice.moments(x), 3, axis=0)
    least_sd = np.zeros(1)
    if derivative == 2 and noise == "sampling":
        level = np.maximum(*(type(kernel)(lattice, k * plan.bandwidths).sums(moments[0], 0) for k in (1, 2)))
        if_flat = level * kernel.sums(np.full(lattice.size, lattice.step), 2, 2) / len(x) ** 2
        least_sd = np.sqrt(np.abs(if_flat)) * (kernel.ess(moments[0]) < min(SKEWED_ESS, len(x) / 3))
    found = kernel_map("density", kernel, moments, len(x), plan, derivative, least_sd=least_sd, tables=shown(x))
    return found.noting(noise=noise)
