"""The ways in which a download fails."""

from solarseg_cli.errors import ArchiveError


class AbsentError(Exception):
    """The archive does not have this."""


class DamagedDownloadError(ArchiveError):
    """The server answers, but not with a sound file."""


class ServerFaultError(DamagedDownloadError):
    """It answers with an error of its own, such as 500, so the file may yet be sound."""


class NoAnswerError(ArchiveError):
    """The server is out of reach, or asks to be left alone for ``pause_s``."""

    pause_s = 0.0
