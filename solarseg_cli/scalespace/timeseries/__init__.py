"""Methods for time series, whose noise may be correlated. Names load on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "timeseries": "trends",
    "dependent": "trends",
    "sinos": "changes",
    "spectral_change": "changes",
    "mrad": "anomalies",
    "wavelet": "bursts",
    "wavelet_power": "power",
    "spectrum": "spectra",
    "scale_derivative": "components",
    "thick_pen": "pens",
    "watch": "watching",
    "find_rises": "rises",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
