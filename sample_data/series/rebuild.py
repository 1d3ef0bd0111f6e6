"""Write the synthetic time series of this folder, in which every feature is planted."""

from pathlib import Path

import numpy as np
from scipy.signal import lfilter

HERE = Path(__file__).parent
random = np.random.default_rng(7)


def red(count, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], random.standard_normal(count + 200))[200:]


def write(name, first, columns):
    rows = (
        ",".join([str(x), *(f"{value:.2f}" for value in values)])
        for x, *values in zip(*first.values(), *columns.values(), strict=True)
    )
    (HERE / name).write_text("\n".join([",".join([*first, *columns]), *rows]) + "\n")


def times(slots, cadence_s):
    return {"time": np.datetime64("2015-02-26T20:00:00") + slots * np.timedelta64(cadence_s, "s")}


# Ten hours at one minute, with an eclipse and missing slots: a flare at 02:00, and a smooth bump at 02:30.
t = np.arange(600)
kept = (random.random(600) > 0.02) & ((t < 200) | (t > 240))
flare = 30 * np.where(t < 364, np.exp(np.minimum(t - 364, 0) / 2), np.exp(-np.abs(t - 364) / 25))
curves = {
    "flaring": 300 + 2 * red(600, 0.85) + flare,
    "bump": 300 + 2 * red(600, 0.7) + 14 * np.exp(-((t - 390) ** 2) / 800),
}
write("corona.csv", times(t[kept], 60), {name: values[kept] for name, values in curves.items()})

# 1024 samples at 12 s, unbroken.
t = np.arange(1024)
ringing = lfilter([0.3], [1, -1.97 * np.cos(2 * np.pi / 15), 0.985**2], random.standard_normal(1024))
shared = red(1024, 0.97)
curves = {
    "sunspot": ringing + red(1024, 0.6),  # three-minute oscillations
    "train": red(1024, 0.5) + 4 * np.sin(2 * np.pi * t / 12) * (abs(t - 600) < 80),  # 144 s, from 21:44 to 22:16
    "restless": red(1024, 0.5) * (1 + (t >= 600)),  # twice the deviation from 22:00
    "shifted": red(1024, 0.4) + 2.5 * (abs(t - 800) < 64),  # high from 22:27 to 22:53
    "band_171": shared + 0.7 * red(1024, 0.3),
    "band_193": shared + 0.7 * red(1024, 0.3),
}
write("waves.csv", times(t, 12), {name: 50 + values for name, values in curves.items()})

# The example of Pasanen et al. (2013).
x = np.linspace(0, 8 * np.pi, 800)
write("sines.csv", {"x": x.round(4)}, {"y": np.sin(x) + np.sin(3 * x) + np.sin(6 * x) + random.normal(0, 0.3, 800)})
