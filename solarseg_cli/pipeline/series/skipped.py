"""A folder's record of the slots that have no product, and why."""

import csv
import io
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from solarseg_cli.atomic import write_bytes
from solarseg_cli.digests import reading
from solarseg_cli.errors import CannotWriteError
from solarseg_cli.times import iso, parse_time

HEADING = ["time", "cause"]

Skipped = dict[datetime, str]


def read_skipped(path: Path) -> Skipped:
    with reading(path):
        heading, *rows = csv.reader(
            path.read_text("utf-8-sig", "replace").splitlines() or [""] if path.exists() else [""]
        )
    if heading not in (HEADING, []):
        raise CannotWriteError(f"{path}: this is not solarseg's record of skipped slots; move it away")
    skipped = {}
    for row in filter(None, rows):
        with suppress(ValueError):  # respelt by a spreadsheet
            skipped[parse_time(row[0])] = row[-1]
    return skipped


def write_skipped(path: Path, skipped: Skipped) -> None:
    rows = [(iso(time), cause) for time, cause in sorted(skipped.items())]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([HEADING, *rows])
    write_bytes(path, text.getvalue().encode(errors="backslashreplace"))
