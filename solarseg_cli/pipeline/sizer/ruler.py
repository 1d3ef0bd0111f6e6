"""The x axis of a table: what a length or a place along it means."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.pipeline.sizer.options import seconds_in
from solarseg_cli.scalespace.checks import LengthError, PlacedError
from solarseg_cli.scalespace.result import Axis, ScaleSpace, moments
from solarseg_cli.scalespace.wording import clock_in_words, date_in_words, length_in_words

LENGTHS = ("bandwidth", "length", "period", "pilot")  # the axes of a map that are in the unit of x


@dataclass(frozen=True)
class Ruler:
    """Dates are seconds since ``epoch``, the midnight before the first, and times of the ``clock`` are seconds."""

    name: str
    unit: str = ""
    epoch: str = ""
    clock: bool = False

    def measure(self, value: Any, option: str) -> Any:
        """An option's lengths or places, in the units of x. Whole numbers among them are counts."""
        if isinstance(value, tuple):
            return tuple(self.measure(one, option) for one in value)
        if isinstance(value, timedelta):
            if self.unit == "m" or not (seconds := seconds_in(self.unit)):
                raise UsageError(f"--{option} is a duration, but {self.name!r} holds no times; give it in its units")
            return value.total_seconds() / seconds
        if isinstance(value, datetime):
            if not self.epoch:
                raise UsageError(f"--{option} has a date, but {self.name!r} holds no dates; give it in its units")
            return (value - datetime.fromisoformat(self.epoch)).total_seconds()
        if isinstance(value, float) and (self.epoch or self.clock):
            raise UsageError(
                f"--{option} has the bare number {value:g}, but {self.name!r} holds times; write a length as "
                f"{value:g}s, {value:g}min, {value:g}h or {value:g}d, and a place as in that column"
            )
        return value

    def _typed(self, places: tuple[float, ...]) -> list[str]:
        """As an option takes them."""
        step = next((step for step in (86400, 1) if all(abs(p / step - round(p / step)) < 1e-9 for p in places)), 0)
        return [date_in_words(self.epoch, p, step) if self.epoch else clock_in_words(p, min(step, 1)) for p in places]

    @contextmanager
    def wording(self) -> Iterator[None]:
        """Array code knows only numbers, so its complaints are said again with dates and units."""
        try:
            yield
        except PlacedError as error:
            if not (self.epoch or self.clock):
                raise
            raise BadInputError(error.text.format(*self._typed(error.values))) from None
        except LengthError as error:
            lengths = (length_in_words(float(one), self.unit) for one in error.values)
            raise UsageError(error.text.format(*lengths)) from None

    def label(self, found: ScaleSpace) -> ScaleSpace:
        """Names a position axis that is called x, gives lengths and frequencies their unit, and dates the features."""
        along, unit = found.position[0], self.unit
        if along.name == "frequency":
            along = replace(along, unit=(unit := "Hz" if unit == "s" else unit and f"1/{unit}"))
        elif along.name == "x":
            along = replace(along, name=self.name, unit=unit, epoch=self.epoch, clock=self.clock)
        else:
            return found

        def measured(axis: Axis) -> Axis:
            return replace(axis, unit=unit) if axis.name in LENGTHS else axis

        if along.epoch and "position" in found.features:
            dates = np.datetime_as_string(moments(along.epoch, found.features["position"]))
            found = replace(found, features=found.features | {"time": dates})
        extra = tuple(map(measured, found.extra))
        found = replace(found, position=(along,), scale=measured(found.scale), extra=extra)
        return found.noting(x=self.name, x_unit=self.unit)
