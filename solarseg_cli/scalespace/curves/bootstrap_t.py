"""The published rule of CircSiZer (Oliveira et al. 2014): a bootstrap-t interval for each cell on its own.

Weights are (location, node). The data come first, and then their resamples, along the axis before the nodes.
"""

import numpy as np

from solarseg_cli.scalespace.maps import standardised


def density_cells(slope: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The estimate and its variance."""
    points = counts.sum(axis=-1, keepdims=True)
    estimate = counts @ slope.T / points
    return estimate, np.maximum(counts @ slope.T**2 / points - estimate**2, 0) / points


def pair_cells(kernel: np.ndarray, sines: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope of y against the sine, and its sandwich variance, which stands in for a nested bootstrap."""

    def sums(power_of_y: int, times: int, count: int) -> list[np.ndarray]:
        return [moments[power_of_y] @ (kernel**times * sines**power).T for power in range(count)]

    with np.errstate(invalid="ignore", divide="ignore"):
        (s0, s1, s2), (t0, t1) = sums(0, 1, 3), sums(1, 1, 2)
        centre = s1 / s0
        spread = np.where(s2 - s1 * centre > 1e-9 * s2, s2 - s1 * centre, np.nan)
        b = (t1 - t0 * centre) / spread
        a = t0 / s0 - b * centre
    ones, y, yy = sums(0, 2, 5), sums(1, 2, 4), sums(2, 2, 3)
    r0, r1, r2 = (  # the moments of the squared residuals
        yy[k] - 2 * (a * y[k] + b * y[k + 1]) + a * a * ones[k] + 2 * a * b * ones[k + 1] + b * b * ones[k + 2]
        for k in range(3)
    )
    return b, np.maximum(r2 - 2 * centre * r1 + centre**2 * r0, 0) / spread**2


def interval_signs(estimates: np.ndarray, variances: np.ndarray, significance: float) -> np.ndarray:
    """+1 or -1 where the interval misses zero."""
    sd = np.sqrt(variances)
    t = standardised(estimates[1:] - estimates[0], sd[1:], np.isfinite(estimates[1:]))
    low, high = np.quantile(t, [significance / 2, 1 - significance / 2], axis=0, method="inverted_cdf")
    return (estimates[0] > high * sd[0]).astype(np.int8) - (estimates[0] < low * sd[0])
