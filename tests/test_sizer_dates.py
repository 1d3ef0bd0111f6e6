from datetime import date
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refused

MONTHS = np.arange(120)
VALUES = 5 * np.exp(-((MONTHS - 60) ** 2) / 100) + np.random.default_rng(0).normal(0, 0.5, 120)


def write(form, day):
    rows = (f"{date(2000 + n // 12, n % 12 + 1, day):{form}},{y:.3f}\n" for n, y in zip(MONTHS, VALUES, strict=True))
    Path("table.csv").write_text("Month,y\n" + "".join(rows))
    return "table.csv"


@pytest.mark.parametrize(
    ("form", "day"),
    [("%Y-%m", 1), ("%Y%m%d", 1), ("%d-%b-%y", 1), ("%d.%m.%Y", 15), ("%m/%d/%Y", 15), ("%d/%m/%Y %H:%M", 15)],
)
def test_dates_as_spreadsheets_write_them(form, day):
    clean = cli("sizer", "regression", write("%Y-%m-%d", day)).stdout
    assert "peak at 200" in clean
    assert cli("sizer", "regression", write(form, day)).stdout == clean


@pytest.mark.parametrize(("form", "words"), [("%d/%m/%Y", "ambiguous"), ("%b-%y", "Month")])
def test_dates_that_cannot_be_told_are_refused(form, words):
    refused(65, ["table.csv", words], "sizer", "regression", write(form, 1))


def test_a_product_is_not_written_under_a_tables_name():
    refused(2, ["out.csv", "FITS"], "sizer", "regression", write("%Y-%m", 1), "-o", "out.csv")
