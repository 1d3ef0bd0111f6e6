"""The methods for images, scattered points and multivariate samples. Names load on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "s3": "significance",
    "s3_points": "points",
    "difference": "changes",
    "scattered": "thinplate",
    "bmula": "markov",
    "ibsizer": "levels",
    "ibsizer_transform": "levels",
    "mrbsizer": "bands",
    "features": "modes",
    "dimension": "angles",
    "classify": "classifier",
    "lasso": "selection",
    "multinormal": "normality",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
