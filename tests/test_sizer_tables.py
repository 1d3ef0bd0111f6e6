"""Tables as people save them."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn
from astropy.table import Table as AstropyTable
from astropy.time import Time
from helpers import cli, refused
from hypothesis import given
from hypothesis import strategies as st

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.tables import read_table

X, Y = np.arange(12) / 4, 1000.5 * np.arange(-3, 9)
CLEAN = "x,flux\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.removeprefix("x,flux\n")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "blanks": CLEAN.replace(",", "   "),
    "bars": "x | flux\n---|---\n" + BODY.replace(",", " | "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and blanks": EUROPEAN.replace(";", " "),
    "quoted decimal commas": "".join(f'"{line}"\n'.replace(";", '","') for line in EUROPEAN.splitlines()),
    "thousands": "x;flux\n" + "".join(f"{x};{y:,}\n" for x, y in zip(X, Y, strict=True)),
    "minus signs": CLEAN.replace("-", "−"),
    "fortran": "x flux\n" + "".join(f"{x:E} {y:E}\n".replace("E", "D") for x, y in zip(X, Y, strict=True)),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Light curve of 26 February, 171 Å\n\n" + CLEAN,
    "padded title": "Run 7;\n;\n" + EUROPEAN + ";\n;\n",
    "excel's hint": "sep=;\n" + EUROPEAN,
    "comments": "# made by hand, in 2015\nx,flux\n# a remark\n" + BODY.replace("\n", "\n% more, 3\n", 1),
    "commented header": "# a curve\n# x flux\n" + BODY.replace(",", " "),
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "capitals and units": "X (s), FLUX [DN/s]\n" + BODY,
    "row of units": "x,flux\ns,DN/s\n" + BODY,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "serial numbers": "order,x,flux\n" + "".join(f"#{n},{line}\n" for n, line in enumerate(BODY.splitlines())),
    "a hash in a cell": "note,x,flux\n" + "".join(f"lot # 4,{line}\n" for line in BODY.splitlines()),
    "a row commented out": CLEAN + "#7,1.5\n",
    "dollars": "x,flux\n"
    + "".join((f'{x},"(${-y:,})"\n' if y < 0 else f'{x},"${y:,}"\n') for x, y in zip(X, Y, strict=True)),
    "per cent": "x,flux\n" + BODY.replace("\n", "%\n"),
    "wrapped header": '"x\n(s)","flux\n(DN)"\n' + BODY,
    "footer": CLEAN + "Total,30015\n\nSource: our shop,\n",
    "remarks": "note,x,flux\n" + "".join(f"AR #12,{line}\n" for line in BODY.splitlines()),
}
ENCODED = {name: text.encode() for name, text in SAVED.items()} | {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": SAVED["tabs"].encode("utf-16"),
    "windows": SAVED["title"].encode("cp1252"),
    "euros": ("x;flux\n" + EUROPEAN.removeprefix("x;flux\n").replace("\n", " €\n")).encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def table_of(content):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(Path("t.csv"))


@pytest.mark.parametrize("name", ENCODED)
def test_text(name):
    table = table_of(ENCODED[name])
    assert table.numbers("x").tolist() == X.tolist()
    assert table.numbers("flux").tolist() == Y.tolist()


@given(st.lists(st.floats(-1e30, 1e30), min_size=4, max_size=20), st.sampled_from([",.", ";,", "\t.", " ."]))
def test_numbers_survive(values, marks):
    rows = [f"{k}.5{marks[0]}{value!r}".replace(".", marks[1]) for k, value in enumerate(values)]
    assert table_of("\n".join(rows)).numbers("2").tolist() == values


def test_names_that_are_numbers():
    assert list(table_of("logt 94 131\n5.0 1e-27 2e-27\n5.1 3e-27 4e-27\n").columns) == ["logt", "94", "131"]


def test_one_column_with_decimal_commas():
    assert table_of("ratio\n0,5\n1,25\n").numbers("ratio").tolist() == [0.5, 1.25]


@pytest.mark.parametrize(
    "text",
    [
        "time,y\n2015-02-26T23:59:00Z,1\n2015-02-27T01:01:00+01:00,2\n",
        "time,y\n2015-02-27T00:59+01:00,1\n2015-02-27T00:01,2\n",
        "time y\n2015-02-26 23:59:00 1\n2015-02-27 00:01:00 2\n",
        "date;time;y\n2015/02/26;23:59;1\n2015/02/27;00:01;2\n",
        "time,y\n2/26/15 11:59 PM,1\n2/27/15 12:01 AM,2\n",
        'time,y\n"Feb 26, 2015 11:59 pm",1\n"Feb 27, 2015 12:01 am",2\n',
        "time,y\n26-Feb-2015 23:59,1\n27-Feb-2015 00:01,2\n",
    ],
)
def test_dates(text):
    table = table_of(text)
    assert list(table.columns) == ["time", "y"]
    assert table.holds_times("time")
    assert table.times("time").astype("M8[m]").astype(str).tolist() == ["2015-02-26T23:59", "2015-02-27T00:01"]


def test_a_late_bad_cell_does_not_change_how_the_others_are_read():
    table = table_of("x;y\n" + "1;0,5\n" * 300_000 + "2;1,234\n3;?\n4;1 000,5\n")
    np.testing.assert_array_equal(table.numbers("y")[-4:], [0.5, 1.234, np.nan, 1000.5])


@pytest.mark.parametrize(
    ("header", "row", "chosen"),
    [
        (",flux", "{n},{y}", "flux against 1"),
        ("#,flux", "{n},{y}", "flux against 1"),
        (",a,b", "{n},{n},{y}", "b against a"),
        ("site,flux,day,notes", "north,{y},2015-02-{n},", "flux against day"),
    ],
)
def test_default_columns(header, row, chosen):
    Path("t.csv").write_text("\n".join([header, *(row.format(n=n, y=y) for n, y in enumerate(Y, 10))]))
    assert f"; {chosen}; " in cli("sizer", "regression", "t.csv").stdout


def test_binary_formats():
    flux = MaskedColumn(np.arange(12), mask=np.arange(12) == 3)
    table = AstropyTable({"x": X, "flux": flux}, units={"x": "s"})
    table.write("t.fits")
    table["time"] = Time(57000 + X, format="mjd")
    table.write("t.ecsv")
    np.save("rows.npy", np.column_stack([X, Y]))
    np.save("columns.npy", [X, Y])
    fits.BinTableHDU.from_columns([fits.Column("X", "12D", array=[X])]).writeto("idl.fits")
    for name in ("t.fits", "t.ecsv"):
        read = read_table(Path(name))
        np.testing.assert_array_equal(read.numbers("flux"), flux.astype(float).filled(np.nan))
        assert read.unit("x") == "s"
    assert str(read_table(Path("t.ecsv")).times("time")[1]).startswith("2014-12-09T06:00")
    assert [read_table(Path(name)).numbers("2").tolist() for name in ("rows.npy", "columns.npy")] == [Y.tolist()] * 2
    assert read_table(Path("idl.fits")).numbers("x").tolist() == X.tolist()


def test_an_ambiguous_comma_is_not_guessed():
    with pytest.raises(BadInputError, match="decimals or thousands"):
        table_of("x\ty\n1\t1,234\n2\t2,345\n").numbers("y")


@pytest.mark.parametrize(
    ("content", "options", "status", "words"),
    [
        ("x,y\n1,2\n2,3\n", [], 65, ["too few points: 2"]),
        ("x,y\n" + "".join(f"1,{y}\n" for y in Y), [], 65, ["x is constant"]),
        ("x,y\n" + "".join(f"{x},high\n" for x in X), [], 65, ["'y'", "'high'", "text"]),
        (CLEAN.replace("-3001.5", "about 3.5"), [], 65, ["'flux'", "row 1"]),
        (CLEAN, ["--y", "flx"], 2, ["no column 'flx'", "'flux'"]),
        (CLEAN.replace("\n", ",1\n").replace("flux,1", "flux,z"), [], 2, ["--y", "x, flux, z"]),
        (CLEAN.replace("\n", ",1\n").replace("flux,1", "flux,flux"), ["--y", "flux"], 65, ["two columns"]),
        (CLEAN + "1,2,3,4\n", [], 65, ["fields"]),
        ("time,y\n" + "01/02/2015,3\n" * 12, [], 65, ["ambiguous"]),
        ("x;y\n1;987\n2;1.234\n3;950\n", [], 65, ["'y'", "decimals or thousands"]),
        ("time,y\n" + "".join(f"15/02/{day},3\n" for day in range(10, 26)), [], 65, ["ambiguous"]),
        ("x,y\n" + "".join(f"{x},\n" for x in X), [], 65, ["'y' is empty"]),
        (CLEAN, ["--error", "2"], 2, ["'flux'", "2.0"]),
        (CLEAN, ["--label", "2"], 2, ["--groups"]),
        ("", [], 65, ["empty"]),
        ("x,y\n", [], 65, ["no rows"]),
        ("PK\x03\x04", [], 65, ["spreadsheet"]),
        ("\0\1\2\3" * 50, [], 65, ["not a table"]),
    ],
)
def test_messages(content, options, status, words):
    Path("t.csv").write_text(content)
    refused(status, ["t.csv", *words], "sizer", "regression", "t.csv", *options, "-o", "map.fits")
