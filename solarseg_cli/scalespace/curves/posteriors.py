"""Posterior Smoothing, after Godtliebsen and Øigård (2005) and Øigård et al. (2006): the prior sets the scale."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import lattice_for
from solarseg_cli.scalespace.correlation import confirmed
from solarseg_cli.scalespace.curves.ringing import Nodes, ripples, without_ringing
from solarseg_cli.scalespace.grids import SCALES, Options, make_plan, up_to
from solarseg_cli.scalespace.linear import gaussian
from solarseg_cli.scalespace.maps import judged_map, shown, standardised
from solarseg_cli.scalespace.penalty import NEGLIGIBLE
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import MIN_ESS, ScaleSpace

MAX_NODES = 1601
ORDERS = {"iwp": 2, "rw1": 1}


def _prior(name: str, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For unit steps and weight: the values' precision, the slopes' mean given them, and their variance about it."""
    steps = np.diff(np.eye(size), axis=0)
    if name == "rw1":
        return steps.T @ steps, np.vstack([steps, steps[-1]]), np.zeros(size)
    # Over a unit gap, the integrated Wiener process costs 12 (rise - mean slope)² + (change of slope)².
    means = np.abs(steps) / 2
    covariance = np.linalg.inv(12 * means.T @ means + steps.T @ steps)
    slopes = covariance @ (12 * means.T @ steps)
    return 12 * steps.T @ (steps - means @ slopes), slopes, np.diag(covariance)


def posterior(
    x: ArrayLike,
    y: ArrayLike,
    *,
    prior: str = "iwp",
    blur: float = 0.0,
    noise: str | None = None,
    error: ArrayLike | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the curve's posterior slope is far from zero, for priors of every strength.

    ``blur`` is the standard deviation of a Gaussian that the instrument has blurred the curve with; it is undone.
    """
    checks.one_of("prior", prior, ORDERS)
    blur = float(checks.numbers("blur", blur))
    x, y, *errors = scatter.ordered(x, y, error)
    variances, name = scatter.point_variances(x, y, noise, *errors)
    plan = up_to(make_plan(x, "simulate-global", MAX_NODES, **options), 0.25, options)
    lattice = lattice_for(x, plan)
    if lattice.size > MAX_NODES or blur < 0:
        raise UsageError(f"the blur cannot be negative, and the data may span at most {MAX_NODES:,} grid steps")
    if blur and options.get("bandwidths") is None:  # undoing a blur takes a weaker prior
        plan = replace(plan, bandwidths=np.geomspace(plan.step / 10, plan.bandwidths[-1], SCALES))
    unit = np.median(variances)
    weights, shares = unit / variances, lattice.matrix(x)
    counts, sums = shares @ weights, shares @ (weights * (y - y.mean()))
    if np.count_nonzero(counts) < 4:
        raise BadInputError("there are too few distinct values of x within reach of the grid")
    seen = gaussian((lattice.nodes - lattice.nodes[:, None]) * lattice.size / max(blur * lattice.size, lattice.step))
    seen = np.where(seen > 1e-12, seen, 0) / seen.sum(axis=1, keepdims=True)
    penalty, slopes, leftover = once(("prior", prior, lattice.size), lambda: _prior(prior, lattice.size))
    strengths = counts.mean() * (plan.bandwidths / lattice.step) ** (2 * ORDERS[prior])
    # One basis makes the data's precision and the prior's diagonal together, and so serves every row.
    middle, precision = counts.mean() * lattice.size ** ORDERS[prior] / 10, seen.T @ (counts[:, None] * seen)
    informed, basis = eigh(precision, precision + middle * penalty, check_finite=False)
    informed = np.clip(informed, 0, 1)
    spreads = 1 / (informed + strengths[:, None] / middle * (1 - informed))
    coefficients = spreads * (basis.T @ (seen.T @ sums))
    levels, slopes = basis[lattice.window], (slopes @ basis)[lattice.window] / lattice.step
    variance = spreads @ slopes.T**2 + leftover[lattice.window] / strengths[:, None] / lattice.step**2
    estimate, sd, ess = coefficients @ slopes.T, np.sqrt(unit * variance), 1 / (spreads @ levels.T**2)
    usable = (ess >= MIN_ESS) | (blur > 0)
    # The posterior's deviation is mostly the prior's: the map is judged by how far noise alone moves the mean.
    responses = spreads * np.sqrt(unit * informed)
    sampling_sd = np.sqrt(responses**2 @ slopes.T**2)
    simulated = plan.threshold.startswith("simulate")
    undone, clear = plan.bandwidths < blur, estimate.copy()  # those rows are meant to differ from the data
    for row in np.flatnonzero(undone):
        clear[row] -= np.sign(estimate[row]) * ripples(estimate[row])
    z = standardised(clear, sampling_sd if simulated else sd, usable)
    dof, of_sums = scatter.freedom(len(x), name), (seen @ basis).T

    def of_cells(row: int, cells: np.ndarray) -> np.ndarray:
        kept = spreads[row] * informed > NEGLIGIBLE
        return slopes[cells][:, kept] * spreads[row, kept] @ of_sums[kept]

    def maxima() -> np.ndarray:
        draws, rows = plan.random().standard_normal((plan.resamples, lattice.size), np.float32), []
        for response, deviation, tested in zip(responses, sampling_sd, usable, strict=True):
            cells = standardised(slopes * response, deviation[:, None], tested[:, None]).T
            kept = np.abs(cells).max(axis=1) > 1e-3
            rows.append(np.abs(draws[:, kept] @ cells[kept].astype(np.float32)).max(axis=1))
        return np.array(rows, float).T

    found = judged_map(
        "posterior",
        plan,
        estimate,
        sd,
        usable,
        thresholds.Multiplicity(blocks=thresholds.block_tests(len(x), ess, usable), simulate=maxima),
        statistic=thresholds.normal_score(z, dof),
        info={"points": len(x), "noise": name, "prior": prior},
        smooth=y.mean() + coefficients @ levels.T,
        ess=ess,
        tables=shown(x, y),
    )
    nodes = Nodes(counts, sums, unit * counts)
    found = without_ringing(found, nodes, of_cells, np.asarray(found.threshold), dof, ~undone)
    # A blurred profile far above the noise is smooth from point to point, as correlated noise is.
    return found if noise or errors or blur else confirmed(found, x, y, plan, name)
