"""The noise of each point, for methods that cannot take it from their own residuals. Points are in order of x."""

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.noise import MAD_EFFICIENCY, MAD_TO_SD, difference_sd, model_name, order_of

WINDOW_POINTS = 60  # our choice: the variance is then good to a quarter, and the largest of three makes up for that
CLIP_SD = 4.0  # Gaussian noise loses 0.01 % of its variance
CLIPPED_SHARE = 0.1  # of a window: jumps and spikes are rarer, and anything commoner is noise


def ordered(
    x: ArrayLike, y: ArrayLike, *others: ArrayLike | None, least: int = checks.MIN_POINTS, most: float = np.inf
) -> list[np.ndarray]:
    """The complete rows, by x. Of ``others``, those that are given."""
    columns = checks.complete(x, y, *(one for one in others if one is not None), least=least)
    if len(columns[0]) > most:
        raise BadInputError(f"{len(columns[0]):,} points; this method takes {most:,}, and regression any number")
    order = order_of(*columns[:2])
    return [column[order] for column in columns]


def left_shares(x: np.ndarray) -> np.ndarray:
    """The weight of each inner point's left neighbour, in the line through both."""
    span = x[2:] - x[:-2]
    return np.divide(x[2:] - x[1:-1], span, out=np.full(len(span), 0.5), where=span > 0)


def pseudo_residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of each inner point from the line through its neighbours, scaled to the noise (Gasser et al. 1986)."""
    left = left_shares(x)
    return (left * (y[:-2] - y[1:-1]) + (1 - left) * (y[2:] - y[1:-1])) / np.sqrt(1 + left**2 + (1 - left) ** 2)


def largest_mean(values: np.ndarray, window: int = WINDOW_POINTS) -> np.ndarray:
    """The largest of the means over the windows before, round and after each point: safe on both sides of a step."""
    window = min(window, len(values))
    means = np.convolve(values, np.full(window, 1 / window), "valid")
    starts = np.arange(len(values)) - np.array([[window - 1], [window // 2], [0]])
    return means[np.clip(starts, 0, len(means) - 1)].max(axis=0)


def rounding(y: np.ndarray) -> float:
    """The variance below which scatter is rounding error."""
    return float(1e-20 * np.var(y) + (1e-14 * np.abs(y).max()) ** 2 + 1e-200)


def clipped_squares(residuals: np.ndarray) -> np.ndarray:
    """In which a lone jump or spike counts as no more than a large residual."""
    from scipy.ndimage import median_filter

    typical = MAD_TO_SD * median_filter(np.abs(residuals), 21, mode="mirror")
    # Counts and rounded values can have a median of zero.
    typical = np.maximum(typical, 0.5 * np.quantile(np.abs(residuals), 1 - CLIPPED_SHARE / 2) * (typical == 0))
    return np.minimum(residuals**2, (CLIP_SD * typical) ** 2)


def robust_variances(residuals: np.ndarray, floor: float) -> np.ndarray:
    """Local means of those."""
    variances = largest_mean(clipped_squares(residuals))
    sparse = largest_mean(residuals**2) if np.count_nonzero(residuals**2 > floor) > 8 else 0
    return np.maximum(np.where(variances > floor, variances, np.maximum(sparse, np.mean(sparse))), floor)


def point_variances(x: np.ndarray, y: np.ndarray, name: str | None, *error: np.ndarray) -> tuple[np.ndarray, str]:
    """And the name of the model: by default ``given`` if there are errors, and otherwise ``local-robust``."""
    name = model_name(name, ("local-robust", "constant"), bool(error))
    if error:
        if error[0].min() <= 0:
            raise BadInputError("the errors must be standard deviations, all above zero")
        return error[0] ** 2, name
    if name == "constant":
        return np.full(len(x), max(difference_sd(x, y) ** 2, rounding(y))), name
    return np.pad(robust_variances(pseudo_residuals(x, y), rounding(y)), 1, "edge"), name


def freedom(points: int, name: str) -> float:
    """Roughly the degrees of freedom of those variances. The bias of the largest mean offsets much of its scatter."""
    local = min(0.5 * (points - 2), 3 * WINDOW_POINTS)
    return max({"given": np.inf, "constant": MAD_EFFICIENCY * (points - 2), "local-robust": local}[name], 2)
