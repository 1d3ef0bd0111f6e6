"""From times as they were recorded to the slots of a regular cadence."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks

Interval = tuple[float, float]

JITTER = 0.35  # cadences, for nine steps in ten; times at random give 0.45
REPEAT = 0.1  # of the usual step: rows that are closer than this record one time twice
MAX_EVEN_SAMPLES = 500_000  # for the methods whose maps have a column for each sample
LEAST_REFERENCE = 32  # samples; our choice


@dataclass(frozen=True)
class Sampled:
    """A series in order of time, with one value for each slot that has any."""

    x: np.ndarray
    y: np.ndarray  # (sample,) or (sample, curve)
    slots: np.ndarray  # whole cadences since the first sample
    cadence: float
    repeats: int = 0  # rows that were averaged into another

    def __len__(self) -> int:
        return len(self.x)

    @property
    def span(self) -> int:
        return int(self.slots[-1]) + 1

    @property
    def info(self) -> dict[str, float]:
        missing = self.span - len(self)
        return {"points": len(self), "cadence": self.cadence, "missing": missing, "repeats": self.repeats}

    def rows_in(self, interval: Interval, name: str, least: int = LEAST_REFERENCE) -> slice:
        start, stop = checks.numbers(name, interval)
        rows = slice(int(np.searchsorted(self.x, start)), int(np.searchsorted(self.x, stop, "right")))
        if (count := max(rows.stop - rows.start, 0)) < least:
            text = f"--{name} holds {count} samples, and needs {least}; the series runs from {{}} to {{}}"
            raise checks.PlacedError(text, self.x[0], self.x[-1])
        return rows

    def part(self, rows: slice) -> "Sampled":
        return replace(self, x=self.x[rows], y=self.y[rows], slots=self.slots[rows] - self.slots[rows][0])

    def reference(self, interval: Interval | None) -> "Sampled":
        """The part to fit the noise on."""
        return self if interval is None else self.part(self.rows_in(interval, "reference"))

    def coarsened(self, factor: int) -> "Sampled":
        """Averaged over so many slots at a time."""
        if factor <= 1:
            return self
        slots, x, y = merged(self.slots // factor, self.x, self.y)
        return replace(self, x=x, y=y, slots=slots, cadence=self.cadence * factor)


def merged(keys: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    """The distinct values of sorted keys, and the mean of each column for each."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if len(starts) == len(keys):
        return [keys, *columns]
    counts = np.diff(starts, append=len(keys))
    return [keys[starts], *((np.add.reduceat(column, starts).T / counts).T for column in columns)]


def in_order(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Sorted by x, with the mean of y where x is tied."""
    if (x[1:] < x[:-1]).any():
        order = np.argsort(x)
        x, y = x[order], y[order]
    return merged(x, y)


def cadence_of(x: np.ndarray) -> float | None:
    """Of increasing times, or None if they keep to none. Most slots may be empty."""
    steps = np.diff(x)
    steps = steps[steps > REPEAT * np.quantile(steps, 0.75)]
    for guess in np.quantile(steps, [0.5, 0.1], method="lower"):
        cadence = steps[np.abs(steps / guess - 1) < 0.45].mean()
        if np.quantile(np.abs(steps / cadence - np.maximum(np.rint(steps / cadence), 1)), 0.9) < JITTER:
            return float(cadence)
    return None


def on_cadence(x: np.ndarray, y: np.ndarray) -> Sampled | None:
    times, values = in_order(x, y)
    if (cadence := cadence_of(times)) is None:
        return None
    steps = np.diff(times) / cadence
    counted = np.where(steps < 2 * REPEAT, 0, np.clip(np.rint(steps), 1, 1e12)).astype(np.int64)
    slots, times, values = merged(np.append(0, np.cumsum(counted)), times, values)
    return Sampled(times, values, slots, cadence, len(x) - len(times))


def with_gaps(x: ArrayLike, y: ArrayLike, least: int) -> Sampled:
    series = on_cadence(*checks.complete(x, y, least=least))
    if series is None:
        raise BadInputError("the times keep to no regular cadence; `regression` takes uneven times")
    if len(series) < least:
        raise BadInputError(f"too few points: {len(series)} distinct times, and this method needs {least}")
    return series


def without_gaps(x: ArrayLike, y: ArrayLike, least: int, interval: Interval | None = None) -> Sampled:
    series = with_gaps(x, y, least)
    if interval is not None:
        series = series.part(series.rows_in(interval, "interval", least))
    if len(gaps := np.flatnonzero(np.diff(series.slots) > 1)):
        widest = gaps[np.diff(series.slots)[gaps].argmax()]
        starts, ends = np.append(0, gaps + 1), np.append(gaps, len(series) - 1)
        longest, lost = (ends - starts).argmax(), series.slots[widest + 1] - series.slots[widest] - 1
        text = (
            f"this method needs an unbroken series, and there is a gap of {lost:,} sample{'s' * int(lost > 1)} between "
            f"{{}} and {{}}{f' (the widest of {len(gaps):,})' * (len(gaps) > 1)}; `timeseries` and `dependent` take "
            "gaps, or take the longest unbroken stretch with --interval {}:{}"
        )
        raise checks.PlacedError(text, *series.x[[widest, widest + 1, starts[longest], ends[longest]]])
    if len(series) > MAX_EVEN_SAMPLES:
        raise BadInputError(
            f"{len(series):,} samples; this method takes {MAX_EVEN_SAMPLES:,}: choose some by --interval"
        )
    return series
