"""As a brightening grows and fades, its pixels pass through other labels, whose totals rise in their turn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from solarseg_cli.scalespace.timeseries.rises import Rise

FADING_SAMPLES = 64  # our choice: three hours of near-real-time data, and the alarm's widest window


class Label(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    rises: Sequence[Rise]

    def gain(self, rise: Rise) -> float:
        """Over the window that showed ``rise``."""
        before, after = np.interp([rise.start, rise.seen], self.x, self.y)
        return float(after - before)

    def rose_before(self, rise: Rise) -> list[Rise]:
        lately = self.x[max(int(np.searchsorted(self.x, rise.seen)) - FADING_SAMPLES, 0)]
        return [other for other in self.rises if lately <= other.until and other.seen < rise.seen]


def is_echo(rise: Rise, own: Label, others: Sequence[Label]) -> bool:
    """A steeper rise is going on in another label, or those that rose lately have lost all that this one gains."""
    risen = [(label, earlier) for label in others if label.rises and (earlier := label.rose_before(rise))]
    outdone = any(rise.start <= other.until and rise.slope <= other.slope for _, earlier in risen for other in earlier)
    return outdone or 0 < own.gain(rise) <= sum(max(-label.gain(rise), 0) for label, _ in risen)
