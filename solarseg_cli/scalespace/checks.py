"""What the methods require of their arguments."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, SolarsegError, UsageError

MIN_POINTS = 10  # our choice: two windows of the least effective size
LARGEST_VALUE = 1e100  # sums of squares stay finite


class _AlongXError(SolarsegError):
    """Has a value along x for each {} of its text, so that a caller who knows x as dates can say it again with them."""

    def __init__(self, text: str, *values: float) -> None:
        super().__init__(text.format(*(f"{value:.10g}" for value in values)) if values else text)
        self.text, self.values = text, values


class PlacedError(_AlongXError, BadInputError):
    """A complaint that names places along x."""


class LengthError(_AlongXError, UsageError):
    """A complaint that names lengths along x."""


def one_of(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")


def share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise UsageError(f"{name} must lie between 0 and 1, not {value:g}")


def numbers(name: str, value: ArrayLike) -> np.ndarray:
    """Floats, with NaN for what is masked. numpy would turn dates and durations into counts of their own unit."""
    with suppress(TypeError, ValueError):
        array: np.ndarray = np.ma.asarray(value)
        types = set(map(type, np.asarray(array).flat)) if array.dtype.hasobject else {array.dtype.type}
        if not types & {np.datetime64, np.timedelta64}:
            return np.ma.filled(array.astype(float, copy=False), np.nan)
    raise UsageError(f"{name} must be plain numbers here; solarseg_cli.sizer() takes dates, durations and tables")


def complete(*columns: ArrayLike, least: int = MIN_POINTS) -> list[np.ndarray]:
    """Columns as floats, without the rows in which any is missing. The first is the position, and must vary."""
    arrays = [numbers("the data", column) for column in columns]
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
        raise PlacedError("x is constant (every value is {})", arrays[0][0])
    return arrays
