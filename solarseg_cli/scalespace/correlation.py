"""With no noise model stated, a method for curves tests its residuals, lest correlation pass for features."""

from dataclasses import replace

import numpy as np

from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.features import withdrawn
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated


def remark(independent: str) -> str:
    """``independent`` is the method's noise model that makes no such test."""
    return f"the residuals are correlated, and the map allows for that; --noise {independent} takes them as independent"


def is_open(noise: str | None) -> bool:
    """For a method with one noise model: whether the correlation is left to the data."""
    if noise is not None:
        checks.one_of("noise", noise, ("independent",))
    return noise is None


def confirmed(
    found: ScaleSpace,
    x: np.ndarray,
    y: np.ndarray,
    plan: Plan,
    independent: str = "independent",
    scores: np.ndarray | None = None,
) -> ScaleSpace:
    """If y is correlated, a map of slopes keeps only the flags that ``regression`` has too, which allows for that.

    ``plan`` has a Gaussian bandwidth for each row. The method's estimate is about the slope of ``scores``, or of y.
    """
    if not (found.flagged.any() and is_correlated(x, y)):
        return found
    from solarseg_cli.scalespace.timeseries.rednoise import as_series, averaged_map

    plan = replace(plan, threshold="global" if "global" in plan.threshold else "rowwise")
    check = averaged_map(found.method, as_series(x, y if scores is None else scores), plan)
    fitted = found.info.get("noise_parameters", {}) | check.info["noise_parameters"]
    remarks = [*found.info.get("remarks", ()), remark(independent)]
    return withdrawn(found, found.classes != check.classes).noting(
        noise=check.info["noise"], noise_parameters=fitted, remarks=remarks
    )
