"""Reading only the end of a series product, so that a run costs the same after a year as after a week."""

from bisect import bisect_left
from pathlib import Path

import numpy as np
from astropy.io import fits

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.fitsfiles.opening import opened
from solarseg_cli.fitsfiles.tables import Table, read_table
from solarseg_cli.pipeline.sizer.timeseries.memory import LATE_SAMPLES
from solarseg_cli.products import store
from solarseg_cli.scalespace.timeseries.watching import lead_in


def _is_series(path: Path) -> bool:
    with opened(path) as file:
        if file.read(9) != b"SIMPLE  =":
            return False
    return store.kind_of(scan(path)) == "series"


def recent_table(path: Path, hdu: str | None, seen: float | None, history: int) -> Table:
    """With all that is needed to go on from ``seen``, in seconds since 1970. Any other table is read whole."""
    if (hdu or "series").lower() != "series" or not _is_series(path):
        return read_table(path, hdu)
    try:
        with path.open("rb") as file, fits.open(file, memmap=True) as product:
            table = product["SERIES"]
            stamps = table.data.view(np.ndarray)["time"]
            labels = bisect_left(stamps, True, key=lambda stamp: stamp > stamps[0])
            last = b"" if seen is None else str(np.datetime64(round(seen * 1e3), "ms")).encode()
            cut = labels * lead_in(bisect_left(stamps[::labels], last) - LATE_SAMPLES, history)
            rows, times = table.data[cut:], stamps[cut:].astype("M8[ms]")
            columns = {one.name: times if one.name == "time" else np.asarray(rows[one.name]) for one in table.columns}
            return Table(path, columns, {one.name: one.unit or "" for one in table.columns}, ".")
    except (KeyError, ValueError, TypeError, OSError) as error:
        raise BadInputError(f"{path}: the product has been altered ({error})") from None
