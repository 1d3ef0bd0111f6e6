"""The methods for time series on one day of AIA and on ten, and the alarm on a year's series."""

import math
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from yardstick import in_yardsticks, yardstick  # isort: skip

import numpy as np
from calibration.timeseries import ar, on, power_law, white
from timing import WORK, heading, once, row

from solarseg_cli.products import store
from solarseg_cli.scalespace import regression
from solarseg_cli.scalespace import timeseries as ts

DAY = 7200  # samples at 12 s
YEAR, LABELS = 175_200, 21  # times at 3 min
MONTH = 14_400
CALLS = [
    ("timeseries", ts.timeseries, {}, 5),
    ("timeseries --noise pilot", ts.timeseries, {"noise": "pilot"}, 100),
    ("timeseries --noise differenced", ts.timeseries, {"noise": "differenced"}, 100),
    ("regression", regression, {}, 100),
    *((name.replace("_", "-"), getattr(ts, name), {}, 100) for name in ts.__all__[1:10]),
]


def first_call(method, count: int, options: dict) -> float:
    """In Y: the better of two series. Their lengths differ, so that nothing is remembered from one to the next."""
    series = [power_law(np.random.default_rng(length), length, 1.5) for length in (count, count - 200)]
    return min(in_yardsticks(lambda y=y: on(method, y, **options)) for y in series)


def methods() -> None:
    allowed = 10 * math.log(10 * DAY) / math.log(DAY)
    heading("Method, on power-law noise", "n = 7200", "Target", "n = 72,000", f"Ratio (n log n: {allowed:.1f})")
    for name, method, options, target in CALLS:
        on(method, ar(np.random.default_rng(0), 512), **options)  # imports and compilation
        day, days = (first_call(method, count, options) for count in (DAY, 10 * DAY))
        row(f"`{name}`", f"{day:.1f} Y", f"{target} Y", f"{days:.1f} Y", f"{days / day:.1f}")
    print(f"\nY = {1e3 * yardstick():.0f} ms")


def false_alarms(months: int = 100) -> None:
    heading("Noise under `--false-alarm 30d`", f"Alarms in {months} months at 3 min", "With eclipses and 10 % missing")
    random, x = np.random.default_rng(0), np.arange(5.0 * MONTH)
    noises = {"white": white, "AR(1) 0.9": lambda r, n: ar(r, n, 0.9)}
    noises |= {f"power law {index}": lambda r, n, index=index: power_law(r, n, index) for index in (1, 2)}
    for name, noise in noises.items():
        counts = []
        for kept in (x >= 0, (random.random(len(x)) > 0.1) & (x % 480 > 24)):
            y = np.array([noise(random, len(x))[kept] for _ in range(months // 5)])
            watched = ts.watch(x[kept], y, false_alarm=MONTH, sharing=1)
            counts.append(sum(len(ts.find_rises(watched, curve)) for curve in range(len(y))))
        row(name, *counts)


def write_series(path: Path, count: int) -> None:
    """The table SERIES, with the columns that the alarm reads."""
    curves = np.cumsum(np.random.default_rng(0).normal(size=(count, LABELS)), axis=0).T
    times = np.datetime64("2024-01-01", "ms") + np.arange(curves.shape[1]) * np.timedelta64(3, "m")
    columns = {"time": np.datetime_as_string(times).astype("S23").repeat(LABELS)}
    columns |= {"label": np.tile(np.arange(1, LABELS + 1, dtype=np.int16), len(times)), "total_171": curves.T.ravel()}
    provenance = store.Provenance("track", {}, [], "")
    store.write_product(path, "series", provenance, [store.table_hdu("SERIES", columns)], overwrite=True)


def alarm() -> None:
    heading(f"`sizer causal --alarm`, {LABELS} labels", "The first run", "A run with five new times")
    path, state = WORK / "alarm-series.fits", WORK / "alarm-series.fits.alarm.json"
    command = [sys.executable, "-m", "solarseg_cli", "sizer", "causal", str(path), "--y", "total_171"]
    WORK.mkdir(parents=True, exist_ok=True)
    for words, count in (("a week", YEAR // 52), ("a year", YEAR)):
        timings = []
        state.unlink(missing_ok=True)
        for stop in (count - 5, count):
            with ProcessPoolExecutor(1) as writer:  # a command inherits the peak memory of this process
                writer.submit(write_series, path, stop).result()
            timings.append(once([*command, "--label", "all", "--alarm"]))
        row(f"{words}, {count:,} times", *timings)
    path.unlink()


if __name__ == "__main__":
    for table in (alarm, methods, false_alarms):
        if len(sys.argv) == 1 or table.__name__ in sys.argv:
            table()
