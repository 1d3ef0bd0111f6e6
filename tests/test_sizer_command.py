"""`solarseg sizer`, its product and its figure."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from helpers import ROOT, assert_valid_fits, cli, refused, small_images

import solarseg_cli
from solarseg_cli import scalespace as ss
from solarseg_cli.pipeline.sizer.registry import methods
from solarseg_cli.scalespace.result import PLANES

CURVES = ROOT / "sample_data" / "curves"
FLARE = CURVES / "flare.csv"
OWN = [name for name, method in methods().items() if method.family == "curves"]
DRAWN = ("additive", "circular", "compare", "intervals", "robust")  # each has a figure of its own kind


def summary(*arguments):
    return json.loads(cli("sizer", *arguments, "--json").stdout)


def write(name, **columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    Path(name).write_text("\n".join([",".join(columns), *rows]), "utf-8")
    return name


@pytest.mark.fitsverify
@pytest.mark.parametrize("name", OWN)
def test_examples(name):
    Path("sample_data").symlink_to(ROOT / "sample_data")
    for line in methods()[name].example.splitlines():
        assert line in cli("sizer", name, "--help").stdout
        arguments = [word for word in shlex.split(line)[1:] if word != "--plot" or name in DRAWN]
        printed = cli(*arguments).stdout
    assert ("of the cells differ" if name == "distance" else ", scale") in printed
    assert_valid_fits(f"{name}.fits")
    assert Path(f"{name}.png").exists() == (name in DRAWN)
    assert cli(*arguments).stdout.replace(" (up to date)", "") == printed


def test_help_groups_the_methods_and_loads_no_numpy():
    code = "import sys; from solarseg_cli.commands.main import solarseg as s\n"
    code += "for a in ['sizer'], ['sizer', 'density']: s([*a, '-h'], standalone_mode=False)\n"
    code += "assert 'numpy' not in sys.modules"
    text = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(text.index(one.question) < text.index(f"\n  {name} ") for name, one in methods().items())


def test_an_option_has_one_form_in_all_methods():
    forms = {(option.name, option.multiple, option.flag) for one in methods().values() for option in one.options}
    assert len(forms) == len({name for name, *_ in forms})


def test_the_product():
    printed = cli(
        "sizer", "regression", FLARE, "--bandwidths", "2min,300s,0.25h", "--noise", "local", "-o", "m.fits"
    ).stdout
    assert "peak at 2015-02-26 20:57" in printed
    assert "scales 2 to 15 min" in printed
    y = np.loadtxt(FLARE, delimiter=",", skiprows=1, usecols=1)
    expected = ss.regression(72_000 + 24 * np.arange(400), y, bandwidths=[120, 300, 900], noise="local")
    with fits.open("m.fits") as product:
        assert np.array_equal(product["CLASS"].data, expected.classes)
        for name, plane in (("SMOOTH", expected.smooth), ("ESTIMATE", expected.estimate), ("STDERR", expected.sd)):
            np.testing.assert_allclose(product[name].data, plane)
        assert product["SCALES"].data["scale"].tolist() == [120, 300, 900]
        assert product["GRID"].data["time"][0] == "2015-02-26T20:00:00.000"
        assert product["FEATURES"].data["time"][0].startswith("2015-02-26T20:57")


@pytest.mark.fitsverify
def test_a_stack_with_odd_names_is_read_back_whole():
    y = np.sin(np.arange(200) / 20) + np.random.default_rng(0).normal(0, 0.2, (2, 200))
    name = write("courbe [é] $1.csv", **{"t (µs)": range(200), "Å $a": y[0], "b": y[1]})
    made = solarseg_cli.sizer("regression", name, x="t", y=["Å $a", "b"], bandwidths=[5, 10], palette="colourblind")
    made.save("m.fits")
    assert_valid_fits("m.fits")
    read = solarseg_cli.read_product("m.fits")
    for plane in ("classes", "threshold", *PLANES):
        np.testing.assert_array_equal(getattr(read.map, plane), getattr(made.map, plane))
    assert read.map.features["curve"].tolist() == made.map.features["curve"].tolist()
    assert (read.map.extra[0].values.tolist(), read.map.scale.unit) == (["Å $a", "b"], "µs")
    assert read.provenance.inputs[0][0] == name
    cli("plot", "m.fits")
    assert solarseg_cli.plot(read).axes[1].collections[0].cmap.colors[0] == "#d55e00"


def test_missing_rows_are_counted_and_order_does_not_matter():
    header, *rows = FLARE.read_text().splitlines()
    Path("messy.csv").write_text("\n".join([header, *rows[::-1], "2015-02-26T21:00:05,", ",3", "", "NaN,n/a"]))
    clean, messy = summary("regression", FLARE), summary("regression", "messy.csv")
    assert (clean["dropped"], messy["dropped"]) == (0, 2)
    assert messy["cells"] == clean["cells"]
    assert "2 rows with missing values dropped" in cli("sizer", "regression", "messy.csv").stdout


def test_correlated_residuals_are_pointed_out():
    red = np.convolve(np.random.default_rng(0).normal(size=450), 0.8 ** np.arange(51), "valid")
    assert "are correlated" in cli("sizer", "knots", write("red.csv", y=red)).stdout
    assert "are correlated" not in cli("sizer", "knots", FLARE).stdout


def test_a_file_name_that_is_not_utf8_is_drawn():
    Path("l\udce9.csv").write_bytes(FLARE.read_bytes())
    cli("sizer", "jump", "l\udce9.csv", "-o", "m.fits", "--plot")
    assert Path("m.png").exists()


def test_a_grid_of_times():
    found = solarseg_cli.sizer("regression", FLARE, grid="2015-02-26T20:30:2015-02-26T21:30:61").map
    assert found.location[[0, -1]].tolist() == [20.5 * 3600, 21.5 * 3600]


def test_labels():
    t = np.repeat(np.arange(100), 2)
    y = np.tile([0, 1], 100) * np.sin(t / 32) + np.random.default_rng(0).normal(0, 0.1, 200)
    write("series.csv", time=t, label=np.tile([6, 7], 100), rate_171=y, npix=t * 0)
    assert [
        one["kind"] for one in summary("regression", "series.csv", "--y", "rate_171", "--label", 7)["features"]
    ] == ["peak"]
    assert summary("regression", "series.csv", "--y", "rate_171", "--label", 6)["features"] == []
    assert summary("compare", "series.csv", "--y", "rate_171", "--label", "6,7")["cells"]["higher"] > 0
    refused(2, ["--label"], "sizer", "regression", "series.csv", "--y", "rate_171")
    refused(2, ["label 9", "6, 7"], "sizer", "regression", "series.csv", "--y", "rate_171", "--label", 9)


def test_a_band_ratio_within_a_segment(small):
    cli("segment", small, "-k", 3, "-o", "s.fits")
    cli("sizer", "density", small, "--x", "171/193", "--mask", "s.fits:2", "-o", "m.fits")
    found, inside = solarseg_cli.read_product("m.fits").map, fits.getdata("s.fits", "LABELS") == 2
    top, bottom = (image / header["EXPTIME"] for image, header in map(small_images().get, (171, 193)))
    assert found.info["points"] == inside.sum()
    assert np.median(found.tables["data"]["x"]) == pytest.approx(np.median((top / bottom)[inside]), rel=0.02)
    refused(2, ["171/193"], "sizer", "density", small)


def test_censoring_is_never_overlooked():
    assert summary("survival", CURVES / "lifetimes.csv")["censored"] > 0
    assert summary("survival", CURVES / "lifetimes.csv", "--event", "none")["censored"] == 0
    refused(2, ["--event"], "sizer", "survival", write("t.csv", hours=range(1, 21), censored=[0, 1] * 10))


def test_settings_from_a_config_the_environment_and_a_product():
    Path("c.yaml").write_text("sizer:\n  significance: 0.01\n  y: rate_171\n  bandwidths: [2min, 5min]\n  tau: 0.5\n")
    cli("sizer", "regression", FLARE, "--config", "c.yaml", "-o", "a.fits", env={"SOLARSEG_DERIVATIVE": "2"})
    replayed = summary("regression", FLARE, "--config", "a.fits", "-o", "a.fits")
    assert (replayed["significance"], replayed["derivative"], replayed["shape"]) == (0.01, 2, [2, 401])
    assert not replayed["written"]
    refused(74, ["a.fits", "--overwrite"], "sizer", "regression", FLARE, "-o", "a.fits")
    assert cli("sizer", "regression", FLARE, "-q").output == ""


@pytest.mark.parametrize(
    ("status", "words", "arguments"),
    [
        (2, ["'regression'"], ["regresion", FLARE]),
        (65, ["absent.csv"], ["regression", "absent.csv"]),
        (2, ["--significance 5", "below 1"], ["regression", FLARE, "--significance", 5]),
        (2, ["--bandwidths", "positive"], ["regression", FLARE, "--bandwidths", "1,-2"]),
        (2, ["--grid", "START:STOP:N"], ["regression", FLARE, "--grid", "1:2"]),
        (2, ["--bandwidths", "no times"], ["regression", CURVES / "steps.csv", "--bandwidths", "10min"]),
        (2, ["given", "errors"], ["regression", FLARE, "--noise", "given"]),
        (2, ["-o"], ["regression", FLARE, "--plot"]),
        (2, ["--x", "time, rate_171"], ["density", FLARE]),
        (2, ["--mask"], ["density", CURVES / "ratios.csv", "--mask", "disk"]),
        (2, ["two or more curves"], ["compare", FLARE]),
        (2, ["--covariates"], ["varying", FLARE]),
        (65, ["flare.csv"], ["distance", FLARE, FLARE]),
    ],
)
def test_refusals(status, words, arguments):
    refused(status, words, "sizer", *arguments)


def test_printing_the_features_of_a_text_table_loads_no_astropy():
    code = "import sys; from solarseg_cli.commands.main import solarseg as s\n"
    code += f"s(['sizer', 'regression', {str(FLARE)!r}], standalone_mode=False); assert 'astropy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
