"""What every method returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Columns = dict[str, np.ndarray]

DOWN, UNDECIDED, UP, SPARSE = -1, 0, 1, 2
MIN_ESS = 5  # a window with fewer points is too sparse to test (Chaudhuri and Marron 1999)
PLANES = ("smooth", "estimate", "sd", "statistic", "ess")


def legend_of(up: str, down: str | None = None) -> dict[int, str]:
    """The words for the class codes. A test with no direction has no ``down``."""
    return {UP: up, **({DOWN: down} if down else {}), UNDECIDED: "undecided", SPARSE: "too sparse"}


LEVEL, SLOPE, CURVATURE = legend_of("above", "below"), legend_of("rise", "fall"), legend_of("convex", "concave")
BY_DERIVATIVE = (LEVEL, SLOPE, CURVATURE)


@dataclass(frozen=True, eq=False)
class Axis:
    """One axis of a map. Its name is also a column name."""

    name: str
    values: np.ndarray  # numbers, or for an extra axis also text
    unit: str = ""
    epoch: str = ""  # an ISO time, if the values are seconds since then
    period: float = 0.0  # if the axis closes on itself
    log: bool = False  # how to draw it
    clock: bool = False  # if the values are seconds that were given as 14:30, or as durations

    def __len__(self) -> int:
        return len(self.values)


def moments(epoch: str, seconds: ArrayLike) -> np.ndarray:
    """The dates of an axis that has an epoch, to the millisecond."""
    return np.datetime64(epoch, "ms") + np.rint(np.multiply(seconds, 1e3)).astype("m8[ms]")


@dataclass(frozen=True, repr=False, eq=False)
class ScaleSpace:
    """A class for each cell of (extra axes..., scale, position...), and the numbers behind it.

    ``classes`` is +1 or -1 where the estimate is significantly positive or negative, 0 where undecided and 2 where
    there is too little data; ``legend`` names these and any further codes. A cell is flagged where ``statistic``
    passes ``threshold``, which has one value per row. A method leaves out the planes that it has no use for.
    """

    method: str
    classes: np.ndarray  # int8
    scale: Axis
    position: tuple[Axis, ...]
    extra: tuple[Axis, ...] = ()
    smooth: np.ndarray | None = None
    estimate: np.ndarray | None = None
    sd: np.ndarray | None = None
    statistic: np.ndarray | None = None
    ess: np.ndarray | None = None
    threshold: np.ndarray | None = None  # (extra axes..., scale)
    legend: Mapping[int, str] = field(default_factory=lambda: SLOPE)
    features: Columns = field(default_factory=dict)  # see features.py for the columns of a curve's
    info: Mapping[str, Any] = field(default_factory=dict)  # JSON values: noise, threshold, significance, seed...
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)  # further results, of any shape
    tables: Mapping[str, Columns] = field(default_factory=dict)  # further tables; "data" is drawn under the smooths
    cards: Mapping[str, Any] = field(default_factory=dict)  # header cards for the planes, such as a WCS

    def __repr__(self) -> str:
        """What the command prints."""
        from solarseg_cli.scalespace import images, words
        from solarseg_cli.scalespace.images import words as of_images

        return "\n".join((of_images if self.method in images.__all__ else words).in_words(words.describe(self)))

    @property
    def location(self) -> np.ndarray:
        """The positions of a curve's map."""
        return self.position[0].values

    @property
    def flagged(self) -> np.ndarray:
        return (self.classes != UNDECIDED) & (self.classes != SPARSE)

    def noting(self, **info: Any) -> "ScaleSpace":
        return replace(self, info={**self.info, **info})

    def with_table(self, name: str, columns: Columns) -> "ScaleSpace":
        return replace(self, tables={**self.tables, name: columns})


def signs(statistic: np.ndarray, threshold: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Classes from a statistic of (row, position...), and a threshold for each row."""
    limit = np.reshape(threshold, np.shape(threshold) + (1,) * (statistic.ndim - np.ndim(threshold)))
    classes = (statistic > limit).astype(np.int8) - (statistic < -limit)
    return np.where(usable, classes, np.int8(SPARSE))


def _joined(tables: Sequence[Columns], axis: Axis) -> Columns:
    """One table, with a column that says which map each row is from."""
    filled = [(table, value) for table, value in zip(tables, axis.values, strict=True) if table]
    if not filled:
        return {}
    origin = np.concatenate([np.full(len(next(iter(table.values()))), value) for table, value in filled])
    names = [name for name in filled[0][0] if all(name in table for table, _ in filled)]
    return {axis.name: origin} | {name: np.concatenate([table[name] for table, _ in filled]) for name in names}


def stack(maps: Sequence[ScaleSpace], axis: Axis) -> ScaleSpace:
    """Maps of one shape, along a new first axis. Where their ``info`` differs, it becomes a list."""
    first = maps[0]
    planes: dict[str, Any] = {
        name: np.stack([getattr(one, name) for one in maps])
        for name in ("classes", "threshold", *PLANES)
        if all(getattr(one, name) is not None for one in maps)
    }
    notes = {key: [one.info.get(key) for one in maps] for each in maps for key in each.info}
    return replace(
        first,
        extra=(axis, *first.extra),
        features=_joined([one.features for one in maps], axis),
        info={key: values[0] if values.count(values[0]) == len(values) else values for key, values in notes.items()},
        arrays={name: np.stack([one.arrays[name] for one in maps]) for name in first.arrays},
        tables={name: _joined([one.tables.get(name, {}) for one in maps], axis) for name in first.tables},
        **planes,
    )
