import re
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, refused

from solarseg_cli import plot, sizer
from solarseg_cli.fitsfiles.tables import read_table

MONTHS = np.arange(120)
VALUES = 5 * np.exp(-((MONTHS - 60) ** 2) / 100) + np.random.default_rng(0).normal(0, 0.5, 120)


def write(form, day):
    rows = (f"{date(2000 + n // 12, n % 12 + 1, day):{form}},{y:.3f}\n" for n, y in zip(MONTHS, VALUES, strict=True))
    Path("table.csv").write_text("Month,y\n" + "".join(rows))
    return "table.csv"


@pytest.mark.parametrize(
    ("form", "day"),
    [
        ("%Y-%m", 1),
        ("%Y%m%d", 1),
        ("%d-%b-%y", 1),
        *(
            (form, 1)
            for form in ("%Y%m", "%Y/%m", "%YM%m", "%m/%Y", "%b-%y", "%B %y", "%m/%d/%Y", "%d.%m.%Y", "%d/%m/%y")
        ),
        ("%d.%m.%Y", 15),
        ("%m/%d/%Y", 15),
        ("%d/%m/%Y %H:%M", 15),
        ("%m/%d/%y", 15),
        ('"%A, %B %d, %Y"', 15),
    ],
)
def test_dates_as_spreadsheets_write_them(form, day):
    clean = cli("sizer", "regression", write("%Y-%m-%d", day)).stdout
    assert "peak at 200" in clean
    assert cli("sizer", "regression", write(form, day)).stdout == clean


@pytest.mark.parametrize(
    ("form", "days", "words"),
    [
        ("%d/%m/%Y", [date(2015, month, 1) for month in range(1, 13)], "ambiguous"),
        ("%d/%m/%Y", [date(year, 7, 1) for year in range(2000, 2020)], "ambiguous"),
        ("%d/%m/%Y %H:%M", [datetime(y, 1, d, h) for y in (2015, 2016) for d in range(1, 9) for h in (0, 12)], "ambig"),
        ("%y/%m/%d", [date(year, month, 1) for year in range(2013, 2023) for month in range(1, 13)], "ambiguous"),
        ("%m/%d/%Y", [date(year, 1, day) for year in (2020, 2021) for day in range(1, 11)], "ambiguous"),
        ("%b %d", [date(2020, month, 15) for month in range(1, 13)], "a day or a year"),
        ("%b-%d", [date(2015, 1, 1) + timedelta(n) for n in range(100)], "a day or a year"),
    ],
)
def test_dates_that_cannot_be_told_are_refused(form, days, words):
    refused(
        65, ["table.csv", words], "sizer", "regression", save([f"{day:{form}}" for day in days], VALUES[: len(days)])
    )


def test_a_date_and_its_time_of_day_go_by_either_name():
    rows = (f"2024-03-{n // 24 + 1:02},{n % 24:02}:00,{y:.3f}\n" for n, y in zip(MONTHS, VALUES, strict=True))
    Path("log.csv").write_text("Date,Time,Temp\n" + "".join(rows))
    printed = {cli("sizer", "regression", "log.csv", "--x", name).stdout for name in ("date", "Time")}
    assert len(printed) == 1
    assert "peak at 2024-03-03" in printed.pop()


def save(x, y=VALUES):
    Path("table.csv").write_text("when,y\n" + "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)))
    return "table.csv"


def test_times_of_the_clock_are_printed_and_taken_as_such():
    table = save(f"{8 + n // 12}:{n % 12 * 5:02}" for n in MONTHS)
    printed = cli("sizer", "regression", table, "--bandwidths", "20,40min", "--grid", "9:00:17:00:97").stdout
    assert re.search(r"peak at 1(2:5|3:0)\d, scales 20 to 40 min", printed)
    refused(2, ["bare number 20", "20min"], "sizer", "regression", table, "--bandwidths", "20")
    assert sizer("circular", table, y="y", threshold="global").map.position[0].period == 86400


def test_no_length_or_rate_is_left_in_seconds():
    days = np.datetime64("2020-01-01") + MONTHS
    noise = np.random.default_rng(0).normal(size=120)
    assert "pilot 8 d: " in cli("sizer", "variance", save(days, noise * np.exp(MONTHS / 30)), "--pilots", "8d").stdout
    printed = cli("sizer", "mutagram", save(days, 2 * np.maximum(MONTHS - 60, 0) + noise), "--resamples", 99).stdout
    assert float(re.search(r"kink of (\S+) per d at", printed)[1]) == pytest.approx(2, rel=0.3)
    monthly = write("%Y-%m", 1)
    assert "scales 183 d to 2 yr" in cli("sizer", "regression", monthly, "--bandwidths", "6months,2y").stdout
    assert plot(sizer("regression", monthly)).axes[1].get_ylabel() == "bandwidth (d)"
    refused(65, ["every value is 2020-01-01)"], "sizer", "regression", save(["2020-01-01"] * 120))


@pytest.mark.parametrize("cell", ["now", "2015", "2015-02-30", "13/13/2015"])
def test_a_bad_date_among_good_ones_is_named(cell):
    days = [*(np.datetime64("2020-01-01") + MONTHS[1:]), cell]
    refused(65, ["'when'", "row 120"], "sizer", "regression", save(days))


def test_quarters_and_years_of_two_digits():
    for cells in (["1999 Q4", "2000Q1", "Q2-2000"], ["1-Oct-99", "1-Jan-00", "1-Apr-00"]):
        times = read_table(Path(save(cells, range(3)))).times("when")
        assert times.astype("M8[D]").astype(str).tolist() == ["1999-10-01", "2000-01-01", "2000-04-01"]
    times = read_table(Path(save(["30.12.99", "31.12.99", "01.01.00"], range(3)))).times("when")
    assert times.astype("M8[D]").astype(str).tolist() == ["1999-12-30", "1999-12-31", "2000-01-01"]
