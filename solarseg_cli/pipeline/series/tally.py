"""What went wrong in a batch, what was routine, and the exit status that follows."""

import logging
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from solarseg_cli.archive.failures import DamagedDownloadError
from solarseg_cli.atomic import DiskFullError
from solarseg_cli.errors import (
    ArchiveError,
    BadInputError,
    CannotWriteError,
    NoDataError,
    SolarsegError,
    TryLaterError,
    UsageError,
)
from solarseg_cli.times import iso

log = logging.getLogger(__name__)

GRAVEST_FIRST = [kind.status for kind in (UsageError, CannotWriteError, ArchiveError, BadInputError, TryLaterError)]
MOST_DAMAGE_SAID = 5  # with more, it is the server that is at fault


@dataclass
class Tally:
    successes: int = 0
    skipped: dict[datetime, str] = field(default_factory=dict)
    failed: list[dict[str, Any]] = field(default_factory=list)
    first_error: SolarsegError | None = None
    _said: set[object] = field(default_factory=set)

    def add(self, error: SolarsegError, time: datetime | None = None, *, level: int = logging.ERROR) -> None:
        """A full disk is raised, since no later set can succeed."""
        if isinstance(error, DiskFullError):
            raise error
        if isinstance(error, NoDataError) and time:
            self.skipped[time] = str(error)
            return
        self.first_error = self.first_error or error
        self.failed.append({"time": time and iso(time), "cause": str(error), "status": error.status})
        if (fact := self._fact(error)) not in self._said:
            self._said.add(fact)
            log.log(level, "%s", error)

    def _fact(self, error: SolarsegError) -> object:
        """An outage, or the end of the data, is one fact however many sets it costs."""
        if isinstance(error, DamagedDownloadError) and len(self._said) < MOST_DAMAGE_SAID:
            return str(error)
        return type(error) if isinstance(error, ArchiveError | TryLaterError) else str(error)

    def require_some(self) -> None:
        """Gaps are routine, but not a range that is all gap."""
        if self.skipped and not self.successes and not self.failed:
            raise NoDataError(f"there is no good set in this range, as with {next(iter(self.skipped.values()))}")

    def summary(self) -> dict[str, Any]:
        statuses = {failure["status"] for failure in self.failed}
        return {
            "skipped": [{"time": iso(time), "cause": cause} for time, cause in self.skipped.items()],
            "failed": self.failed,
            "status": next((status for status in GRAVEST_FIRST if status in statuses), max(statuses, default=0)),
        }
