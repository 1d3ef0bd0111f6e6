"""Statistical scale-space methods on plain arrays: which features are really there, and at which scales.

Every method returns a ``ScaleSpace``. Those for curves are here by name; the others are in the subpackages
``timeseries`` and ``images``. Names load on first use.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "Axis": "result",
    "ScaleSpace": "result",
    "regression": "curves.regression",
    "density": "curves.densities",
    "spline": "curves.splines",
    "jump": "curves.jumps",
    "mutagram": "curves.jumps",
    "causal": "curves.causal",
    "survival": "curves.lifetimes",
    "robust": "curves.resistant",
    "quantile": "curves.resistant",
    "likelihood": "curves.likelihoods",
    "variance": "curves.likelihoods",
    "varying": "curves.coefficients",
    "additive": "curves.additive",
    "compare": "curves.comparisons",
    "circular": "curves.circles",
    "bsizer": "curves.bayesian",
    "posterior": "curves.posteriors",
    "regressogram": "curves.steps",
    "knots": "curves.splines",
    "intervals": "curves.spacings",
    "distance": "curves.distances",
    "oracle_map": "curves.distances",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
