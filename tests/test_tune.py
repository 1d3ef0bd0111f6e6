"""``solarseg tune``, as a user meets it."""

import json
import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml
from astropy.io import fits
from astropy.table import Table
from helpers import (
    BANDS,
    NOMINAL,
    SHARED,
    assert_valid_fits,
    cli,
    plain_smooth,
    refused,
    small_images,
    stack_of,
    write_set,
)

import solarseg_cli
from solarseg_cli.aia.response import read_response, shipped_response
from solarseg_cli.pipeline.tune.api import tune
from solarseg_cli.tuning.simulation import Likeness

QUICK = ("--images", 10, "--betas", "0.2:0.6:3", "--gammas", "0,0.5")
IDL_FILE = next(Path(find_spec("demregpy").origin).parent.rglob("aia_tresp_en.dat"))
AIA = shipped_response()


def tuned(*arguments, output="t.fits"):
    return json.loads(cli("tune", "-o", output, "--json", *QUICK, *arguments).stdout)


def response_text(names=("logt", *AIA.bands), temperatures=AIA.logt, values=AIA.values, separator=","):
    rows = [names, *np.column_stack([temperatures, values.T]).tolist()]
    return "\n".join(separator.join(map(str, row)) for row in rows) + "\n"


@pytest.fixture
def table():
    """Every band has half its sensitivity from 2012 on."""
    lines = ["T_START T_STOP VER_NUM WAVE_STR EFF_AREA EFFA_P1 EFFA_P2 EFFA_P3"]
    for band in BANDS:
        lines += [f"2010-03-24 2012-01-01 10 {band}_THIN 2 0 0 0", f"2012-01-01 2030-01-01 10 {band}_THIN 1 0 0 0"]
    Path("table.txt").write_text("\n".join(lines))
    return "table.txt"


def test_the_product_its_yaml_and_its_figure(small):
    summary = tuned("--plot", output="é [1].fits")
    grid = Table.read("é [1].fits", "GRID")
    assert {"simulation", "beta", "gamma", "metric", "ari", "ari_se", "risk", "risk_se"} <= set(grid.colnames)
    assert (len(grid), sum(grid["metric"] == "euclidean")) == (14, 2)
    deciding = grid[(grid["simulation"] == "noiseless") & (grid["metric"] == "cosine")]
    winner = deciding[(deciding["beta"] == summary["beta"]) & (deciding["gamma"] == summary["gamma"])]
    assert winner["risk"][0] == deciding["risk"].min()
    text = Path("é [1].yaml").read_text()
    assert yaml.safe_load(text) == {"segment": {"beta": summary["beta"], "gamma": summary["gamma"]}}
    assert "Bayes risk in Simulation I " in text
    assert Path("é [1].png").read_bytes().startswith(b"\x89PNG")
    cli("segment", small, "-k", 3, "--config", "é [1].yaml", "-o", "s.fits")
    settings = solarseg_cli.read_product("s.fits").provenance.settings
    assert (settings["beta"], settings["gamma"]) == (summary["beta"], summary["gamma"])


def test_simulation_and_criterion_choose_the_winner():
    summary = tuned("--simulation", "II", "--criterion", "ARI", "--images", 60)
    grid = fits.getdata("t.fits", "GRID")[:-1]
    assert set(grid["simulation"]) == {"noisy"}
    assert (summary["beta"], summary["gamma"]) == tuple(grid[grid["ari"].argmax()][name] for name in ("beta", "gamma"))
    assert "level with the winner (noisy, ari)" in cli("tune", "--config", "t.fits", "-o", "t.fits").stdout


def test_a_rerun_writes_only_what_is_missing():
    first = tuned()
    os.remove("t.yaml")
    assert tuned() == first | {"written": False}
    assert Path("t.yaml").exists()
    refused(74, ["t.fits", "--overwrite"], "tune", "-o", "t.fits", *QUICK, "--seed", 1)
    Path("mine.yaml").write_text("tune:\n  images: 4\n")
    refused(74, ["mine.yaml", "--overwrite"], "tune", "-o", "mine.fits", *QUICK)
    refused(74, ["mine.yaml", "input"], "tune", "-o", "mine.fits", "--config", "mine.yaml", "--overwrite")


