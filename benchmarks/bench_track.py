"""`track` on 20 and 200 full disks, beside sunpy and scipy, and one more product on a series of a year."""

import shutil
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
from timing import BASELINES, DISK, OUT, WORK, heading, once, row, solarseg

CADENCE = timedelta(minutes=15)
TIMES_IN_A_YEAR = 35_040
PEER_PRODUCTS = 5
FOLDER = WORK / "track"


def write_products(count: int) -> None:
    """The real disk's 20 segments, turned on by a quarter of an hour at a time."""
    import solarseg_cli
    from solarseg_cli.evolution.rotation import rotate_image

    first = solarseg_cli.segment(DISK)
    from_earth = replace(first.viewpoint, carrington_deg=None, stonyhurst_deg=0)
    for step in range(count):
        view = replace(from_earth, time=from_earth.time + step * CADENCE)
        labels = rotate_image(first.labels, first.grid, first.viewpoint, first.grid, view, fill=0, nearest=True)
        provenance = replace(first.provenance, recipe=f"step {step}")
        replace(first, labels=labels, viewpoint=view, provenance=provenance).save(FOLDER / f"seg_{step:03}.fits")


def write_year() -> None:
    """The rows of 20 times, repeated back through a year, with a table of no lost sensitivity."""
    from solarseg_cli.pipeline.track.api import track

    series = track(sorted(FOLDER.glob("seg_*"))[180:200])
    copies, span = TIMES_IN_A_YEAR // 20, np.timedelta64(20 * CADENCE)

    def repeated(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        shifts = np.arange(1 - copies, 1).repeat(len(columns["time"])) * span
        tiled = {name: np.concatenate([column] * copies) for name, column in columns.items()}
        return tiled | {"time": (tiled["time"] + shifts).astype(series.times.dtype)}

    tables = {name: repeated(getattr(series, name)) for name in ("series", "regions", "products")}
    provenance = replace(series.provenance, inputs=series.provenance.inputs * copies)
    year = replace(series, **tables, footprints=series.footprints * copies, provenance=provenance)
    lines = [f"2010-03-24 2030-05-01 10 {band}_THIN 1 0 0 0" for band in series.bands]
    names = "T_START T_STOP VER_NUM WAVE_STR EFF_AREA EFFA_P1 EFFA_P2 EFFA_P3"
    (FOLDER / "table.txt").write_text("\n".join([names, *lines]))
    track([], extend=year, degradation_table=FOLDER / "table.txt").save(FOLDER / "year.fits")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    once([sys.executable, __file__, "prepare"])  # apart, since a child's peak memory starts at its parent's
    products = sorted(FOLDER.glob("seg_*"))

    def tracked(count: int, *options: str) -> list[str]:
        return solarseg("track", *products[:count], "-o", OUT / "series.fits", "-q", *options)

    heading("`track`, 1024 x 1024, k = 20", "1 product", "20", "200", "each one more")
    one, few, many = (once(tracked(count)) for count in (1, 20, 200))
    row("default labels", one, few, many, f"{1000 * (many.seconds - few.seconds) / 180:.0f} ms")
    row("`--label all`", *(once(tracked(count, "--label", "all")) for count in (1, 20)), "", "")

    peer = [sys.executable, str(BASELINES / "track_notebook.py"), *map(str, products[:PEER_PRODUCTS])]
    ours, theirs = once(tracked(PEER_PRODUCTS)), once(peer)
    heading("Tracking", "solarseg", "sunpy and scipy.ndimage", "ratio")
    row(f"{PEER_PRODUCTS} products", ours, theirs, f"{theirs.seconds / ours.seconds:.1f}")

    year = FOLDER / "year.fits"
    more = once(solarseg("track", products[200], "-o", year, "-q", "--degradation-table", FOLDER / "table.txt"))
    heading("A year at 15 minutes", "size", "adding one product")
    row("default labels", f"{year.stat().st_size / 1e6:.0f} MB", more)
    shutil.rmtree(FOLDER)


if __name__ == "__main__":
    if sys.argv[1:] == ["prepare"]:
        write_products(201)
        write_year()
    else:
        main()
