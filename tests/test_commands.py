import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import FLARE, ROOT, cli, labels_of, process, refused, small_images, write_set
from matplotlib.backends.backend_agg import FigureCanvasAgg

import solarseg_cli
from solarseg_cli.commands.main import solarseg
from solarseg_cli.figures.segments import label_colours
from solarseg_cli.pipeline.settings import Settings


def settings_of(*arguments, **options):
    return json.loads(cli("segment", *arguments, "-o", "x.fits", "--overwrite", "--json", **options).stdout)["settings"]


def test_the_same_run_is_skipped_and_another_refused(small):
    assert "up to date" not in cli("segment", small, "-o", "x.fits", "--plot").stdout
    inodes = [os.stat(name).st_ino for name in ("x.fits", "x.png")]
    os.utime("x.fits", (0, 0))
    shutil.copytree(small, "moved")
    assert "up to date" in cli("segment", "moved", "-o", "x.fits", "--plot", "--sigma", "3.0 arcsec").stdout
    assert [os.stat(name).st_ino for name in ("x.fits", "x.png")] == inodes
    assert os.stat("x.fits").st_mtime > 1e9
    refused(74, ["x.fits", "--overwrite"], "segment", small, "-o", "x.fits", "-k", 3)
    images = small_images()
    images[94][0][0, 0] += 1
    refused(74, ["x.fits", "--overwrite"], "segment", write_set(small, images), "-o", "x.fits")
    assert cli("segment", small, "-o", "x.fits", "-k", 3, "--overwrite", "-q").output == ""
    assert labels_of("x.fits").max() == 3


def test_a_damaged_product_is_not_up_to_date_and_a_strangers_figure_is_kept(small):
    cli("segment", small, "-o", "x.fits")
    whole = Path("x.fits").read_bytes()
    Path("x.fits").write_bytes(whole[:-2880])
    refused(74, ["x.fits"], "segment", small, "-o", "x.fits")
    assert json.loads(cli("segment", small, "-o", "x.fits", "--json", "--overwrite").stdout)["written"]
    assert Path("x.fits").stat().st_size == len(whole)
    Path("y.png").write_text("mine")
    refused(74, ["y.png"], "segment", small, "-o", "y.fits", "--plot")


