"""New rows into the tables of a series, with their track ids."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import count

import numpy as np

from solarseg_cli.evolution.footprints import Footprint
from solarseg_cli.evolution.tracking import REACH, Sighting, place
from solarseg_cli.pipeline.track.measuring import Rows
from solarseg_cli.products.series import Series
from solarseg_cli.products.store import Columns

TRACK_COLUMNS = ("track_id", "from_track", "to_track")


def _sighting(footprint: Footprint, regions: Columns) -> Sighting:
    return Sighting(footprint, regions["label"], *(regions[name] for name in TRACK_COLUMNS))


def give_tracks(earlier: Series | None, arrivals: Sequence[Rows]) -> None:
    """Fills the ids of the arrivals, and brings the links of their neighbours in ``earlier`` up to date."""
    times = list(earlier.times) if earlier else []
    placed: list[int | Sighting] = list(range(len(times)))  # an earlier time is unpacked only if it is a neighbour
    fresh_ids = count(1 + (int(earlier.regions["track_id"].max(initial=0)) if earlier else 0))

    def sighting(entry: int | Sighting) -> Sighting:
        if isinstance(entry, Sighting):
            return entry
        assert earlier
        return _sighting(earlier.footprint(entry), earlier.at(entry))

    # Outwards from what is known, so that each arrival has a near neighbour to take its ids from.
    start = times[0] if times else min(rows.time for rows in arrivals)
    for rows in sorted(arrivals, key=lambda rows: abs(rows.time - start)):
        at, new = bisect_left(times, rows.time), _sighting(rows.footprint, rows.regions)
        remade = at < len(times) and bool(times[at] == rows.time)
        before = [sighting(entry) for entry in reversed(placed[max(at - REACH, 0) : at])]
        after = [sighting(entry) for entry in placed[at + remade : at + remade + REACH]]
        place(new, before, after, sighting(placed[at]) if remade else None, fresh_ids)
        times[at : at + remade], placed[at : at + remade] = [rows.time], [new]


def joined(earlier: Columns | None, arrivals: Sequence[Columns], remade: np.ndarray) -> Columns:
    """In order of time, and without the earlier rows of the times that were ``remade``. It empties its arguments."""
    parts = [earlier, *arrivals] if earlier else arrivals
    times = np.concatenate([part["time"] for part in parts])
    rows: np.ndarray | slice = slice(None)
    if len(remade) or (times[1:] < times[:-1]).any():
        stale = np.flatnonzero(np.isin(earlier["time"], remade)) if earlier else np.empty(0, int)
        kept = np.delete(np.arange(len(times)), stale)
        rows = kept[np.argsort(times[kept], kind="stable")]
    return {name: np.concatenate([part.pop(name) for part in parts])[rows] for name in list(parts[0])}
