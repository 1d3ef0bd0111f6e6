"""SiZer and SiCon for pairs (Chaudhuri and Marron 1999, 2002)."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import checks, correlation
from solarseg_cli.scalespace.grids import Options, Plan, make_plan
from solarseg_cli.scalespace.maps import polynomial_map
from solarseg_cli.scalespace.noise import NoiseModel, local, named
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries.cycles import Cycle, find_cycle
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated

AMBIGUOUS_POINTS = 300  # up to which many narrow bumps can look just like a random walk
SEARCHED_POINTS = 1 << 15  # beyond, the search for a cycle costs more than the map, and only correlation prompts it


def _correlated_map(x: np.ndarray, y: np.ndarray, plan: Plan, derivative: int, cycle: Cycle) -> ScaleSpace:
    from solarseg_cli.scalespace.timeseries.rednoise import as_series, averaged_map

    remark = correlation.remark("local")
    if len(x) <= AMBIGUOUS_POINTS:
        plain = polynomial_map("regression", x, y, replace(plan, threshold="global"), local, derivative)
        count = len(plain.features["kind"])
        remark += f", and finds {count} feature{'s' * (count != 1)}, which in red noise may be false" * bool(count)
    plan = replace(plan, threshold=plan.threshold.replace("bootstrap", "simulate"))  # flips would lose the correlation
    return averaged_map("regression", as_series(x, y), plan, derivative, cycle=cycle).noting(
        points=len(x), remarks=[remark]
    )


def regression(
    x: ArrayLike,
    y: ArrayLike,
    *,
    derivative: int = 1,
    noise: str | NoiseModel | None = None,
    error: ArrayLike | None = None,
    gain: float = 1.0,
    read_noise: float = 0.0,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the smooth of y against x rises or falls; with ``derivative=2``, where it is convex or concave.

    ``error`` holds the standard deviations of y. ``gain`` and ``read_noise`` are for ``noise="poisson"``.
    With neither ``noise`` nor ``error``, plainly correlated residuals get the noise model of ``timeseries``.
    """
    checks.one_of("derivative", derivative, (0, 1, 2))
    x, y, *errors = checks.complete(x, y, *([] if error is None else [error]))
    plan = make_plan(x, **options)
    if noise == "local-classic":
        from solarseg_cli.scalespace.curves.classic import classic_map

        return classic_map(x, y, plan, derivative)
    cycle = Cycle()
    if noise is None and error is None:
        if (correlated := is_correlated(x, y)) or len(x) <= SEARCHED_POINTS:
            cycle = find_cycle(x, y)
        if is_correlated(x, cycle.taken_from(x, y)) if cycle else correlated:
            return _correlated_map(x, y, plan, derivative, cycle).noting(**cycle.info())
    model = noise if callable(noise) else named(noise, errors[0] if errors else None, gain, read_noise)
    return polynomial_map("regression", x, y, plan, model, derivative).noting(**cycle.info())
