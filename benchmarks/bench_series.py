"""Series, an idle cron run, and resuming."""

import os
import shlex
import shutil
import sys
import time
from datetime import datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

from astropy.io import fits
from timing import DISK, OUT, ROOT, WORK, baseline, heading, level1_set, once, row, side_by_side, solarseg

from solarseg_cli.times import now

sys.path.insert(0, str(ROOT / "tests"))
from helpers import small_images, write_set
from mock_archive import MockArchive

START = datetime(2014, 1, 1)


def copies(source: Path, name: str, count: int) -> list[Path]:
    """One set at many times, with its compressed pixels as they are."""
    folders = [WORK / name / f"{step:02d}" for step in range(count)]
    for step, folder in enumerate(folders):
        folder.mkdir(parents=True, exist_ok=True)
        for path in source.glob("*.fits"):
            with fits.open(path, disable_image_compression=True) as hdus:
                hdus[-1].header["T_OBS"] = f"{(START + timedelta(hours=step)).isoformat()}Z"
                hdus.writeto(folder / path.name, "ignore", overwrite=True, checksum=True)
    return folders


def series() -> None:
    heading("Series", "solarseg", "`tuned_stack.py` on each set", "Times faster", "Target")
    folders = copies(DISK, "synoptic", 20)
    loop = ["sh", "-ec", ";".join(shlex.join(baseline("tuned_stack.py", folder)) for folder in folders)]
    ours, peer = side_by_side(solarseg("segment", *folders, "-o", OUT / "series"), loop, rounds=1)
    row("20 synoptic sets, with the fit", ours, peer, f"{peer.seconds / ours.seconds:.1f}", 3)

    folders, model = copies(level1_set(), "level1-series", 8), WORK / "model.fits"
    once(solarseg("segment", folders[0], "-o", model, "--overwrite"))
    runs = [solarseg("segment", *folders[:count], "--model", model, "-o", OUT / "series") for count in (2, 8)]
    few, many, peer = side_by_side(*runs, baseline("tuned_stack.py", folders[0]), rounds=3)
    each = (many.seconds - few.seconds) / 6
    row("each further 4096² set", f"{each:.2f} s, {many.peak_mb:.0f} MB", peer, f"{peer.seconds / each:.1f}", 3)


def nothing_to_do() -> None:
    heading("Nothing new", "Time", "Target")
    archive, folder = MockArchive(), WORK / "idle"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    os.environ.update(archive.environment, SOLARSEG_DATA_DIR=str(folder / "data"), no_proxy="127.0.0.1")
    for step in range(61):
        archive.add(now().replace(minute=0, second=0, microsecond=0) - timedelta(minutes=3 * step), "nrt")
    once(solarseg("segment", "latest", "-o", folder / "reference.fits"))
    cron = solarseg("segment", "latest", "--model", folder / "reference.fits", "-o", folder / "products", "-q")
    idle, click = side_by_side(cron, [sys.executable, "-c", "import click"], rounds=21)
    started = time.perf_counter()
    urlopen(archive.url + archive.requests[-1]).close()
    ratio = (idle.seconds - (time.perf_counter() - started)) / click.seconds
    row("a cron run, less its one request", f"{idle.seconds:.2f} s, {ratio:.1f} times `import click`", "under 5")

    finished, times = next((folder / "products").glob("*.fits")), [START + timedelta(hours=n) for n in range(10_000)]
    for moment in times:
        os.link(finished, finished.with_name(f"seg_{moment:%Y%m%d_%H%M%S}.fits"))
    resumed = once(solarseg("segment", times[0], times[-1], "--every", "1h", "-o", folder / "products"))
    assert "0 written, 10000 up to date" in resumed.stdout
    row("resuming a range of 10,000 finished products", f"{resumed.seconds:.2f} s", "no image decoded")
    archive.stop()


def local_files() -> None:
    heading("Small local sets, with `--model`", "The first run", "Resuming")
    small, model = write_set(WORK / "small", small_images()), WORK / "small.fits"
    once(solarseg("segment", small, "-o", model, "--overwrite"))
    folders = copies(small, "small-series", 200)
    for count in (10, 200):
        shutil.rmtree(WORK / "resumed", ignore_errors=True)
        command = solarseg("segment", *folders[:count], "--model", model, "-o", WORK / "resumed")
        row(count, once(command), once(command))


if __name__ == "__main__":
    series()
    nothing_to_do()
    local_files()
