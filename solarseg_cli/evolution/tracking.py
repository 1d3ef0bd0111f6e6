"""Track ids for the regions of one more time, before, between or after the others. No id given earlier changes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from solarseg_cli.evolution.footprints import Footprint, Overlaps, overlaps

REACH = 2  # times on either side; a region that is lost for one of them gets its id back


@dataclass(frozen=True)
class Sighting:
    """The regions of one time. The three columns of ids are filled in place, and 0 means none."""

    footprint: Footprint
    label: np.ndarray
    track_id: np.ndarray
    from_track: np.ndarray  # of the region, one time earlier, that overlaps this one most
    to_track: np.ndarray  # the same, one time later


def _links(new: Sighting, other: Sighting) -> Overlaps:
    own, others, shared = overlaps(new.footprint, other.footprint)
    alike = new.label[own] == other.label[others]
    return Overlaps(own[alike], others[alike], shared[alike])


def _inherit(new: Sighting, neighbours: Iterable[tuple[Sighting, Overlaps]], barred: Iterable[int] = ()) -> None:
    """Each track goes to one region at most; the largest overlaps, summed over the neighbours, choose first."""
    claims: dict[tuple[int, int], float] = defaultdict(float)
    for other, (own, others, shared) in neighbours:
        for region, track, area in zip(own.tolist(), other.track_id[others].tolist(), shared.tolist(), strict=True):
            claims[region, track] += area
    taken = {*barred, *new.track_id.tolist()}
    for region, track in sorted(claims, key=claims.__getitem__, reverse=True):
        if not new.track_id[region] and track not in taken:
            new.track_id[region] = track
            taken.add(track)


def _note_largest(column: np.ndarray, regions: np.ndarray, tracks: np.ndarray, shared: np.ndarray) -> None:
    order = np.argsort(-shared, kind="stable")
    linked, largest = np.unique(regions[order], return_index=True)
    column[:] = 0
    column[linked] = tracks[order][largest]


def place(
    new: Sighting,
    before: Sequence[Sighting],
    after: Sequence[Sighting],
    replaced: Sighting | None,
    fresh_ids: Iterator[int],
) -> None:
    """``before`` and ``after`` hold up to REACH neighbours, nearest first; ``replaced`` is this time's old map."""
    earlier, later = ([(other, _links(new, other)) for other in side[:1]] for side in (before, after))
    if replaced:
        _inherit(new, [(replaced, _links(new, replaced))])
    _inherit(new, earlier + later)
    for side in (before, after):
        for nearer, further in pairwise(side):
            if not new.track_id.all() and not np.isin(further.track_id, nearer.track_id).all():
                _inherit(new, [(further, _links(new, further))], barred=nearer.track_id.tolist())
    for region in np.flatnonzero(new.track_id == 0):
        new.track_id[region] = next(fresh_ids)
    for other, (own, others, shared) in earlier:
        _note_largest(new.from_track, own, other.track_id[others], shared)
        _note_largest(other.to_track, others, new.track_id[own], shared)
    for other, (own, others, shared) in later:
        _note_largest(new.to_track, own, other.track_id[others], shared)
        _note_largest(other.from_track, others, new.track_id[own], shared)
