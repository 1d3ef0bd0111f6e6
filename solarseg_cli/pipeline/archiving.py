"""The options that concern the archives, and the degradation table that comes from them."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any

from solarseg_cli.archive.options import SOURCES, ArchiveOptions
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.parsing import file_path, one_of, parsed
from solarseg_cli.times import parse_duration

PLACES = ("data_dir", "base_url", "jsoc_url", "ssw_url")  # the Python API too takes these from the environment
URL = re.compile(r"(?ai)https?://([^\s/?#\\]+@)?([\w.-]+|\[[\da-f:]+\])(:(?P<port>\d{1,5}))?(/[^\s?#@]*)?")
LONGEST_REACH = timedelta(days=1)  # 720 slots to try
LONGEST_CATCH_UP = timedelta(days=366)


def _url(value: Any) -> str:
    if not (parts := URL.fullmatch(value.strip())) or int(parts["port"] or 0) > 65535:
        raise ValueError("must be an address such as https://host/path; in a password, write / as %2F")
    return parts[0].rstrip("/")


def _option(name: str, value: Any) -> Any:
    try:
        return parsed(name, value, ARCHIVE_PARSERS[name])
    except UsageError as error:
        raise UsageError(re.sub(r"(?<=-url ).*@", "...@", str(error), flags=re.DOTALL)) from None  # a password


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
    "source": one_of(*SOURCES),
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
    archive = ArchiveOptions(**{name: _option(name, value) for name, value in given.items()})
    return archive, {name: value for name, value in options.items() if name not in ARCHIVE_PARSERS}


def degradation_table_path(given: str | Path | None, options: ArchiveOptions) -> Path:
    """That of --degradation-table, or else the one in the data folder, which is fetched if it is not there."""
    if given := given or os.environ.get("SOLARSEG_DEGRADATION_TABLE"):
        return Path(file_path(given))
    from solarseg_cli.archive.access import Archive

    return Archive(options).degradation_table()
