"""`sizer` for images and multivariate data, in the yardstick Y and on one thread."""

import json
import sys

import yardstick as ys  # isort: skip
import numpy as np
from timing import DISK, OUT, heading, level1_set, once, row, solarseg

from solarseg_cli.scalespace import images as im

FULL_SIZE = """
import json, os, sys, time
from solarseg_cli import sizer
sizer("s3", sys.argv[1]).save(sys.argv[2])
print(json.dumps([time.process_time(), os.path.getsize(sys.argv[2])]))
"""
random = np.random.default_rng(0)


def scene(side):
    """Noise, and a blob in every 64 pixels square."""
    wave = np.exp(-((np.arange(side) % 64 - 32) ** 2) / 32)
    return 3 * np.outer(wave, wave) + random.normal(size=(side, side))


def cloud(count, dimensions):
    return random.normal(size=(count, dimensions)) + 4 * (np.arange(count) % 2)[:, None]


def targets():
    image, plane, space = scene(512), cloud(10_000, 2), cloud(10_000, 3)
    draws, rules = scene(128) + random.normal(size=(200, 128, 128)), ["band-row", "joint", "pointwise"]
    heading("`sizer`", "Peer, Y", "Target, Y", "Measured, Y", "Peer / ours")
    for work, peer, target, call in [
        ("`s3`, 512², h = 4", 8500, 1, lambda: im.s3(image, bandwidths=[4])),
        ("`s3`, 512², h = 40", 8500, 1, lambda: im.s3(image, bandwidths=[40])),
        ("`features`, n = 1e4, 151², one bandwidth", 16, 1, lambda: im.features(plane, bandwidths=[0.2])),
        ("`features`, n = 1e4, 51³, one bandwidth", 230, 10, lambda: im.features(space, bandwidths=[0.2])),
        (
            "`mrbsizer`, 128², 200 draws, 3 levels, 3 rules",
            120,
            10,
            lambda: im.mrbsizer(draws, levels=[1, 100, 1e4], rule=rules),
        ),
    ]:
        own = ys.in_yardsticks(call, 5)
        row(work, peer, target, f"{own:.2g}", f"{peer / own:,.0f}")
    run = once([sys.executable, "-c", FULL_SIZE, str(level1_set() / "aia_lev1_171.fits"), str(OUT / "s3.fits")])
    seconds, size = json.loads(run.stdout)
    measured = f"{seconds / ys.yardstick():.0f} ({run.peak_mb / 1e3:.1f} GB; product {size / 1e6:.0f} MB)"
    row("`s3`, 4096², 17 bandwidths, file to product", "none can", "600 (3 GB)", measured, "")


def others():
    def labelled(count):
        return im.classify(cloud(count, 3), np.arange(count) % 2, cloud(count, 3))

    heading("`sizer`, default options", "Usual size", "Y", "Ten times that", "Y")
    for name, unit, usual, call in [
        ("s3", "pixels", 256**2, lambda n: im.s3(scene(round(n**0.5)))),
        ("s3 --points", "points", 2000, lambda n: im.s3_points(cloud(n, 2))),
        ("difference", "pixels", 256**2, lambda n: im.difference(*(scene(round(n**0.5)) for _ in "ab"))),
        ("bmula", "pixels", 256**2, lambda n: im.bmula(scene(round(n**0.5)))),
        ("ibsizer", "pixels", 128**2, lambda n: im.ibsizer(scene(round(n**0.5)))),
        ("mrbsizer", "pixels", 128**2, lambda n: im.mrbsizer(scene(round(n**0.5)))),
        ("scattered", "points", 1000, lambda n: im.scattered(random.random((n, 2)), random.normal(size=n))),
        ("features", "points in 3-D", 10_000, lambda n: im.features(cloud(n, 3))),
        ("dimension", "points in 6-D", 500, lambda n: im.dimension(cloud(n, 6), seed=int(random.integers(1e9)))),
        ("classify", "points and queries", 500, labelled),
        ("lasso --bayes", "rows of 50", 100, lambda n: im.lasso(cloud(n, 50), random.normal(size=n), bayes=True)),
        ("multinormal", "rows of 20", 500, lambda n: im.multinormal(cloud(n, 20), seed=int(random.integers(1e9)))),
    ]:
        call(usual)  # imports and compiles
        small, large = (ys.in_yardsticks(lambda n=n, call=call: call(n)) for n in (usual, 10 * usual))
        row(f"`{name}`", f"{usual:,} {unit}", f"{small:.1f}", f"{10 * usual:,}", f"{large:.1f}")


def real_frames():
    heading("`sizer`, file to product", "1024²", "4096²")
    for method in ("s3", "bmula", "mrbsizer", "ibsizer"):
        commands = (solarseg("sizer", method, folder, "-o", OUT / "map.fits", "-q") for folder in (DISK, level1_set()))
        row(f"`{method}`", *map(once, commands))


if __name__ == "__main__":
    targets()
    others()
    real_frames()
    print(f"\nY = {ys.yardstick():.3f} s. The peers' figures were measured elsewhere, in the same yardstick.")
