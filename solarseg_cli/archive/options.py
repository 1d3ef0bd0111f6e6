"""How to reach the archives, and where to keep what they give."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

SOURCES = ("synoptic", "nrt", "level1")


def default_data_folder() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("solarseg") / "data"


@dataclass(frozen=True)
class ArchiveOptions:
    """Named as the long options are."""

    source: str | None = None
    data_dir: Path = field(default_factory=default_data_folder)
    base_url: str | None = None
    jsoc_url: str | None = None
    ssw_url: str | None = None
    every: timedelta | None = None
    within: timedelta = timedelta(minutes=10)  # bridges the daily dark and a few lost slots, but not an eclipse
    catch_up: timedelta = timedelta(hours=3)  # files arrive up to 20 minutes late; the rest is for short outages
    max_age: timedelta | None = None
    keep: timedelta | None = None
    deadline: timedelta = timedelta(minutes=2)  # a level-1 file at 100 kB/s
