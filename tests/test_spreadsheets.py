"""Tables as pandas and R save them, and results for a spreadsheet."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from helpers import cli, refused

from solarseg_cli import SolarsegError, plot, sizer
from solarseg_cli.fitsfiles.tables import read_table

RANDOM = np.random.default_rng(0)
SAMPLE = RANDOM.normal(1000, 1, 500) + 5 * (np.arange(500) % 2)
X = np.linspace(0, 10, 200)
BUMP = 5 * np.exp(-((X - 5) ** 2))


@pytest.mark.parametrize("index", [False, True])
def test_the_name_0_that_pandas_writes_is_no_value(index):
    pd.Series(SAMPLE).to_csv("sample.csv", index=index)
    found = sizer("density", "sample.csv")
    assert found.map.info["points"] == 500
    assert found.features["position"].round().tolist()[::2] == [1000, 1005]


def test_a_first_row_of_0_and_1_can_be_data():
    Path("cosine.csv").write_text("0,1\n" + "".join(f"{x:.3f},{np.cos(x):.3f}\n" for x in X[1:]))
    assert len(read_table(Path("cosine.csv"))) == 200


def test_saved_row_names_are_not_x_once_pandas_has_read_them():
    pd.DataFrame({"dose": X, "response": BUMP + RANDOM.normal(size=200)}).to_csv("saved.csv")
    assert sizer("regression", pd.read_csv("saved.csv")).map.info["x"] == "dose"


def test_doses_are_analysed_on_a_log_scale_when_asked_and_that_is_suggested():
    pd.DataFrame({"dose": 10 ** (X - 4), "response": BUMP + RANDOM.normal(size=200)}).to_csv("dose.csv", index=False)
    assert "try --x 'log10(dose)'" in cli("sizer", "regression", "dose.csv").stdout
    found = sizer("regression", "dose.csv", x="log10(dose)")
    assert found.features["kind"].tolist() == ["peak"]
    assert found.features["position"][0] == pytest.approx(1, abs=0.2)
    assert "try" not in repr(found)


def two_groups(second="treated"):
    y = np.concatenate([100 - BUMP, 100 + 0 * X]) + RANDOM.normal(size=400)
    return pd.DataFrame({"x": np.tile(X, 2), "y": y, "arm": np.repeat([second, "control"], 200)})


def test_compare_says_which_group_is_lower():
    found = sizer("compare", two_groups(), groups="arm")
    assert "treated lower than control from " in repr(found)
    data, _, difference = plot(found).axes
    assert data.get_ylim()[0] > 80
    assert difference.get_ylabel() == "treated − control"
    with pytest.raises(SolarsegError, match="needs --x"):
        sizer("compare", two_groups()[["arm", "y"]], y="y", groups="arm")


def test_features_as_csv_have_dates_and_no_formula():
    table = two_groups("=1+1").assign(x=lambda own: np.datetime64("2020-01-01") + (own.x * 864000).astype("m8[s]"))
    table.to_csv("in.csv", index=False)
    command = "sizer", "regression", "in.csv", "--groups", "arm", "-o"
    cli(*command, "out.csv")
    (row,) = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert (row["curve"], row["kind"], row["position"][:7]) == ("'=1+1", "trough", "2020-02")
    assert float(row["scale_min (s)"]) == Table.read("out.fits", "FEATURES")["scale_min"][0]
    assert "up to date" in cli(*command, "out.csv").stdout
    Path("out.csv").write_text("my own notes")
    refused(74, ["out.csv", "--overwrite"], *command, "out.csv")
    refused(74, ["in.csv", "input"], *command, "in.csv", "--overwrite")
    Table({"mine": [1]}).write("kept.fits")
    refused(74, ["kept.fits", "another name"], *command, "kept.csv", "--overwrite")


def test_a_method_with_no_features_gives_its_components_as_csv():
    pd.DataFrame({"day": pd.date_range("2020", periods=200), "y": BUMP + np.sin(9 * X)}).to_csv("in.csv", index=False)
    cli("sizer", "scale-derivative", "in.csv", "-o", "out.csv")
    assert pd.read_csv("out.csv").filter(like="component").shape[0] == 200


def test_segments_as_csv_are_those_of_the_product(small):
    cli("segment", small, "-k", 4, "-o", "segments.csv")
    pd.testing.assert_frame_equal(
        pd.read_csv("segments.csv"), Table.read("segments.fits", "SEGMENTS").to_pandas(), check_dtype=False
    )


def test_a_product_is_not_saved_under_a_tables_name(small):
    refused(2, ["cube.csv", "FITS"], "smooth", small, "-o", "cube.csv")
    with pytest.raises(SolarsegError, match="FITS"):
        sizer("density", SAMPLE).save("modes.csv")
    assert not Path("modes.csv").exists()