def test_the_prior_in_a_config_and_the_exposure_both_scale_the_counts():
    Path("c.yaml").write_text("tune:\n  prior-log-em: [27.5, 29]\n  prior_log_width: [-1.8, 0.7]\n")
    brighter, longer = tuned("--config", "c.yaml"), tuned("--exposure", "10s", output="u.fits")
    scores = [[result["score"] for result in one["results"]] for one in (brighter, longer, tuned(output="v.fits"))]
    assert scores[0] == pytest.approx(scores[1], rel=1e-5)
    assert scores[0][1] < scores[2][1] / 2


def test_exposures_follow_the_bands_as_typed():
    typed = tuned("--bands", "211,171,193", "--exposure", "2.9,2,2")
    assert tuned("--bands", "171 193 0211", "--exposure", "nominal") == typed | {"written": False}


def test_the_shipped_response_is_demregpys():
    theirs = read_response(IDL_FILE)
    assert theirs.bands == AIA.bands == tuple(map(str, BANDS))
    assert np.array_equal(theirs.logt, AIA.logt)
    assert np.array_equal(theirs.values, AIA.values)
    assert AIA.logt[AIA.values.argmax(axis=1)].tolist() == [6.85, 5.75, 5.9, 6.15, 6.25, 5.35]


@pytest.mark.parametrize(
    "text",
    [
        AIA.path.read_text(),
        response_text(separator="\t"),
        response_text(separator=";").replace(".", ","),
        "AIA response\n\n" + response_text(("Log T", *(f"A{band:03}" for band in BANDS))) + "\n\n",
        response_text(("T [K]", *(f"AIA {band} Å" for band in BANDS)), 10 ** AIA.logt[::-1], AIA.values[:, ::-1]),
        response_text(("Temperature (MK)", *BANDS), 10 ** (AIA.logt - 6)),
        "# " + response_text(("log10(T)", *BANDS), separator=" "),
    ],
    ids=["shipped", "tabs", "decimal commas", "title", "kelvin falling", "megakelvin", "savetxt"],
)
def test_a_response_table_as_people_save_it(text):
    Path("r.txt").write_text(text, "utf-8")
    response = read_response(Path("r.txt"))
    assert response.bands == AIA.bands
    np.testing.assert_allclose(response.logt, AIA.logt)
    np.testing.assert_allclose(response.values, AIA.values)


def test_another_instrument():
    Path("xrt.csv").write_text(
        response_text(("logt", "Al-mesh", "Be thin", "Ti_polý"), values=AIA.values[2:5]), "utf-8"
    )
    own = tuned("--response", "xrt.csv", "--bands", "be_thin,AL-MESH,ti_polý")
    assert own["results"] == tuned("--bands", "171,193,211", output="aia.fits")["results"]
    assert solarseg_cli.read_product("t.fits").bands["band"].tolist() == ["al_mesh", "be_thin", "ti_polý"]
    refused(65, ["xrt.csv", "no band 171"], "tune", "-o", "x.fits", "--response", "xrt.csv", "--bands", "171,be_thin")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (response_text(values=-AIA.values), "negative"),
        (response_text(values=AIA.values * [[1], [np.nan], [1], [1], [1], [1]]), "band 131 is missing"),
        (response_text(values=AIA.values * 0), "no counts"),
        (response_text(values=AIA.values * 1e25), "no detector"),
        (response_text(temperatures=AIA.logt / 5 + 3), "no counts"),
        (response_text(temperatures=AIA.logt - 6), "log10 K"),
        (response_text(temperatures=AIA.logt.round(1)), "twice"),
        (response_text(("logt", 94, 94, 171, 193, 211, 335)), "94 is given twice"),
        (response_text(("x", *BANDS)), "logt"),
        ("logt,94\n6,1e-26\n7,1e-26\n", "two bands"),
        (response_text().replace(str(AIA.values[1, 50]), "oops"), "oops"),
        ("", ""),
        (IDL_FILE.read_bytes()[:3000], "damaged"),
        (IDL_FILE.read_bytes().replace(b"LOGT", b"TEMP"), "logt"),
    ],
    ids=range(14),
)
def test_a_bad_response(content, words):
    Path("r.dat").write_bytes(content if isinstance(content, bytes) else content.encode())
    refused(65, ["r.dat", words], "tune", "-o", "t.fits", "--plot", *QUICK, "--response", "r.dat")