def test_flags_beat_the_environment_which_beats_the_file(small):
    Path("c.yaml").write_text("segment:\n  k: 3\n  beta: 4e-1\n  gamma: 1\n  seed: 7\nsmooth:\n  sigma: 9\n")
    env = {"SOLARSEG_K": "4", "SOLARSEG_BETA": "0.9", "SOLARSEG_SEGMENT_BETA": "0.5", "SOLARSEG_MASK": "disk;r<0.3"}
    got = settings_of(small, "--config", "c.yaml", "-k", 5, env=env)
    assert [got[key] for key in ("k", "beta", "gamma", "seed", "sigma")] == [5, 0.5, 1, 7, "3arcsec"]
    assert got["mask"] == ["r<1", "r<0.3"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_as_people_save_it(small, encoding):
    text = "# réglages\r\nSegment:\r\n  K: 3\r\n  Bands: [171, 193]\r\n  cutout: 10:50,0:40\r\n  mask: disk\r\n  ignore_quality: 21\r\n  plot: yes\r\n"  # noqa: E501
    Path("c.yaml").write_bytes(text.encode(encoding))
    got = settings_of(small, "--config", "c.yaml")
    assert [got[key] for key in ("k", "bands", "cutout", "ignore-quality")] == [3, [171, 193], "10:50,0:40", [21]]
    assert Path("x.png").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("segment:\n  betta: 1\n", "did you mean 'beta'"),
        ("smooth:\n  sigmaa: 1\n", "did you mean 'sigma'"),
        ("segmnt:\n  k: 1\n", "did you mean 'segment'"),
        ("k: 3\n", "under a section"),
        ("segment:\n  k: 3\n  k: 4\n", "twice"),
        ("segment:\n\tk: 3\n", "not valid YAML"),
        ("segment:\n  k: {a: 1}\n", "one value"),
        ("segment:\n  beta: 0\n", "above 0"),
        ("[" * 5000, "nested too deeply"),
        ("just words", "needs a section"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_configs(small, text, cause):
    Path("c.yaml").write_text(text)
    refused(2, ["c.yaml", cause], "segment", small, "-o", "x.fits", "--config", "c.yaml")


def test_a_product_replays_its_settings(small):
    cli("segment", small, "-o", "mask.fits", "-k", 3)
    options = ["-k", 4, "--seed", 9, "--mask", "mask.fits:1,2", "--mask", "disk", "--cutout", "0:200,-200:0arcsec"]
    cli("segment", small, "-o", "a.fits", *options)
    assert "up to date" in cli("segment", small, "-o", "a.fits", "--config", "a.fits").stdout
    cli("segment", small, "-o", "b.fits", "--config", "a.fits")
    np.testing.assert_array_equal(labels_of("b.fits"), labels_of("a.fits"))


def test_the_default_config_holds_the_defaults(small):
    expected = json.loads(json.dumps(Settings().as_options()))
    assert settings_of(small, "--config", ROOT / "configs/default.yaml") == expected


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_shipped_configs_are_read(config):
    assert "Usage" in cli("segment", "--config", config, "--help").stdout


@pytest.mark.parametrize("command", [[], *([name] for name in solarseg.list_commands(None))], ids=str)
def test_help_ends_with_an_example_that_runs(command, as_in_the_manual):
    lines = cli(*command, "--help").stdout.split("Example:\n")[1].splitlines()
    assert any(line.split()[: len(command) + 1] == ["solarseg", *command] for line in lines)
    for line in lines:
        cli(*shlex.split(line)[1:])


def test_help_imports_nothing_heavy():
    imports = process("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imports
    assert not any(name in imports for name in ("numpy", "yaml", "astropy"))


@pytest.mark.parametrize(
    ("typed", "offered"), [("seg", "segment"), ("segment --met", "--metric"), ("smooth --mask of", "off-limb")]
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"solarseg {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert process(env=os.environ | words | {"_SOLARSEG_COMPLETE": "bash_complete"}).stdout == f"plain,{offered}\n"


def test_the_figure_paints_each_label_at_its_solar_position(disk_product):
    product = solarseg_cli.read_product(disk_product)
    canvas = FigureCanvasAgg(figure := solarseg_cli.plot(product))
    canvas.draw()
    picture = np.asarray(canvas.buffer_rgba())[::-1]
    for x, y in [(150, 250), (580, -320), (-1080, 0), (300, -1100)]:
        label = product.labels[round(511.5 + y / 2.4), round(511.5 + x / 2.4)]
        column, row = figure.axes[1].transData.transform((x, y)).astype(int)
        np.testing.assert_allclose(picture[row, column] / 255, label_colours(20)[label - 1], atol=0.01)
    assert figure.axes[1].patches[0].radius == pytest.approx(975.96, abs=0.01)


def test_every_product_plots_without_its_inputs(small):
    cli("segment", *FLARE.glob("*T01-54*"), "-o", "a.fits")
    cli("smooth", small, "-o", "cube.fits")
    cli("compare", "a.fits", "a.fits", "-o", "same.fits")
    solarseg_cli.segment(np.arange(1.0, 13).reshape(2, 1, 6), bands=[94, 171], k=1).save("tiny.fits")
    shutil.rmtree(small)
    cli("plot", "a.fits", "cube.fits", "same.fits", "tiny.fits")
    assert all(Path(f"{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("a", "cube", "same", "tiny"))
    for name in ("a.pdf", "a.svg"):
        assert "up to date" not in cli("plot", "a.fits", "-o", name).stdout
        assert "up to date" in cli("plot", "a.fits", "-o", name).stdout


def test_kernels_are_cached_where_the_install_folder_is_read_only(tmp_path):
    package = shutil.copytree(ROOT / "solarseg_cli", "site/solarseg_cli", ignore=shutil.ignore_patterns("__pycache__"))
    Path(package, "segmentation/__pycache__").touch()  # a file in its place stops root as well
    script = "from solarseg_cli.segmentation import sums; import numpy as np\n"
    script += "sums.sum_by_label(np.ones((1, 2, 2), 'f4'), np.ones((2, 2), 'i2'), 1)\n"
    script += "print(len(sums._add_rows.stats.cache_hits))"
    env = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    env |= {"PYTHONPATH": "site", "XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    assert [subprocess.check_output([sys.executable, "-c", script], env=env) for _ in range(2)] == [b"0\n", b"1\n"]
