"""Time the methods of `sizer` for curves, through the API and on one thread, in the yardstick Y."""

import tracemalloc
from functools import partial

from yardstick import cpu_seconds, in_yardsticks, yardstick  # isort: skip

import numpy as np
from timing import OUT, ROOT, heading, row, side_by_side, solarseg

from solarseg_cli import scalespace as ss
from solarseg_cli.scalespace import resampling

random = np.random.default_rng(0)


def pairs(n):
    x = random.uniform(0, 1, n)
    return x, np.sin(9 * x) + random.normal(size=n)


def lifetimes(n):
    lives, cut = random.exponential(1, n), random.exponential(2, n)
    return np.minimum(lives, cut), lives <= cut


def against_peers():
    """The peers (Marron's software under Octave, and R packages) do not run here: theirs are fixed figures."""
    heading("Work, 41 bandwidths by 401 points", "solarseg", "Fastest peer", "Times faster", "Target")
    works = [
        ("`regression`, n = 1e3", ss.regression, pairs(1000), "Marron", 2.6, 0.3),
        ("`regression`, n = 1e4", ss.regression, pairs(10_000), "Marron", 12, 0.5),
        ("`density`, n = 1e5", ss.density, [random.normal(size=100_000)], "`feature`", 0.7, 0.2),
        (
            "`survival --target hazard`, n = 1e4",
            partial(ss.survival, target="hazard"),
            lifetimes(10_000),
            "Marron",
            5.8,
            0.5,
        ),
    ]
    for name, method, data, peer, theirs, target in works:
        low, high = data[0].min(), data[0].max()
        frame = {"grid": (low, high, 401), "bandwidths": (high - low) * np.geomspace(1 / 200, 1, 41)}
        ours = in_yardsticks(partial(method, *data, **frame), 9)
        row(name, f"{ours:.2f} Y", f"{peer} {theirs} Y", f"{theirs / ours:.0f}", f"{target} Y")
    frame = {"grid": (0, 2 * np.pi, 401), "bandwidths": np.geomspace(0.03, 1.5, 41), "resamples": 500}
    for rule in ("bootstrap-global", "bootstrap-pointwise"):
        ours = in_yardsticks(partial(ss.circular, random.vonmises(0, 1, 500), threshold=rule, **frame), 2) / 41
        name = f"`circular`, n = 500, 500 resamples, `{rule}`, per bandwidth"
        row(name, f"{ours:.2f} Y", "`NPCirc` 76 Y", f"{76 / ours:.0f}", "1 Y")


def calls(n):
    (x, y), z = pairs(n), random.normal(size=n)
    plain = ("regression", "spline", "jump", "mutagram", "robust", "quantile", "variance", "bsizer", "posterior")
    maps = ss.regression(x, y), ss.regression(x, z)
    return {name: partial(getattr(ss, name), x, y) for name in (*plain, "regressogram", "knots", "causal")} | {
        "density": partial(ss.density, y),
        "survival": partial(ss.survival, *lifetimes(n)),
        "likelihood": partial(ss.likelihood, x, random.poisson(3, n)),
        "varying": partial(ss.varying, x, y, z),
        "additive": partial(ss.additive, np.column_stack([x, z]), y),
        "compare": partial(ss.compare, [(x, y), pairs(n)]),
        "circular": partial(ss.circular, 6 * x),
        "intervals": partial(ss.intervals, y),
        "distance": partial(ss.distance, *maps),
    }


def first_and_again(call):
    resampling.forget()
    return f"{in_yardsticks(call):.1f} ({in_yardsticks(call):.1f})"


def every_method():
    heading("Method, default options: Y (and with its null distribution known)", "n = 400", "n = 4000; target 100")
    warm, small, large = calls(60), calls(400), calls(4000)
    for name in sorted(warm):
        warm[name]()  # imports and compiles
        row(f"`{name}`", first_and_again(small[name]), first_and_again(large[name]))


def many_points():
    heading("Many points", "n = 1e6", "n = 1e7", "Memory beyond the input, n = 1e7")
    x, y = pairs(10_000_000)
    for name, call in (("regression", lambda n: ss.regression(x[:n], y[:n])), ("density", lambda n: ss.density(y[:n]))):
        seconds = [f"{cpu_seconds(partial(call, n)):.2f} s" for n in (10**6, 10**7)]
        tracemalloc.start()
        call(10**7)
        row(f"`{name}`", *seconds, f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()


def command():
    heading("Command, 400 rows of CSV", "Time and memory")
    plain = solarseg("sizer", "regression", ROOT / "sample_data/curves/flare.csv", "-o", OUT / "x.fits")
    timings = side_by_side(plain, [*plain, "--plot"], rounds=3)
    for name, timing in zip(("`sizer regression`", "with `--plot`"), timings, strict=True):
        row(name, timing)


if __name__ == "__main__":
    print(f"\nY = {yardstick():.3f} s")
    command()  # first: a child starts with its parent's peak memory
    against_peers()
    every_method()
    many_points()
