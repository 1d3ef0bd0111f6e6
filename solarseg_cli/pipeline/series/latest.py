"""``latest`` into a folder, as cron runs it: which slots are due, and what is worth a mail."""

import logging
import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from solarseg_cli.archive.access import Archive, Wish
from solarseg_cli.archive.failures import NoAnswerError, ServerFaultError
from solarseg_cli.errors import ArchiveError, BadInputError, NoDataError, SolarsegError, TryLaterError
from solarseg_cli.pipeline import wishes
from solarseg_cli.pipeline.series.folder import ProductFolder
from solarseg_cli.pipeline.series.skipped import Skipped, read_skipped
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.times import iso

log = logging.getLogger(__name__)

LONGEST_OUTAGE = timedelta(days=7)  # our choice; after a longer pause, the folder is taken to start afresh
MOST_MISSED_SLOTS = LONGEST_OUTAGE // timedelta(minutes=3)  # 20 GB of near-real-time images, or 220 GB of level 1
LONGEST_ROUTINE_GAP = timedelta(hours=2)  # SDO's eclipses last up to 72 minutes
LONGEST_SET_S = 3600  # our choice: a run that has written nothing for so long is stuck
FAULT = "failed: "  # before a cause on record that has been reported
OWED = "to retry: "  # likewise, where the server was at fault and not the file


@dataclass(frozen=True)
class Latest:
    folder: ProductFolder
    archive: Archive
    newest: datetime  # of the slots that the archive lists
    bridges_outages: bool  # unless --catch-up says how far to look

    def due(self) -> list[Wish]:
        """The catch-up window; after an outage, the untried slots since the last product; and those owed."""
        options = self.archive.options
        if not self.bridges_outages:
            return wishes.catch_up_wishes(self.archive, self.newest, options.catch_up)
        last, skipped = max(self.folder.times(), default=self.newest), read_skipped(self.folder.skipped_file)
        step = options.every or self.archive.allowed(latest=True)[0].cadence
        reach, outage = min(LONGEST_OUTAGE, MOST_MISSED_SLOTS * step), max(self.newest - last, timedelta(0))
        if outage > max(reach, options.catch_up + step):
            cause = f"its last product, of {iso(last)}, is too old to catch up from; a range of times fills the gap"
            log.error("%s: %s", self.folder.path, cause)
            last, outage = self.newest, timedelta(0)
        # Near either end, a slot may have come since it was tried.
        start, end = last + options.catch_up, self.newest - options.catch_up
        settled = {slot for slot in skipped if start < slot < end}
        recent = wishes.catch_up_wishes(self.archive, self.newest, options.catch_up + outage)
        due = [wish for wish in recent if wish.time not in settled]
        owed = {slot for slot, cause in skipped.items() if cause.startswith(OWED)} - {wish.time for wish in due}
        earlier = wishes.catch_up_wishes(self.archive, self.newest, reach) if owed else []
        return due + [wish for wish in earlier if wish.time in owed]  # last, as a run gives up on a silent server

    def reported(self, error: SolarsegError, slot: datetime, skipped: Skipped) -> SolarsegError:
        """A bad file is a fault in the run that meets it first, and then a gap. So is an old slot with no answer."""
        if isinstance(error, NoDataError) or not isinstance(error, ArchiveError | BadInputError):
            return error
        mark = OWED if isinstance(error, NoAnswerError | ServerFaultError) else FAULT
        known, skipped[slot] = skipped.get(slot, "").startswith((FAULT, OWED)), f"{mark}{error}"
        archive_is_down = isinstance(error, NoAnswerError) and slot >= self.newest - self.archive.options.catch_up
        return NoDataError(skipped[slot]) if known and not archive_is_down else error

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
