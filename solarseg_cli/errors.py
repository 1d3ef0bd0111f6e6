"""The failures a user can act on. Each carries its exit status (from BSD's sysexits.h, but for usage)."""


class SolarsegError(Exception):
    """A failure whose message is all that the user needs to see."""

    status = 1


class UsageError(SolarsegError, ValueError):
    """A setting that cannot work, whatever the data."""

    status = 2


class BadInputError(SolarsegError, ValueError):
    """Data that cannot be used."""

    status = 65


class UnusableFrameError(BadInputError):
    """A sound file that does not show the Sun: a dark, an eclipse, a calibration frame."""


class NoDataError(BadInputError):
    """A time with nothing to work on, which is routine in a series: absent, dark, eclipsed, or with no hole."""


class NotFitsError(BadInputError):
    """A file of another kind, as opposed to a damaged one."""


class ArchiveError(SolarsegError):
    """An archive or scheduler that cannot be reached, or does not deliver."""

    status = 69


class TryLaterError(SolarsegError):
    """No data yet for the time asked, or another run is at work."""

    status = 75


class CannotWriteError(SolarsegError):
    """An output that cannot, or must not, be written."""

    status = 74
