"""The smoothing spline's map, after Marron and Zhang (2005)."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import scatter, thresholds
from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.correlation import confirmed
from solarseg_cli.scalespace.curves.ringing import Nodes, without_ringing
from solarseg_cli.scalespace.grids import LOCATIONS, MAX_DENSE_LOCATIONS, Options, make_plan
from solarseg_cli.scalespace.linear import spread_of
from solarseg_cli.scalespace.maps import judged_map, shown, standardised
from solarseg_cli.scalespace.penalty import SplineBasis, shrinkage, surviving
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import MIN_ESS, ScaleSpace


@dataclass(frozen=True)
class Knots:
    """The distinct values of increasing x, or even nodes if they are too many, and each point's share in them."""

    places: np.ndarray
    shares: Any  # sparse (knot, point)

    @classmethod
    def of(cls, x: np.ndarray, most: int = LOCATIONS) -> "Knots":
        from scipy.sparse import csr_array

        _, first, own = np.unique(np.rint((x - x[0]) / (x[-1] - x[0]) * 1e7), return_index=True, return_inverse=True)
        if len(first) <= most:
            return cls(x[first], csr_array((np.ones(len(x)), (own, np.arange(len(x))))))
        lattice = Lattice(x[0], (x[-1] - x[0]) / (most - 1), most, slice(None))
        shares = lattice.matrix(x)
        filled = np.flatnonzero(shares.sum(axis=1) > 1e-6)
        return cls(lattice.nodes[filled], shares[filled])

    def sums(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Weighted. Each point moves to its knots along the trend line, so a line stays one."""
        u = x - x.mean()
        slope = u @ y / (u @ u)
        return self.shares @ (weights * (y - slope * u)) + slope * (self.places - x.mean()) * (self.shares @ weights)


def spline(
    x: ArrayLike, y: ArrayLike, *, noise: str | None = None, error: ArrayLike | None = None, **options: Unpack[Options]
) -> ScaleSpace:
    """Where a cubic smoothing spline rises or falls. Each bandwidth stands for the penalty that smooths like it."""
    x, y, *errors = scatter.ordered(x, y, error)
    variances, name = scatter.point_variances(x, y, noise, *errors)
    plan, knots, ones = make_plan(x, "global", MAX_DENSE_LOCATIONS, **options), Knots.of(x), np.ones(len(x))
    counts = knots.shares @ ones
    basis = once(("spline", knots.places.tobytes(), counts.tobytes()), lambda: SplineBasis(knots.places, counts))
    multipliers = shrinkage(basis.roughness, basis.penalties(plan.bandwidths))
    sums, sum_variances = knots.sums(x, y - y.mean(), ones), knots.shares @ variances
    coefficients = multipliers * basis.coefficients(sums)
    levels, slopes = basis.at(plan.grid), basis.at(plan.grid, 1)
    covariance = basis.values.T @ (sum_variances[:, None] * basis.values)
    rows = [spread_of(slopes[:, :k] * row[:k], covariance[:k, :k]) for row in multipliers for k in [surviving(row)]]
    variance, correlation = np.array(rows).swapaxes(0, 1)
    estimate, sd, ess = coefficients @ slopes.T, np.sqrt(variance), 1 / (multipliers @ levels.T**2)
    usable = ess >= MIN_ESS
    dof = scatter.freedom(len(x), name)
    found = judged_map(
        "spline",
        plan,
        estimate,
        sd,
        usable,
        thresholds.Multiplicity(
            thresholds.correlated_tests(correlation, usable), thresholds.block_tests(len(x), ess, usable)
        ),
        statistic=thresholds.normal_score(standardised(estimate, sd, usable), dof),
        info={"points": len(x), "noise": name},
        smooth=y.mean() + coefficients @ levels.T,
        ess=ess,
        tables=shown(x, y),
    )

    def weights(row: int, cells: np.ndarray) -> np.ndarray:
        return basis.weights(slopes[cells], multipliers[row])

    found = without_ringing(found, Nodes(counts, sums, sum_variances), weights, np.asarray(found.threshold), dof)
    return found if noise or errors else confirmed(found, x, y, plan, name)
