"""The options that concern the archives, and the degradation table that comes from them."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from solarseg_cli.archive.options import SOURCES, ArchiveOptions
from solarseg_cli.pipeline.settings import file_path, parsed, squeezed
from solarseg_cli.times import parse_duration

PLACES = ("data_dir", "base_url", "jsoc_url", "ssw_url")  # the Python API too takes these from the environment
LONGEST_REACH = timedelta(days=1)  # 720 slots to try
LONGEST_CATCH_UP = timedelta(days=366)


def _source(value: Any) -> str:
    if squeezed(value) not in SOURCES:
        raise ValueError(f"must be one of {', '.join(SOURCES)}")
    return squeezed(value)


def _url(value: Any) -> str:
    if not re.fullmatch(r"https?://([^\s/@]+@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", value.strip(), re.I):
        raise ValueError("must be an address that starts with http:// or https://")
    return value.strip().rstrip("/")


def duration(*, positive: bool = False, longest: timedelta = timedelta.max) -> Callable[[Any], timedelta]:
    def parse(value: Any) -> timedelta:
        duration = value if isinstance(value, timedelta) else parse_duration(str(value))
        if duration < timedelta(seconds=positive):
            raise ValueError("must be at least 1s")
        if duration > longest:
            raise ValueError(f"must be at most {longest.days}d")
        return duration

    return parse


ARCHIVE_PARSERS: dict[str, Callable[[Any], Any]] = {
    "source": _source,
    "data_dir": lambda value: Path(file_path(value)),
    "base_url": _url,
    "jsoc_url": _url,
    "ssw_url": _url,
    "every": duration(positive=True),
    "within": duration(longest=LONGEST_REACH),
    "catch_up": duration(longest=LONGEST_CATCH_UP),
    "max_age": duration(positive=True),
    "keep": duration(),
    "deadline": duration(positive=True),
}


def split_options(options: Mapping[str, Any]) -> tuple[ArchiveOptions, dict[str, Any]]:
    """Those that concern the archives, checked, and the rest."""
    given = {name: value for name, value in options.items() if name in ARCHIVE_PARSERS and value is not None}
    given = {name: value for name in PLACES if (value := os.environ.get(f"SOLARSEG_{name.upper()}"))} | given
    archive = ArchiveOptions(**{name: parsed(name, value, ARCHIVE_PARSERS[name]) for name, value in given.items()})
    return archive, {name: value for name, value in options.items() if name not in ARCHIVE_PARSERS}


def degradation_table_path(given: str | Path | None, options: ArchiveOptions) -> Path:
    """That of --degradation-table, or else the one in the data folder, which is fetched if it is not there."""
    if given := given or os.environ.get("SOLARSEG_DEGRADATION_TABLE"):
        return Path(file_path(given))
    from solarseg_cli.archive.access import Archive

    return Archive(options).degradation_table()
