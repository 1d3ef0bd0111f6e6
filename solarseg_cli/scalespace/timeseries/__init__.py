"""Methods for time series, whose noise may be correlated. Names load on first use."""

from solarseg_cli.lazy import on_first_use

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
__getattr__, __dir__, __all__ = on_first_use(__name__, _HOMES)
