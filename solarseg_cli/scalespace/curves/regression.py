"""SiZer and SiCon for pairs (Chaudhuri and Marron 1999, 2002)."""

from typing import Unpack

from numpy.typing import ArrayLike

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.grids import Options, make_plan
from solarseg_cli.scalespace.maps import polynomial_map
from solarseg_cli.scalespace.noise import NoiseModel, named
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries.whiteness import CORRELATED, correlation_score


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
    if noise is None and error is None and correlation_score(x, y) >= CORRELATED:
        from solarseg_cli.scalespace.timeseries.trends import correlated_regression

        return correlated_regression(x, y, plan, derivative)
    model = noise if callable(noise) else named(noise, errors[0] if errors else None, gain, read_noise)
    return polynomial_map("regression", x, y, plan, model, derivative)
