"""The rules of ``make paper``."""

import subprocess
import sys
from pathlib import Path

from helpers import ROOT

import solarseg_cli


def make(*arguments):
    """Returns the names of the files that it wrote."""
    out = Path.cwd() / "out"
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*.*")}
    command = ["make", "-f", "paper/Makefile", f"BIN={Path(sys.executable).parent}", f"OUT={out}", "IMAGES=8"]
    done = subprocess.run([*command, *arguments], cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return {path.name for path in out.rglob("*.*") if path.stat().st_mtime_ns != before.get(path)}


def test_the_sample_form():
    assert {f"figure{number}.png" for number in range(1, 8)} <= make("DATA=sample")
    field, hole = (solarseg_cli.read_product(f"out/sample/{name}-0.3.fits") for name in ("field", "hole"))
    assert (field.k, hole.k, field.labels.shape[1]) == (20, 5, 1536 // 4)
    inside, outside = hole.labels[128, 160], hole.labels[20, 20]  # at (95, 170) and (-240, -90) arcsec
    assert inside > outside == 0
    table = Path("out/sample/table.md").read_text("utf-8")
    assert "8 images" in table
    assert "**not reproduced**" in table
    assert "**not tested**: sample set" in table
    assert make("DATA=sample") == set()
    assert make("DATA=sample", "IMAGES=6") == {
        "simulation.settings",
        "grid.fits",
        "grid.yaml",
        "optima.yaml",
        "optima.fits",
        "figure5.png",
        "table.md",
    }


def test_the_papers_form_fetches_its_set(archive):
    archive.add("2015-02-26T20:56:59", "level1")
    mask = Path.cwd() / "out/paper/mask.fits"
    make(str(mask), "CUTOUT=10:150,10:110", f"SOLARSEG_DATA_DIR={Path.cwd() / 'my data'}")
    product = solarseg_cli.read_product(mask)
    assert (product.k, product.provenance.settings["sigma"]) == (2, "30")
    assert str(product.viewpoint.time).startswith("2015-02-26 20:57")
    assert len(archive.downloads()) == 6
