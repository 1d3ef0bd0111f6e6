"""The orthogonal wavelet pyramid of a series, without the coefficients that touch its ends."""

import numpy as np
import pywt
from scipy.special import digamma

WAVELET = "db2"  # Daubechies' four taps
LEAST_COEFFICIENTS = 32
LEAST_SAMPLES = 2 * LEAST_COEFFICIENTS + 2


def pyramid(y: np.ndarray, least: int = LEAST_COEFFICIENTS) -> list[np.ndarray]:
    """The details of each level along the last axis, the finest first. Level j holds periods of 2^j to 2^(j+1)."""
    smooth, levels = y - y.mean(axis=-1, keepdims=True), []
    while (whole := smooth.shape[-1] // 2 - 1) >= least:
        smooth, detail = (part[..., 1 : 1 + whole] for part in pywt.dwt(smooth, WAVELET, "zero"))
        levels.append(detail)
    return levels


def centres(x: np.ndarray, level: int, count: int) -> np.ndarray:
    """The middle of each coefficient's support."""
    return np.interp(2**level * np.arange(count) + 1.5 * (2**level - 1), np.arange(len(x)), x)


def periods(levels: int, cadence: float) -> np.ndarray:
    """The middle of each level's band."""
    return 1.5 * 2.0 ** np.arange(1, levels + 1) * cadence


def mean_square(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.vecdot(values, values) / values.shape[-1]


def hurst_exponent(y: np.ndarray) -> np.ndarray:
    """Along the last axis, from the slope of the log variance against the level (Abry and Veitch 1998)."""
    levels = pyramid(y, 6)
    levels = levels[1:] if len(levels) > 4 else levels  # the finest is off the line
    counts = np.array([level.shape[-1] for level in levels])
    logs = np.stack([np.log(mean_square(level) + 1e-300) for level in levels], axis=-1)
    ranks = np.arange(len(levels)) - np.average(np.arange(len(levels)), weights=counts)
    slope = (logs - digamma(counts / 2) + np.log(counts / 2)) @ (counts * ranks) / (counts @ ranks**2) / np.log(2)
    return (1 + slope) / 2
