"""The methods for images, scattered points and multivariate samples. Names load on first use."""

from solarseg_cli.lazy import on_first_use

_HOMES = {
    "s3": "significance",
    "s3_points": "points",
    "difference": "changes",
    "scattered": "thinplate",
    "bmula": "markov",
    "ibsizer": "levels",
    "ibsizer_transform": "ratios",
    "mrbsizer": "bands",
    "features": "modes",
    "dimension": "angles",
    "classify": "classifier",
    "lasso": "selection",
    "multinormal": "normality",
}
__getattr__, __dir__, __all__ = on_first_use(__name__, _HOMES)
