"""Full-size images from JSOC's database, by a query that needs no account or e-mail address."""

import math
import threading
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote, urlencode

from solarseg_cli.archive.client import Client
from solarseg_cli.archive.failures import AbsentError, DamagedDownloadError
from solarseg_cli.archive.sources import Remote, Source, read_json
from solarseg_cli.errors import ArchiveError
from solarseg_cli.times import parse_time

SERIES = "aia.lev1_euv_12s"
KEYWORDS = (
    *("T_REC", "T_OBS", "DATE__OBS", "WAVELNTH", "WAVEUNIT", "WAVE_STR", "EXPTIME", "QUALITY", "IMG_TYPE", "LVL_NUM"),
    *("TELESCOP", "INSTRUME", "CTYPE1", "CTYPE2", "CUNIT1", "CUNIT2", "CDELT1", "CDELT2", "CRPIX1", "CRPIX2"),
    *("CRVAL1", "CRVAL2", "CROTA2", "R_SUN", "RSUN_OBS", "RSUN_REF", "DSUN_OBS", "CRLN_OBS", "CRLT_OBS"),
    *("ACS_ECLP", "NSATPIX"),
)
NO_VALUE = ("missing", "nan", "invalid keylink", "")
REMEMBERED_RECORDS = 20_000


def _typed(text: str) -> Any:
    """JSOC sends every value as text, and QUALITY perhaps in hexadecimal."""
    try:
        number = int(text, 16) if text.lower().startswith("0x") else float(text)
    except ValueError:
        return text
    return (int(number) if "." not in text and number == int(number) else number) if math.isfinite(number) else text


def _records(body: bytes) -> list[dict[str, str]]:
    reply = read_json(body)
    if reply.get("status") != 0:
        raise ArchiveError(f"JSOC refuses the query ({str(reply.get('error', 'no reason given'))[:200].strip()})")
    try:
        columns = {one["name"]: one["values"] for one in (*reply.get("keywords", ()), *reply.get("segments", ()))}
        return [dict(zip(columns, map(str, row), strict=True)) for row in zip(*columns.values(), strict=True)]
    except (KeyError, TypeError, ValueError):
        raise DamagedDownloadError("the reply is not the list of records that was expected") from None


class Level1(Source):
    name, title = "level1", "level-1"
    cadence, max_age = timedelta(seconds=12), timedelta(days=60)
    connections = 1  # as JSOC asks
    usual_bytes = 11_000_000

    def __init__(self, root: str, client: Client) -> None:
        self._root, self._client = root, client
        self._known: dict[tuple[datetime, int], Mapping[str, str]] = {}
        self._lock = threading.Lock()

    def _query(self, selection: str) -> list[datetime]:
        query = urlencode({"op": "rs_list", "ds": f"{SERIES}[{selection}]", "key": ",".join(KEYWORDS), "seg": "image"})
        try:
            records = self._client.get(f"{self._root}/cgi-bin/ajax/jsoc_info?{query}", _records)
            found = {(parse_time(one["T_REC"]).replace(microsecond=0), int(one["WAVELNTH"])): one for one in records}
        except AbsentError:
            raise ArchiveError("there is no JSOC query service at that address; is --jsoc-url right?") from None
        except (KeyError, ValueError):
            raise ArchiveError("JSOC's records lack their time or band") from None
        with self._lock:
            self._known = dict(list(self._known.items())[-REMEMBERED_RECORDS:]) | found
        return sorted({slot for slot, _ in found})

    def slots(self, start: datetime, end: datetime) -> list[datetime]:
        # JSOC snaps the start of a range to a slot, which may lie before it.
        found = self._query("-".join(f"{time:%Y.%m.%d_%H:%M:%S}_UTC" for time in (start, end)))
        return [slot for slot in found if start <= slot <= end]

    def remote(self, slot: datetime, band: int) -> Remote:
        if not any(known == slot for known, _ in self._known):
            self.slots(slot, slot)
        record = self._known.get((slot, band), {})
        if not record.get("image", "").startswith("/"):  # such as NoDataDirectory
            raise AbsentError
        stated = (key for key in KEYWORDS if record.get(key, "").strip().lower() not in NO_VALUE)
        return Remote(
            self._root + quote(record["image"]), {key.replace("__", "-"): _typed(record[key]) for key in stated}
        )

    def newest(self) -> datetime:
        if slots := self._query("$"):
            return slots[-1]
        raise ArchiveError(f"JSOC names no newest record of {SERIES}")
