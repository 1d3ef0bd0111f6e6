"""Each stage of a full-size `segment`, beside the least that its work could take."""

import os
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from astropy.io import fits
from timing import OUT, heading, level1_set, row, side_by_side, solarseg

from solarseg_cli.aia.finding import find_images
from solarseg_cli.aia.sets import FrameSet
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.fitsfiles.pixels import read_pixels
from solarseg_cli.pipeline import segmenting, smoothing
from solarseg_cli.pipeline.plan import Job, make_plan
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.segmentation.model import Model
from solarseg_cli.threads import in_parallel, thread_count

STAGES = {
    "read, decode and align": [(FrameSet, "read")],
    "smooth (its first half)": [(smoothing, "SmoothedBands")],
    "draw and fit, with the preview alongside": [(segmenting, "draw_points"), (segmenting, "fit_model")],
    "finish smoothing, transform and assign": [(Model, "assign")],
    "sum": [(segmenting, "sum_by_label")],
    "checksums and writing": [(Job, "provenance"), (Segmentation, "save")],
}
spent = defaultdict(float)


def watch(stage, owner, name):
    inner = getattr(owner, name)

    def timed(*arguments, **options):
        start = time.perf_counter()
        result = inner(*arguments, **options)
        spent[stage] += time.perf_counter() - start
        return result

    setattr(owner, name, timed)


def median_seconds(work):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    files, rounds = sorted(level1_set().glob("*.fits")), []
    imports = [sys.executable, "-c", "import numpy, astropy.io.fits, numba, cv2"]
    whole, start = side_by_side(solarseg("segment", *files, "-o", OUT / "x.fits", "-q"), imports, rounds=5)
    for stage, places in STAGES.items():
        for place in places:
            watch(stage, *place)
    for _ in range(6):
        spent.clear()
        plan = make_plan("segment", {})
        segmenting.segment_set(plan.job(find_images(files).only_set(plan.bands))).save(OUT / "x.fits", overwrite=True)
        rounds.append(dict(spent))
    seconds = {stage: statistics.median(one[stage] for one in rounds[1:]) for stage in STAGES}

    stack = np.ones((6, 4096, 4096), np.float32)
    one_pass = f"{median_seconds(lambda: in_parallel(np.max, stack)):.2f} s: one pass over the pixels"
    ours = median_seconds(lambda: in_parallel(lambda path: read_pixels(scan(path)[-1]), files))
    with ThreadPoolExecutor(thread_count()) as pool:
        theirs = median_seconds(lambda: list(pool.map(fits.getdata, files)))
    floors = [f"{ours:.2f} s: decoding alone (astropy: {theirs:.2f} s)", one_pass, "-", one_pass, one_pass, "-"]

    heading("Stage of a 6 x 4096² `segment`", "Time", "Floor")
    rest = whole.seconds - sum(seconds.values())
    row("start-up, and all else", f"{rest:.2f} s", f"{start.seconds:.2f} s: importing numpy, astropy, numba and OpenCV")
    for (stage, taken), floor in zip(seconds.items(), floors, strict=True):
        row(stage, f"{taken:.2f} s", floor)
    row("the whole process", whole, "")

    def write_cube():
        with (OUT / "raw").open("wb") as file:
            file.writelines([stack.data, stack.data])
            os.fsync(file.fileno())
        (OUT / "raw").unlink()

    print(f"\nWriting as many bytes as a full-size cube to the disk, alone: {median_seconds(write_cube):.2f} s")


if __name__ == "__main__":
    main()
