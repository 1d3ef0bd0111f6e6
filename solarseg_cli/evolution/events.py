"""Births, splits, merges and ends, read off the columns of track ids."""

from collections.abc import Mapping

import numpy as np

EVENTS = ("birth", "split", "merge", "end")


def find_events(regions: Mapping[str, np.ndarray], times: np.ndarray) -> dict[str, np.ndarray]:
    """Each event is dated by the first of ``times`` that shows it. What was there from the start has no birth."""
    order = np.argsort(regions["track_id"], kind="stable")
    track, source, target = (regions[name][order] for name in ("track_id", "from_track", "to_track"))
    step = np.searchsorted(times, regions["time"])[order]
    first, last = np.diff(track, prepend=0) != 0, np.diff(track, append=0) != 0
    appears = (first | (np.diff(step, prepend=0) > 1)) & (step > 0)
    vanishes = (last | (np.diff(step, append=0) > 1)) & (step < len(times) - 1)
    found = (
        appears & (source == 0) & first,
        appears & (source != 0),
        vanishes & (target != 0),
        vanishes & (target == 0) & last,
    )
    kind, row = np.nonzero(found)
    leaving = kind >= EVENTS.index("merge")
    events = {
        "time": times[step[row] + leaving],
        "event": np.array(EVENTS)[kind],
        "track_id": track[row],
        "other_track": np.where(leaving, target[row], source[row]),
        "label": regions["label"][order[row]],
    }
    in_time = np.argsort(events["time"], kind="stable")
    return {name: column[in_time] for name, column in events.items()}
