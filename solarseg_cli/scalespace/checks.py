"""What the methods require of their arguments."""

from collections.abc import Collection

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError

MIN_POINTS = 10  # our choice: two windows of the least effective size
LARGEST_VALUE = 1e100  # sums of squares stay finite


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise UsageError(f"{name} must lie between 0 and 1, not {value:g}")


def complete(*columns: ArrayLike, least: int = MIN_POINTS) -> list[np.ndarray]:
    """Columns as floats, without the rows in which any is missing. The first is the position, and must vary."""
    arrays: list[np.ndarray] = [np.ma.filled(np.ma.asarray(column, float), np.nan) for column in columns]
    if arrays[0].ndim != 1 or any(array.shape[:1] != arrays[0].shape for array in arrays):
        raise BadInputError(f"the columns must be of one length, not {[array.shape for array in arrays]}")
    finite = np.logical_and.reduce([np.isfinite(array).all(axis=tuple(range(1, array.ndim))) for array in arrays])
    if not finite.all():
        arrays = [array[finite] for array in arrays]
    if len(arrays[0]) < least:
        raise BadInputError(f"too few points: {len(arrays[0])} complete rows, and this method needs {least}")
    if max(max(array.max(), -array.min()) for array in arrays) > LARGEST_VALUE:
        raise BadInputError(f"there are values beyond {LARGEST_VALUE:g}; if they mark missing data, leave them empty")
    if arrays[0].min() == arrays[0].max():
        raise BadInputError(f"x is constant (every value is {arrays[0][0]:g})")
    return arrays
