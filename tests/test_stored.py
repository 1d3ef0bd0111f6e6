"""Products as a release wrote them. These files are never made again: every later version must open them."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from helpers import FLARE, cli, labels_of, refused

import solarseg_cli
from solarseg_cli.products.kinds import KINDS

STORED = Path(__file__).parent / "stored" / "format-1"
PRODUCTS = sorted(STORED.glob("*.fits"))
FIRST_SET = sorted(FLARE.iterdir())[:6]


def test_every_kind_is_stored():
    assert {fits.getval(path, "PRODUCT") for path in PRODUCTS} == set(KINDS)


@pytest.mark.parametrize("path", PRODUCTS, ids=lambda path: path.stem)
def test_it_opens_whole(path):
    """Nothing is lost between reading it and writing it again."""
    solarseg_cli.read_product(path).save("again.fits")
    difference = fits.FITSDiff(path, "again.fits", ignore_keywords=["CHECKSUM", "CREATOR"], ignore_comments=["*"])
    assert difference.identical, difference.report()
    cli("plot", path, "-o", "figure.png")


@pytest.mark.parametrize(
    "way", [("--model", "segmentation.fits"), ("--config", "segmentation.fits"), ("--model", "model.json")]
)
def test_a_segmentation_is_a_model_and_a_config(way):
    cli("segment", *FIRST_SET, way[0], STORED / way[1], "-o", "new.fits")
    assert np.mean(labels_of("new.fits") == labels_of(STORED / "segmentation.fits")) > 0.99


@pytest.mark.parametrize("path", PRODUCTS, ids=lambda path: path.stem)
def test_a_newer_format_is_refused_by_name(path):
    Path("new.fits").write_bytes(
        path.read_bytes().replace(b"SEGFMT  =" + b"1".rjust(21), b"SEGFMT  =" + b"9".rjust(21))
    )
    refused(65, ["new.fits", "format version 9", "newer solarseg"], "plot", "new.fits")
