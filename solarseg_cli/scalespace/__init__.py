"""Statistical scale-space methods on plain arrays: which features are really there, and at which scales.

Every method returns a ``ScaleSpace``. Those for curves are here by name; the others are in the subpackages
``timeseries`` and ``images``. Names load on first use.
"""

from solarseg_cli.lazy import on_first_use

_HOMES = {
    "Axis": "result",
    "ScaleSpace": "result",
    "regression": "curves.regression",
    "density": "curves.densities",
    "spline": "curves.splines",
    "jump": "curves.jumps",
    "mutagram": "curves.mutagrams",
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
    "knots": "curves.segments",
    "intervals": "curves.spacings",
    "distance": "curves.distances",
    "oracle_map": "curves.distances",
}
__getattr__, __dir__, __all__ = on_first_use(__name__, _HOMES)