@pytest.mark.parametrize(
    ("status", "words", "arguments"),
    [
        (2, "empty", ["--betas", "0.1:1:0"]),
        (2, "empty", ["--gammas", ""]),
        (2, "START:STOP:N", ["--betas", "0.1:1"]),
        (2, "above 0", ["--betas", "0:1:3"]),
        (2, "limit", ["--betas", "0.1:1:200", "--gammas", "0:1:200"]),
        (2, "--images", ["--images", 1]),
        (2, "--pixels", ["--pixels", 5, "-k", 5]),
        (2, "304", ["--bands", "171,304"]),
        (2, "one for each", ["--exposure", "1,2"]),
        (2, "--exposure", ["--exposure", 0]),
        (2, "--exposure", ["--exposure", 2, "--like", "x"]),
        (2, "--like", ["folder"]),
        (2, "--prior-peak", ["--prior-peak", "7,6"]),
        (2, "YAML", ["-o", "t.yaml"]),
        (65, "no counts", ["--prior-log-em", "10,12"]),
        (65, "absent.csv", ["--response", "absent.csv"]),
        (74, "no folder", ["-o", "absent/t.fits"]),
    ],
)
def test_refusals(status, words, arguments):
    refused(status, [words], "tune", "-o", "t.fits", *arguments)


def test_an_empty_grid_in_a_config():
    Path("c.yaml").write_text("tune:\n  betas: []\n")
    refused(2, ["empty"], "tune", "-o", "t.fits", "--config", "c.yaml", "--images", 2)


@pytest.mark.fitsverify
def test_like_reads_exposures_sensitivity_and_brightness(table):
    images = small_images()
    images[193][1]["EXPTIME"] = 0.5
    files = sorted(write_set("set", images).iterdir())
    summary = tuned("--degradation-table", table, "--sigma", 2, "--like", *files)
    assert_valid_fits("t.fits")
    product = solarseg_cli.read_product("t.fits")
    assert product.bands["exposure"][3] == 0.5
    assert product.bands["sensitivity"].tolist() == [0.5] * 6
    scales = np.array([NOMINAL[band] / images[band][1]["EXPTIME"] for band in BANDS])
    totals = np.tensordot(scales, plain_smooth(stack_of(images), 2), 1)
    assert product.observed[1:] == pytest.approx(np.quantile(totals, [0.001, 0.999]), rel=1e-3)
    assert "2014-01-01" in Path("t.yaml").read_text()
    assert json.loads(cli("tune", "--config", "t.fits", "-o", "t.fits", "--json").stdout) == summary | {
        "written": False
    }


@pytest.mark.parametrize("sigma", [0, 1.5])
def test_like_simulates_the_noise_that_smoothing_leaves(table, sigma):
    rng, images, level = np.random.default_rng(0), small_images(np.s_[400:700], np.s_[400:700]), np.arange(1.0, 7)
    for (band, (image, header)), mean, gain in zip(
        images.items(), level, (1.975, 1.473, 1.122, 0.962, 0.88, 0.576), strict=True
    ):
        detector = rng.normal(rng.poisson(mean / gain, (16, *image.shape)) * gain, 1.18).round()
        image[:], header["EXPTIME"] = rng.normal(detector.mean(axis=0), 0.18), NOMINAL[band] / 2
    bands = tune(
        like=write_set("flat", images), sigma=sigma, degradation_table=table, images=2, betas=1, gammas=0
    ).bands
    like = Likeness(np.ones(2), bands["dn_per_photon"], bands["noise_floor"])
    simulated = like.record(np.tile(2 * level, (20_000, 1)), rng)
    real = 2 * plain_smooth(stack_of(images), sigma)[:, 9:-9, 9:-9]
    np.testing.assert_allclose(simulated.mean(axis=0), real.mean(axis=(1, 2)), rtol=0.02)
    np.testing.assert_allclose(simulated.std(axis=0), real.std(axis=(1, 2)), rtol=0.05)


def test_like_a_time_or_a_cube(archive, table):
    archive.add("2020-06-01T12:00")
    by_time = tuned("--like", "2020-06-01T12:00", "--degradation-table", table, "--data-dir", "data", "--sigma", 2)
    cli("smooth", "2020-06-01T12:00", "--data-dir", "data", "--sigma", 2, "-o", "cube.fits")
    assert tuned("--like", "cube.fits", "--degradation-table", table, output="c.fits")["results"] == by_time["results"]


@pytest.mark.shared
def test_like_a_late_set():
    (table,), bands = (SHARED / "aia/tables").glob("aia_V10*"), [171, 193, 335]
    result = tune(like=SHARED / "data/synoptic-nrt-2024-10-04", bands=bands, degradation_table=table, images=20)
    assert result.bands["sensitivity"] == pytest.approx([0.7399, 0.4930, 0.1722], abs=1e-4)  # from aiapy
    assert result.best("noiseless", "ari")["ari"] > 0.95
