"""Autocovariances estimated from differences or from residuals, with no likelihood."""

import numpy as np
from scipy import fft
from scipy.linalg import solve_toeplitz

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace.timeseries.models import Noise, positive
from solarseg_cli.scalespace.timeseries.sampling import Sampled

LAGS = (10, 20)
CLIMB = 1.25  # our choice: the variogram of a random walk gains 1.4 between the halves of the default lags
MAX_LAG = 2000


def _on_slots(series: Sampled, values: np.ndarray) -> np.ndarray:
    """NaN in the gaps."""
    filled = np.full(series.span, np.nan)
    filled[series.slots] = values
    return filled


def sample_autocovariance(values: np.ndarray, count: int) -> np.ndarray:
    """At so many lags, about the mean, with the divisor n. Pairs with a missing value are left out."""
    present = np.isfinite(values)
    length = fft.next_fast_len(len(values) + count, real=True)
    centred = np.where(present, values - values[present].mean(), 0)
    products, pairs = fft.irfft(np.abs(fft.rfft([centred, present], length)) ** 2, length)[:, :count]
    return products / np.maximum(pairs, 1) * np.maximum(1 - np.arange(count) / len(values), 0)


def yule_walker(autocovariance: np.ndarray) -> np.ndarray:
    """The autoregressive filter (1, -phi_1, ...) of as many terms as there are lags."""
    return np.append(1, -solve_toeplitz(autocovariance[:-1], autocovariance[1:]))


def variogram(series: Sampled, last: int) -> np.ndarray:
    """Half the variance of the differences, from lag 0. A linear trend does not move it."""
    y, halves = _on_slots(series, series.y), [0.0]
    for lag in range(1, last + 1):
        differences = y[lag:] - y[:-lag]
        if np.count_nonzero(known := np.isfinite(differences)) < 10:
            raise BadInputError(f"too few pairs of samples lie {lag} apart for --noise differenced; try --noise auto")
        halves.append(differences[known].var() / 2)
    return np.array(halves)


def _autoregressive(autocovariance: np.ndarray, span: int) -> tuple[np.ndarray, dict[str, float]]:
    length = 2 * fft.next_fast_len(span + 1000, real=True)
    coefficients = yule_walker(autocovariance * np.append(1 + 1e-9, np.ones(len(autocovariance) - 1)))
    lags = fft.irfft(1 / np.maximum(np.abs(fft.rfft(coefficients, length)) ** 2, 1e-12))[:span]
    names = ["phi"] if len(coefficients) == 2 else [f"phi{lag}" for lag in range(1, len(coefficients))]
    return lags * autocovariance[0] / lags[0], dict(zip(names, (-coefficients[1:]).tolist(), strict=True))


def _penalised(series: Sampled, last: int, penalty: float) -> np.ndarray:
    """The autocovariance, zero beyond ``last``, whose differences match the sample's (after Park et al. 2009)."""
    observed = sample_autocovariance(np.diff(_on_slots(series, series.y)), last + 2)
    design = 2 * np.eye(last + 2, last + 1) - np.eye(last + 2, last + 1, 1) - np.eye(last + 2, last + 1, -1)
    design[0, 1] = -2
    return np.linalg.solve(design.T @ design + penalty * np.diag(np.arange(last + 1.0)), design.T @ observed)


def differenced(
    series: Sampled, span: int, lags: tuple[int, int] = LAGS, order: int = 1, penalty: float | None = None
) -> tuple[Noise, list[str]]:
    """AR(order), or with a ``penalty`` no model at all; and any warning."""
    first, last = map(int, lags)
    if not 1 <= order < first < last <= MAX_LAG:
        raise UsageError(f"lags must be FIRST:LAST, with the order ({order}) < FIRST < LAST <= {MAX_LAG}")
    halves = variogram(series, last)
    variance, middle = halves[first:].mean() + 1e-200, (first + last + 1) // 2
    if penalty is None:
        shape, parameters = _autoregressive(variance - halves[: order + 1], span)
    else:
        shape, parameters = positive(_penalised(series, last, penalty), span), {"lag_penalty": penalty}
    # The long-run variance is known about as well as from a lag window as wide as the correlation.
    dof = len(series) * min(halves[1] / variance + 1e-3, 1) / 6
    noise = Noise("differenced", {**parameters, "sd": float(np.sqrt(shape[0]))}, shape[None], dof=max(dof, 3))
    climbs = halves[middle:].mean() > CLIMB * halves[first:middle].mean()
    warning = (
        f"warning: the noise is still correlated at lags {first} to {last}, or the trend is too curved for "
        "--noise differenced, so features may be false; use --noise auto or longer --lags"
    )
    return noise, [warning] * bool(climbs)


def from_residuals(series: Sampled, residuals: np.ndarray) -> Noise:
    """Their autocovariance, tapered to zero at lag 2 sqrt(n)."""
    count = int(2 * np.sqrt(len(series)))
    lags = sample_autocovariance(_on_slots(series, residuals), count) * np.linspace(1, 0, count, endpoint=False)
    parameters = {"sd": float(np.sqrt(lags[0])), "lag1": float(lags[1] / (lags[0] + 1e-300))}
    return Noise("pilot", parameters, positive(lags, series.span)[None])
