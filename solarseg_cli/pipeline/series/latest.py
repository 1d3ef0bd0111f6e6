"""``latest`` into a folder, as cron runs it: which slots are due, and what is worth a mail."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from solarseg_cli.archive.access import Archive, Wish
from solarseg_cli.archive.failures import NoAnswerError
from solarseg_cli.errors import ArchiveError, BadInputError, NoDataError, SolarsegError, TryLaterError
from solarseg_cli.pipeline import wishes
from solarseg_cli.pipeline.series.folder import ProductFolder
from solarseg_cli.pipeline.series.skipped import Skipped, read_skipped
from solarseg_cli.pipeline.series.tally import Tally

LONGEST_OUTAGE = timedelta(days=7)  # our choice; after a longer pause, the folder is taken to start afresh
MOST_MISSED_SLOTS = LONGEST_OUTAGE // timedelta(minutes=3)  # 20 GB of near-real-time images, or 220 GB of level 1
LONGEST_ROUTINE_GAP = timedelta(hours=2)  # SDO's eclipses last up to 72 minutes
LONGEST_SET_S = 3600  # our choice: a run that has written nothing for so long is stuck
FAULT = "failed: "  # before a cause on record that has been reported


@dataclass(frozen=True)
class Latest:
    folder: ProductFolder
    archive: Archive
    newest: datetime  # of the slots that the archive lists
    bridges_outages: bool  # unless --catch-up says how far to look

    def due(self) -> list[Wish]:
        """The slots of the catch-up window. After an outage, also the untried ones since the last product."""
        options, last = self.archive.options, max(self.folder.times(), default=self.newest)
        step = options.every or self.archive.allowed(latest=True)[0].cadence
        outage = self.newest - last
        if not (self.bridges_outages and timedelta(0) < outage <= min(LONGEST_OUTAGE, MOST_MISSED_SLOTS * step)):
            return wishes.catch_up_wishes(self.archive, self.newest, options.catch_up)
        # Near either end, a slot may have come since it was tried.
        start, end = last + options.catch_up, self.newest - options.catch_up
        settled = {slot for slot in read_skipped(self.folder.skipped_file) if start < slot < end}
        since_last = wishes.catch_up_wishes(self.archive, self.newest, options.catch_up + outage)
        return [wish for wish in since_last if wish.time not in settled]

    def other_run_advances(self) -> bool:
        """It may take hours to catch up, and nothing is wrong then."""
        return time.time() - self.folder.path.stat().st_mtime < LONGEST_SET_S

    def still_relevant(self, skipped: Skipped) -> Skipped:
        """The record is pruned with the products."""
        start = min(self.folder.times(), default=datetime.min)
        start = min(start, self.newest - self.archive.options.catch_up)
        return {slot: cause for slot, cause in skipped.items() if slot >= start}

    def check_age(self, skipped: Skipped, tally: Tally) -> None:
        """An archive that lists new slots, but has had no good one for longer than an eclipse, is stale too."""
        options = self.archive.options
        max_age = options.max_age or self.archive.allowed(latest=True)[0].max_age
        good = max(self.folder.times(), default=min(skipped, default=self.newest))
        blind = not tally.failed and self.newest - good > LONGEST_ROUTINE_GAP + (options.every or timedelta(0))
        try:
            wishes.require_fresh(good if blind else self.newest, max_age)
        except TryLaterError as error:
            tally.add(error)


def reported_once(error: SolarsegError, slot: datetime, skipped: Skipped) -> SolarsegError:
    """A bad file in the archive is a fault in the run that meets it first, and a gap in the later ones."""
    if isinstance(error, NoDataError | NoAnswerError) or not isinstance(error, ArchiveError | BadInputError):
        return error
    known, skipped[slot] = skipped.get(slot, "").startswith(FAULT), f"{FAULT}{error}"
    return NoDataError(skipped[slot]) if known else error
