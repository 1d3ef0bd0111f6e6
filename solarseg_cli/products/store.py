"""What every product shares: provenance, the writer, and checked reading."""

import io
import json
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, unquote

import numpy as np
from astropy.io import fits

from solarseg_cli import __version__
from solarseg_cli.atomic import replacing, require_writable
from solarseg_cli.errors import BadInputError, SolarsegError, UsageError
from solarseg_cli.fitsfiles import bintables
from solarseg_cli.fitsfiles.bintables import columns_of as columns_of
from solarseg_cli.fitsfiles.hdus import Hdu, read_data, scan

FORMAT_VERSION = 1
PLAIN_PUNCTUATION = " !\"#$&'()*+,/:;<=>?@[\\]^`{|}"  # FITS text is ASCII; anything else in a name is %-escaped
SMALL_BYTES = 20_000_000
OTHER_SUFFIXES = ".png .pdf .svg .mp4 .gif .gz .csv .ecsv .tsv .txt .json .xls .xlsx .reg".split()  # noqa: SIM905
MARKS = ("SERIESID", "ARCHIVE", "SLOT")

Columns = dict[str, np.ndarray]


@dataclass(frozen=True)
class Provenance:
    """How a product was made. Two runs with the same ``recipe`` give the same product."""

    command: str
    settings: Mapping[str, Any]  # by long option name, as --config reads them
    inputs: Sequence[tuple[str, str]]  # (name, SHA-256)
    recipe: str
    marks: Mapping[str, str] = field(default_factory=dict)  # those of the cards MARKS that apply


class Product(ABC):
    """Anything that solarseg writes. ``kind`` is its PRODUCT card, and the name of its module in this package."""

    kind: ClassVar[str]
    provenance: Provenance

    @abstractmethod
    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""


def unit_of(units: Mapping[str, str], column: str) -> str | None:
    """``units`` is keyed by column name, or by its part before the band number."""
    return units.get(column.rstrip("0123456789").rstrip("_"))


def table_hdu(name: str, columns: Mapping[str, Any], units: Mapping[str, str] | None = None) -> fits.BinTableHDU:
    return bintables.table_hdu(name, columns, lambda column: unit_of(units or {}, column))


def map_hdu(name: str, image: np.ndarray, cards: Mapping[str, Any]) -> fits.CompImageHDU:
    """An integer image, compressed without loss. Tiles of many rows are much faster to write than single ones."""
    tile = (min(len(image), 64), image.shape[1])
    return fits.CompImageHDU(image, header_of(cards), name, compression_type="RICE_1", tile_shape=tile)


def header_of(cards: Mapping[str, Any]) -> fits.Header:
    header = fits.Header()
    header.update({"CREATOR": f"solarseg {__version__}", "SEGFMT": (FORMAT_VERSION, "format version"), **cards})
    return header


def require_fits_name(path: Path) -> None:
    if path.suffix.lower() in OTHER_SUFFIXES:
        raise UsageError(f"{path}: a product is a FITS file, so name it .fits; --plot adds a figure beside it")


def write_product(path: Path, kind: str, provenance: Provenance, hdus: Sequence[Any], *, overwrite: bool) -> None:
    require_fits_name(path)
    require_writable(path, overwrite=overwrite)
    cards = {"PRODUCT": kind, "COMMAND": provenance.command, "RECIPE": provenance.recipe, **provenance.marks}
    settings = {"option": list(provenance.settings), "value": [json.dumps(v) for v in provenance.settings.values()]}
    inputs = {
        "name": [quote(name, PLAIN_PUNCTUATION, errors="surrogateescape") for name, _ in provenance.inputs],
        "sha256": [digest for _, digest in provenance.inputs],
    }
    tables = [table_hdu(name, table) for name, table in (("SETTINGS", settings), ("INPUTS", inputs))]
    product = fits.HDUList([fits.PrimaryHDU(header=header_of(cards)), *hdus, *tables])
    with replacing(path) as partial, partial.open("wb") as file:
        if sum(hdu.size for hdu in hdus if not isinstance(hdu, fits.CompImageHDU)) > SMALL_BYTES:
            product.writeto(file, checksum=True)
        else:  # small: made in memory, so that the partial file lives for a moment only
            product.writeto(buffer := io.BytesIO(), checksum=True)
            file.write(buffer.getbuffer())


def kind_of(hdus: Sequence[Hdu]) -> str:
    """The kind of product, or "" for any other FITS file."""
    return hdus[0].cards.text("PRODUCT") if hdus[0].cards.text("CREATOR").startswith("solarseg") else ""


def require_whole(hdus: Sequence[Hdu], *, images: bool = True) -> None:
    path = hdus[0].path
    for hdu in hdus:
        if images or not hdu.shape:
            read_data(hdu)
    if hdus[-1].cards.text("EXTNAME") != "INPUTS":
        raise BadInputError(f"{path}: the product is cut off")
    if not all(hdu.header_intact or not hdu.cards.text("CHECKSUM") for hdu in hdus):
        raise BadInputError(f"{path}: the product is damaged (a header does not match CHECKSUM)")


@contextmanager
def open_product(path: Path, *kinds: str, verify: bool = True) -> Iterator[fits.HDUList]:
    """A product of one of these kinds (or of any). Without ``verify``, the checksums of its images are not checked."""
    hdus = scan(path)
    kind = kind_of(hdus)
    if not kind or (kinds and kind not in kinds):
        raise BadInputError(f"{path}: this is not a solarseg {' or '.join(kinds) or 'product'}")
    if (version := hdus[0].cards.required("SEGFMT")) > FORMAT_VERSION:
        maker = hdus[0].cards.text("CREATOR")
        raise BadInputError(f"{path}: format version {version:g} (from {maker}) needs a newer solarseg")
    require_whole(hdus, images=verify)
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file, fits.open(file) as product:
            yield product
    except SolarsegError:
        raise
    except (KeyError, ValueError, TypeError, fits.VerifyError) as error:
        raise BadInputError(f"{path}: the product has been altered ({error})") from None


def read_provenance(product: fits.HDUList) -> Provenance:
    header = product[0].header
    options, values = (column.tolist() for column in columns_of(product["SETTINGS"]).values())
    settings = {option: json.loads(value) for option, value in zip(options, values, strict=True)}
    names, digests = (column.tolist() for column in columns_of(product["INPUTS"]).values())
    inputs = [(unquote(name, errors="surrogateescape"), digest) for name, digest in zip(names, digests, strict=True)]
    marks = {key: header[key] for key in MARKS if key in header}
    return Provenance(header["COMMAND"], settings, inputs, header["RECIPE"], marks)
