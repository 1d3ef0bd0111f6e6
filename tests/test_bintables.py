"""Binary tables, against astropy's own reading and writing of them."""

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from helpers import assert_valid_fits
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from solarseg_cli.fitsfiles import bintables

TYPES = st.sampled_from(["?", "u1", "i2", "i4", "i8", "f4", ">f8", "U5"])
WORDS = st.text("ab=1", max_size=5)


@st.composite
def tables(draw):
    count, columns = draw(st.integers(1, 4)), {}
    for number, kind in enumerate(draw(st.lists(TYPES, min_size=1, max_size=5))):
        shape = (count, *draw(array_shapes(min_dims=0, max_dims=2, max_side=3)))
        columns[f"c{number}"] = draw(arrays(kind, shape, elements=WORDS if kind == "U5" else None))
    return columns


def write(columns):
    hdu = bintables.table_hdu("T", columns, {"c0": "adu/s"}.get)
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto("ours.fits", checksum=True, overwrite=True)


@settings(max_examples=25)
@given(tables())
def test_astropy_and_we_read_each_other(columns):
    write(columns)
    Table(columns).write("theirs.fits", overwrite=True)
    with fits.open("ours.fits", checksum=True) as ours, fits.open("theirs.fits") as theirs:
        assert (ours[1].verify_checksum(), ours[1].verify_datasum(), ours[1].columns["c0"].unit) == (1, 1, "adu/s")
        for name, values in columns.items():
            for found in (bintables.columns_of(theirs[1]), bintables.columns_of(ours[1]), ours[1].data):
                np.testing.assert_array_equal(np.asarray(found[name]), values)


@pytest.mark.fitsverify
@pytest.mark.parametrize("count", [0, 70_000])
def test_no_rows_and_several_blocks(count):
    times = np.datetime64("2024-01-01", "ms") + np.arange(count)
    write({"time": times.astype("S23"), "odd": np.arange(count) % 2 == 1})
    assert_valid_fits("ours.fits")
    with fits.open("ours.fits") as hdus:
        found = bintables.columns_of(hdus[1], time=times.dtype)
    np.testing.assert_array_equal(found["time"], times)
    assert found["odd"].sum() == count // 2
