"""Tables as people save them: text with any usual separator, ECSV, FITS and .npy."""

import difflib
import hashlib
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles import cells, memory
from solarseg_cli.fitsfiles.opening import opened

UNIT_IN_NAME = re.compile(r"(.+?)\s*[\[(]([^\[\]()]*)[\])]")
FOREIGN = {
    b"PK\x03\x04": "a spreadsheet or a zip archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save the table as CSV",
    b"%PDF": "a PDF, not a table",
    b"\x89PNG": "a picture, not a table",
}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@dataclass(frozen=True)
class Table:
    """Columns as they were stored. ``numbers`` and ``times`` convert one, or say why they cannot."""

    path: Path
    columns: Mapping[str, np.ndarray]  # named 1, 2, ... where the file has no header
    units: Mapping[str, str] = field(default_factory=dict)
    decimal: str = ""  # the file's decimal mark, where it shows
    index: str = ""  # the column that was pandas' index
    merged: Mapping[str, str] = field(default_factory=dict)  # a date and its time of day are one column, of either name

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def lookup(self, name: str) -> str | None:
        """The column of that name, in any letter case, and with or without a unit in brackets."""
        if name in self.columns:
            return name
        for spelling in (_plain, lambda own: _plain(UNIT_IN_NAME.sub(r"\1", own))):
            found = [own for own in self.columns if spelling(own) == _plain(name)]
            if len(found) > 1:
                raise BadInputError(f"{self.path}: {name!r} could be the column {found[0]!r} or {found[1]!r}")
            if found:
                return found[0]
        return next((kept for own, kept in self.merged.items() if _plain(own) == _plain(name)), None)

    def find(self, name: str) -> str:
        """As ``lookup``, or else by its number from 1."""
        names = list(self.columns)
        if found := self.lookup(name):
            if f"{found} (2)" in names:
                raise BadInputError(f"{self.path}: two columns are named {found!r}; give the number of one")
            return found
        if name.isdecimal() and 1 <= int(name) <= len(names):
            return names[int(name) - 1]
        close = difflib.get_close_matches(name, names, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {self.listing()}"
        raise UsageError(f"{self.path}: there is no column {name!r}; {hint}")

    def plottable(self) -> list[str]:
        """The columns of numbers or times, but for an index, such as an unnamed column before named ones; or all."""
        names = [name for name, values in self.columns.items() if name != self.index and cells.holds_values(values)]
        indexed = names[:1] == [memory.PANDAS_INDEX] or (names[:1] == ["1"] and not all(map(str.isdecimal, names)))
        return names[indexed:] or list(self.columns)

    def listing(self) -> str:
        return ", ".join(list(self.columns)[:20]) + (", ..." if len(self.columns) > 20 else "")

    def digest(self) -> str:
        """SHA-256 of the names, units and cells, for a table that has no file."""
        whole = hashlib.sha256()
        for name, values in self.columns.items():
            whole.update(repr((name, self.units.get(name), name == self.index, values.dtype.str)).encode())
            whole.update(repr(values.tolist()).encode() if values.dtype.hasobject else values.tobytes())
        return whole.hexdigest()

    def unit(self, name: str) -> str:
        named = UNIT_IN_NAME.fullmatch(name := self.find(name))
        return self.units.get(name) or (named[2] if named and not named[2].isdecimal() else "")

    def _single(self, name: str) -> tuple[np.ndarray, str]:
        values, where = self.columns[name := self.find(name)], f"{self.path}: the column {name!r}"
        if values.ndim != 1:
            raise BadInputError(f"{where} holds an array in each row, not one value")
        return values, where

    def numbers(self, name: str) -> np.ndarray:
        """Floats, with NaN for what is missing."""
        return cells.as_numbers(*self._single(name), self.decimal)

    def holds_clock(self, name: str) -> bool:
        """Times such as 14:30, or durations. ``numbers`` gives them in seconds."""
        values = self._single(name)[0]
        return values.dtype.kind == "m" or bool(cells.CLOCK.fullmatch(cells.first_filled(values)))

    def holds_times(self, name: str) -> bool:
        return (values := self.columns[self.find(name)]).ndim == 1 and cells.holds_times(values)

    def times(self, name: str) -> np.ndarray:
        """UTC as datetime64[us], with NaT for what is missing."""
        return cells.as_times(*self._single(name))

    def texts(self, name: str) -> np.ndarray:
        """For a column of labels. A whole number has no point, and what is missing is empty."""
        return cells.as_texts(self._single(name)[0])


def _fits_table(path: Path, wanted: str | None) -> Table:
    from astropy.io import fits

    from solarseg_cli.fitsfiles.hdus import choose_hdu, read_data, scan

    hdus = [hdu for hdu in scan(path) if hdu.cards.text("XTENSION") in ("BINTABLE", "TABLE") and not hdu.compressed]
    if not hdus:
        raise BadInputError(f"{path}: this FITS file holds no table")
    chosen = choose_hdu(hdus, wanted, "table")
    read_data(chosen)  # checks its sum
    with opened(path) as file, fits.open(file, memmap=False) as everything:
        hdu, columns = everything[chosen.index], {}
        for column in hdu.columns:
            values = np.asarray(hdu.data[column.name])
            if column.null is not None and values.dtype.kind in "iuf":
                values = np.where(values == column.null * (column.bscale or 1) + (column.bzero or 0), np.nan, values)
            columns[column.name] = values[0] if len(values) == 1 and values.ndim == 2 else values  # as IDL writes them
        return Table(path, columns, {column.name: column.unit or "" for column in hdu.columns}, ".")


def table_of(data: Any, path: Path) -> Table:
    """Of a table in memory. ``path`` names it in messages."""
    given, index = memory.named_columns(data, path)
    columns = {name: memory.as_column(column) for name, column in given.items()}
    if len(lengths := {values.shape[:1] for values in columns.values()}) > 1 or () in lengths:
        counts = ", ".join(f"{name} has {len(np.atleast_1d(values)):,}" for name, values in columns.items())
        raise BadInputError(f"{path}: the columns must be arrays of one length, but {counts}")
    return _with_rows(Table(path, columns, {name: memory.unit_of(given[name]) for name in columns}, ".", index))


def _with_rows(table: Table) -> Table:
    if not table.columns or not len(table):
        raise BadInputError(f"{table.path}: the table has no rows")
    return table


def read_table(path: Path, hdu: str | None = None) -> Table:
    """The format is told from the content. ``hdu`` names or numbers a FITS table; the default is the first."""
    with opened(path) as file:
        head = file.read(64)
    if kind := next((kind for signature, kind in FOREIGN.items() if head.startswith(signature)), None):
        raise BadInputError(f"{path}: this is {kind}")
    try:
        with warnings.catch_warnings(action="ignore"):
            if head.startswith(b"SIMPLE  ="):
                table = _fits_table(path, hdu)
            elif head.startswith(b"\x93NUMPY"):
                table = table_of(np.load(path, mmap_mode="r", allow_pickle=False), path)
            elif b"# %ECSV" in head:
                from astropy.table import Table as AstropyTable

                table = table_of(AstropyTable.read(path, format="ascii.ecsv", encoding="utf-8-sig"), path)
            else:
                from solarseg_cli.fitsfiles.delimited import read_delimited

                columns, units, decimal, merged = read_delimited(path)
                table = Table(path, columns, units, decimal, merged=merged)
    except (BadInputError, UsageError):
        raise
    except (ValueError, TypeError, KeyError, EOFError) as error:
        raise BadInputError(f"{path}: cannot read it as a table ({' '.join(str(error).split())[:200]})") from None
    return _with_rows(table)
