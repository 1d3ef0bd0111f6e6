"""Regression SiZer without binning, and with the variance of R's package SiZer: for comparison with that."""

import math
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.linear import gaussian, hankel, invert
from solarseg_cli.scalespace.maps import gaussian_multiplicity, judged_map, shown
from solarseg_cli.scalespace.result import BY_DERIVATIVE, MIN_ESS, ScaleSpace

MAX_WEIGHTS = 20_000_000  # points by locations


def _row(x: np.ndarray, y: np.ndarray, grid: np.ndarray, width: float, derivative: int) -> list[np.ndarray]:
    u, degree = (x - grid[:, None]) / width, max(derivative, 1)
    kernel = gaussian(u)
    inverse, regular = invert(hankel([(kernel * u**k).sum(axis=1) for k in range(2 * degree + 1)]), 1e-30)
    level, weights = (np.polynomial.polynomial.polyval(u, inverse[k, ..., None], False) for k in (0, derivative))
    weights *= kernel * math.factorial(derivative) / width**derivative
    smooth, ess = (level * kernel) @ y, kernel.sum(axis=1)
    fitted = CubicSpline(grid[regular], smooth[regular], bc_type="natural")(x) if regular.sum() > 1 else y.mean()
    variance = np.maximum(kernel @ (y - fitted) ** 2 / ess, 1e-24 * np.mean(y**2)) * (weights**2).sum(axis=1)
    return [np.where(regular, plane, np.nan) for plane in (smooth, weights @ y, np.sqrt(variance))] + [ess]


def classic_map(x: np.ndarray, y: np.ndarray, plan: Plan, derivative: int) -> ScaleSpace:
    if len(x) * len(plan.grid) > MAX_WEIGHTS:
        most = MAX_WEIGHTS // len(plan.grid)
        raise BadInputError(f"the noise model local-classic takes {most:,} points on this grid; local takes any number")
    rows = [_row(x, y, plan.grid, width, derivative) for width in plan.bandwidths]
    smooth, estimate, sd, ess = np.array(rows).swapaxes(0, 1)
    usable = np.isfinite(estimate) & (ess >= MIN_ESS)
    multiplicity = gaussian_multiplicity(plan, len(x), ess, usable, derivative)
    info = {"points": len(x), "derivative": derivative, "noise": "local-classic"}
    parts: dict[str, Any] = {"smooth": smooth, "ess": ess, "tables": shown(x, y)}
    legend = BY_DERIVATIVE[derivative]
    return judged_map("regression", plan, estimate, sd, usable, multiplicity, legend=legend, info=info, **parts)
