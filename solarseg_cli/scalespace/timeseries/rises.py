"""From significant slopes, at many times and scales, to rises that are each announced once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from solarseg_cli.scalespace.timeseries.watching import Watched


@dataclass(frozen=True)
class Rise:
    """It began between ``start`` and ``seen``, and is known to have gone on up to ``until``."""

    start: float
    seen: float
    until: float
    slope: float
    score: float  # the slope in standard deviations of its noise


def find_rises(watched: Watched, curve: int = 0, known: Sequence[Rise] = ()) -> list[Rise]:
    """The ``known`` rises of one curve, brought up to date, and then the new ones.

    A significant slope belongs to any rise that its window overlaps. Otherwise it begins a new one, if it also stands
    out from the wider slopes that are significant then. So going over the same samples again finds nothing new.
    """
    slope, sd, threshold = watched.slope[curve], watched.sd[curve], watched.threshold[curve]
    flagged, rises = slope > threshold * sd, list(known)
    for sample in np.flatnonzero(flagged.any(axis=0)):
        now, ongoing = float(watched.x[sample]), 0.0
        for row in np.flatnonzero(flagged[:, sample])[::-1]:
            start, cell = float(watched.starts[row, sample]), (row, sample)
            overlapped = (n for n in reversed(range(len(rises))) if rises[n].start <= now and start <= rises[n].until)
            if (number := next(overlapped, None)) is not None:
                rise = replace(rises[number], until=max(rises[number].until, (start + now) / 2))
                # Of the windows that show it first, the narrowest dates it best.
                fresh = number >= len(known) and rise.seen == now
                rises[number] = (
                    replace(rise, start=start, slope=slope[cell], score=slope[cell] / sd[cell]) if fresh else rise
                )
            elif slope[cell] - ongoing > threshold[cell] * sd[cell]:
                rises.append(Rise(start, now, now, slope[cell], slope[cell] / sd[cell]))
            ongoing = max(ongoing, slope[cell])
    return rises
