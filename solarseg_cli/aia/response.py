"""Temperature responses: the signal of each band from plasma at each temperature."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.opening import opened

SHIPPED = Path(__file__).with_name("data") / "temperature_response.csv"  # its source and credit are at its top
MAX_BYTES = 10_000_000  # AIA's is 14 kB
LOGT_RANGE = (3, 10)  # log10 K
WAVELENGTH = re.compile(r"(?:aia|a)?[ _-]?0*(\d+)[ _]?(?:a|å|angstroms?)?")
TEMPERATURE = re.compile(r"(log(10)?|lg)?[\W_]*(te?|temp|temperature)([\W_]+m?k)?\W*")


def band_name(name: int | str) -> str:
    """One spelling for 94, A094, AIA 94 Å and the like. Other instruments' names only lose their case and blanks."""
    plain = re.sub(r"\s*[\[(].*[\])]$", "", str(name).strip().casefold())
    return parts[1] if (parts := WAVELENGTH.fullmatch(plain)) else re.sub(r"[\s_-]+", "_", plain)


@dataclass(frozen=True)
class Response:
    path: Path
    bands: tuple[str, ...]  # as ``band_name`` spells them
    logt: np.ndarray  # log10 K, rising
    values: np.ndarray  # (band, logt), DN cm^5 s^-1 per pixel

    def matrix(self, bands: Sequence[int | str], logt: np.ndarray) -> np.ndarray:
        """The (band, logt) response of those bands, linear between the tabulated temperatures and 0 beyond them."""
        names = [band_name(band) for band in bands]
        if missing := [name for name in names if name not in self.bands]:
            raise BadInputError(f"{self.path}: there is no band {missing[0]}; it has {', '.join(self.bands)}")
        rows = (self.values[self.bands.index(name)] for name in names)
        return np.array([np.interp(logt, self.logt, row, left=0, right=0) for row in rows])


def shipped_response() -> Response:
    """AIA's six coronal bands at the start of the mission, for log T from 4 to 9 in steps of 0.05."""
    names, *rows = (line.split(",") for line in SHIPPED.read_text("ascii").splitlines() if not line.startswith("#"))
    columns = np.array(rows, float).T
    return Response(SHIPPED, tuple(names[1:]), columns[0], columns[1:])


def _bands(path: Path, names: Sequence[str]) -> tuple[str, ...]:
    bands = tuple(map(band_name, names))
    if len(set(bands)) < len(bands):
        raise BadInputError(f"{path}: band {max(bands, key=bands.count)} is given twice")
    return bands


def _from_idl(path: Path) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    from scipy.io import readsav

    try:
        with warnings.catch_warnings(action="ignore"):
            saved = readsav(str(path))
    except Exception:  # scipy's reader raises bare Exception, among many others
        raise BadInputError(f"{path}: this IDL save file is damaged or cut off") from None
    if missing := [name for name in ("channels", "logt", "tr") if name not in saved]:
        raise BadInputError(f"{path}: there is no variable {missing[0]!r}; a response has channels, logt and tr")
    names = [name.decode("latin-1") if isinstance(name, bytes) else str(name) for name in np.ravel(saved["channels"])]
    logt, values = np.asarray(saved["logt"]), np.atleast_2d(saved["tr"])
    if logt.ndim != 1 or values.shape != (len(names), len(logt)) or {logt.dtype.kind, values.dtype.kind} - set("fiu"):
        raise BadInputError(f"{path}: tr must be numbers, with a row for each of channels and a column for each logt")
    logt = logt.astype(float).round(6)  # float32 holds 5.55 as 5.5500002
    return _bands(path, names), logt, values.astype(float)


def _from_table(path: Path) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    from solarseg_cli.fitsfiles.tables import read_table

    table = read_table(path)
    axis = next((name for name in table.columns if TEMPERATURE.fullmatch(name.strip().casefold())), None)
    if axis is None:
        raise BadInputError(f"{path}: there is no column logt to go with those of the bands; it has {table.listing()}")
    names, temperatures = [name for name in table.columns if name != axis], table.numbers(axis)
    kelvin = temperatures * (1e6 if table.unit(axis).casefold() == "mk" or axis.casefold().endswith("mk") else 1)
    logt = np.log10(kelvin) if (kelvin >= 10 ** LOGT_RANGE[0]).all() else temperatures
    return _bands(path, names), logt, np.array([table.numbers(name) for name in names])


def read_response(path: Path) -> Response:
    """An IDL save file as demreg keeps them, or a table with a column of temperatures and one for each band."""
    with opened(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise BadInputError(f"{path}: a response file is at most {MAX_BYTES:,} bytes")
    bands, logt, values = _from_idl(path) if content.startswith((b"SR\0\4", b"SR\0\6")) else _from_table(path)
    if len(bands) < 2 or len(logt) < 2:
        raise BadInputError(f"{path}: a response needs at least two bands and two temperatures")
    if not ((LOGT_RANGE[0] <= logt) & (logt <= LOGT_RANGE[1])).all():
        raise BadInputError(f"{path}: every temperature must be a log10 K from {LOGT_RANGE[0]} to {LOGT_RANGE[1]}")
    if len(np.unique(logt)) < len(logt):
        raise BadInputError(f"{path}: a temperature is given twice")
    for fault, where in (("missing or not finite", ~np.isfinite(values)), ("negative", values < 0)):
        for band, row in np.argwhere(where)[:1]:
            raise BadInputError(f"{path}: the response of band {bands[band]} is {fault} at log T {logt[row]:.4g}")
    order = np.argsort(logt)
    return Response(path, bands, logt[order], values[:, order])
