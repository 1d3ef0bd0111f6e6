"""Spline maps: after Marron and Zhang (2005), and Li and Xu (2015)."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtr

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import LOCATIONS, MAX_DENSE_LOCATIONS, Options, make_plan
from solarseg_cli.scalespace.linear import spread_of
from solarseg_cli.scalespace.maps import judged_map, shown, standardised
from solarseg_cli.scalespace.penalty import SplineBasis, shrinkage
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace, signs

MAX_SEGMENTS = 256
NEGLIGIBLE = 1e-5  # of a multiplier


@dataclass(frozen=True)
class Knots:
    """The distinct values of increasing x, or 401 even nodes if they are more, and each point's share in them."""

    places: np.ndarray
    shares: Any  # sparse (knot, point)

    @classmethod
    def of(cls, x: np.ndarray) -> "Knots":
        from scipy.sparse import csr_array

        _, first, own = np.unique(np.rint((x - x[0]) / (x[-1] - x[0]) * 1e7), return_index=True, return_inverse=True)
        if len(first) < 4:
            raise BadInputError(f"x has {len(first)} distinct values, and a spline needs 4")
        if len(first) <= LOCATIONS:
            return cls(x[first], csr_array((np.ones(len(x)), (own, np.arange(len(x))))))
        lattice = Lattice(x[0], (x[-1] - x[0]) / (LOCATIONS - 1), LOCATIONS, slice(None))
        shares = lattice.matrix(x)
        filled = np.flatnonzero(shares.sum(axis=1) > 1e-6)
        return cls(lattice.nodes[filled], shares[filled])

    def sums(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Weighted. Each point moves to its knots along the trend line, so a line stays one."""
        slope = np.polyfit(x - x[0], y, 1)[0]
        return self.shares @ (weights * (y - slope * (x - x[0]))) + slope * (self.places - x[0]) * (
            self.shares @ weights
        )


def spline(
    x: ArrayLike, y: ArrayLike, *, noise: str | None = None, error: ArrayLike | None = None, **options: Unpack[Options]
) -> ScaleSpace:
    """Where a cubic smoothing spline rises or falls. Each bandwidth stands for the penalty that smooths like it."""
    x, y, *errors = scatter.ordered(x, y, error)
    variances, noise = scatter.point_variances(x, y, noise, *errors)
    plan, knots, ones = make_plan(x, "global", MAX_DENSE_LOCATIONS, **options), Knots.of(x), np.ones(len(x))
    counts = knots.shares @ ones
    basis = once(("spline", knots.places.tobytes(), counts.tobytes()), lambda: SplineBasis(knots.places, counts))
    multipliers = shrinkage(basis.roughness, basis.penalties(plan.bandwidths))
    coefficients = multipliers * basis.coefficients(knots.sums(x, y - y.mean(), ones))
    levels, slopes = basis.at(plan.grid), basis.at(plan.grid, 1)
    covariance = basis.values.T @ ((knots.shares @ variances)[:, None] * basis.values)
    kept = np.count_nonzero(multipliers > NEGLIGIBLE, axis=1)
    rows = [spread_of(slopes[:, :k] * row[:k], covariance[:k, :k]) for row, k in zip(multipliers, kept, strict=True)]
    variance, correlation = np.array(rows).swapaxes(0, 1)
    estimate, sd, ess = coefficients @ slopes.T, np.sqrt(variance), 1 / (multipliers @ levels.T**2)
    usable = ess >= MIN_ESS
    return judged_map(
        "spline",
        plan,
        estimate,
        sd,
        usable,
        thresholds.Multiplicity(
            thresholds.correlated_tests(correlation, usable), thresholds.block_tests(len(x), ess, usable)
        ),
        statistic=thresholds.normal_score(standardised(estimate, sd, usable), scatter.freedom(len(x), noise)),
        info={"points": len(x), "noise": noise},
        smooth=y.mean() + coefficients @ levels.T,
        ess=ess,
        tables=shown(x, y),
    )


def _segments(x: np.ndarray, y: np.ndarray, count: int, variances: np.ndarray | None) -> list[np.ndarray]:
    """The values at the knots, and each segment's slope, its deviation, normal score and number of points."""
    lattice = Lattice(x[0], (x[-1] - x[0]) / count, count + 1, slice(None))
    hats = lattice.matrix(x)
    gram = (hats @ hats.T).toarray()
    inverse = np.linalg.inv(gram + 1e-11 * np.eye(count + 1))  # knots with no points stay at the mean
    values, differences = inverse @ (hats @ y), np.diff(inverse, axis=0) / lattice.step
    dof = max(len(x) - count - 1, 1)
    misfit = np.sum((y - hats.T @ values) ** 2) / dof  # a line with too few knots swings about a sharp feature
    own = np.full(len(x), misfit) if variances is None else variances + max(misfit - variances.mean(), 0)
    variance = spread_of(
        np.vstack([differences, differences[-1]]), (hats * (own + scatter.rounding(y)) @ hats.T).toarray()
    )[0]
    slopes, sd = np.diff(values) / lattice.step, np.sqrt(variance[:-1])
    determined = np.abs(differences).max(axis=1) * lattice.step < 1e6
    t = standardised(slopes, sd, determined)
    z = np.sign(t) * np.minimum(-ndtri(stdtr(dof, -np.abs(t))), np.abs(t)) if variances is None else t
    return [values, slopes, sd, z, np.bincount(lattice.place(x)[0], minlength=count) * determined]


def knots(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str | None = None,
    error: ArrayLike | None = None,
    knots: ArrayLike | None = None,
    threshold: str = "fdr-global",
    significance: float = 0.05,
    grid: tuple[float, float, int] | None = None,
) -> ScaleSpace:
    """Which segments of a broken line rise or fall, for 2, 3, 5, 9... evenly spaced ``knots``.

    The false discovery rate is held over the whole map, or with ``threshold="fdr"`` in each row. ``noise="constant"``
    gives the published test, from the residuals of each row.
    """
    checks.one_of("threshold", threshold, ("fdr-global", "fdr", "hochberg", "pointwise"))
    x, y, *errors = scatter.ordered(x, y, error)
    variances, noise = scatter.point_variances(x, y, noise, *errors)
    places = make_plan(x, grid=grid, significance=significance).grid
    usual = 2 ** np.arange(int(np.log2(min(len(x) / MIN_ESS, MAX_SEGMENTS))) + 1)
    counts = np.unique(usual if knots is None else np.asarray(knots, int) - 1)[::-1]
    if counts[-1] < 1 or counts[0] > MAX_SEGMENTS:
        raise UsageError(f"the numbers of knots must be from 2 to {MAX_SEGMENTS + 1}")
    rows = [_segments(x, y - y.mean(), count, None if noise == "constant" else variances) for count in counts]
    dof = np.inf if noise == "constant" else scatter.freedom(len(x), noise)
    for row in rows:
        row[3] = thresholds.normal_score(row[3], dof)
    p = [2 * ndtr(-np.abs(row[3][row[4] >= MIN_ESS])) for row in rows]
    p = [np.concatenate(p)] * len(p) if threshold == "fdr-global" else p
    rule = threshold.removesuffix("-global")
    levels = [significance if rule == "pointwise" else thresholds.step_up(one, significance, rule) for one in p]
    share = (places - x[0]) / (x[-1] - x[0])
    cells = [np.clip(share * count, 0, count - 1).astype(int) for count in counts]
    estimate, sd, z, ess = (np.array([row[k][at] for row, at in zip(rows, cells, strict=True)]) for k in (1, 2, 3, 4))
    usable, limits = (ess >= MIN_ESS) & (np.abs(share - 0.5) <= 0.5 + 1e-9), -ndtri(np.array(levels) / 2)
    smooth = y.mean() + np.array([np.interp(share, np.linspace(0, 1, len(row[0])), row[0]) for row in rows])
    found = ScaleSpace(
        "knots",
        signs(z, limits, usable),
        Axis("length", (x[-1] - x[0]) / counts, log=True),
        (Axis("x", places),),
        smooth=np.where(ess > 0, smooth, np.nan),
        estimate=estimate,
        sd=sd,
        statistic=np.where(usable, z, np.nan),
        ess=ess.astype(float),
        threshold=limits,
        info={"points": len(x), "noise": noise, "threshold": threshold, "significance": significance}
        | {"knots": (counts + 1).tolist()},
        tables=shown(x, y),
    )
    return find_features(found)
