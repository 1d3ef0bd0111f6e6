"""SiZer for censored and length-biased lifetimes (Marron and de Uña-Álvarez 2004)."""

import math
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import lattice_for
from solarseg_cli.scalespace.grids import Options, above_rounding, make_plan, up_to
from solarseg_cli.scalespace.kernels import GaussianKernel, kernel_map
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.result import ScaleSpace


def _weights(x: np.ndarray, seen: np.ndarray, hazard: bool, length_biased: bool) -> np.ndarray:
    """With the Kaplan-Meier curves taken just before each time. At a tie, events come before censorings."""
    uncensored = np.cumprod(np.append(1, 1 - (1 - seen) / np.arange(len(x), 0, -1)))[:-1]
    weights = seen / uncensored / (x if length_biased else 1)
    if length_biased:
        weights /= weights.mean()
    if not hazard:
        return weights
    # Without length bias the masses need not add up to 1: the longest lifetimes may all be censored.
    alive = (weights[::-1].cumsum()[::-1] + max(len(x) - weights.sum(), 0)) / len(x)
    return np.divide(weights, alive, out=np.zeros(len(x)), where=weights > 0)


def _classic_weights(x: np.ndarray, seen: np.ndarray, hazard: bool, length_biased: bool) -> np.ndarray:
    """As in Marron's software: the curves after each time, kept from zero by 1 / 2n."""
    at_risk, guard = np.arange(len(x), 0, -1), 0.5 / len(x)
    uncensored, alive, mean = np.cumprod(1 - (1 - seen) / at_risk), np.cumprod(1 - seen / at_risk), 1.0
    if length_biased:
        masses = seen / (x * (uncensored + guard))
        uncensored, alive, mean = uncensored * x, 1 - masses.cumsum() / masses.sum(), 1 / masses.mean()
    return mean * seen / (uncensored * (alive if hazard else 1) + guard)


def survival(
    x: ArrayLike,
    event: ArrayLike | None = None,
    *,
    target: str = "density",
    length_biased: bool = False,
    classic: bool = False,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the density or the hazard of lifetimes x rises or falls. ``event`` is 1 if observed and 0 if censored.

    ``classic`` takes the weights and variance of Marron's software, and like it tests up to the ends of the data.
    """
    checks.one_of("target", target, ("density", "hazard"))
    x, seen = checks.complete(x, np.ones(np.shape(x)) if event is None else event)
    if x.min() < 0 or (length_biased and x.min() == 0):
        raise BadInputError(f"lifetimes must be positive, and one is {x.min():g}")
    if not (np.isin(seen, (0, 1)).all() and seen.any()):
        raise BadInputError("the events must be 1 (observed) or 0 (censored), and not all 0")
    order = np.lexsort((-seen, x))
    x, seen = x[order], seen[order]
    plan = above_rounding(up_to(make_plan(x, **options), 1 / 8, options), x, options)
    lattice = lattice_for(x, plan)
    weights = (_classic_weights if classic else _weights)(x, seen, target == "hazard", length_biased)
    moments = lattice.moments(x[seen > 0], weights[seen > 0])
    if classic:
        moments[2] = moments[1] ** 2 / np.maximum(moments[0], 1e-300)
    # The ends of the data look like slopes. A large sample shows that further in than three bandwidths.
    margins = max(3, math.sqrt(math.log(len(x)) + 1)) * plan.bandwidths[:, None]
    allowed = classic | (np.minimum(plan.grid - x[0], x[-1] - plan.grid) >= margins)
    info = {"censored": int(len(x) - seen.sum()), "smooth_of": target}
    kernel = GaussianKernel(lattice, plan.bandwidths)
    # Weights grow fast in the tail, where a chance lack of events would otherwise pass for a certain fall.
    would_weigh = np.interp(lattice.nodes, x[seen > 0], weights[seen > 0]) * lattice.step
    if_flat = kernel.sums(moments[1], 0) * kernel.sums(would_weigh, 1, 2) / len(x) ** 2
    least_sd, data = np.sqrt(np.abs(if_flat)) * (not classic), shown(x[seen > 0])
    return kernel_map(
        "survival", kernel, moments, len(x), plan, allowed=allowed, least_sd=least_sd, info=info, tables=data
    )
