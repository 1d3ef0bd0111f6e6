"""The nulls and planted features of the methods for time series. The noise is made here, by other means than theirs.

A series has 400 samples unless its row says otherwise.
"""

from functools import cache, partial

import numpy as np
from scipy.linalg import cholesky, toeplitz
from scipy.signal import lfilter

from calibration import Case, has
from solarseg_cli.scalespace import regression
from solarseg_cli.scalespace import timeseries as ts

RED_LIMIT = 0.10  # where the noise is estimated from the data


def white(random, n=400):
    return random.standard_normal(n)


def ar(random, n=400, phi=0.7):
    """Of unit variance."""
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], random.standard_normal(n + 200))[200:]


def power_law(random, n=400, index=2.0):
    """Cut from a series four times as long, so that its ends do not meet."""
    waves = np.fft.rfft(random.standard_normal(4 * n))
    waves[1:] *= np.arange(1, len(waves)) ** (-index / 2)
    y = np.fft.irfft(waves)[:n]
    return y / y.std()


@cache
def _fgn_factor(n, hurst):
    lag = np.arange(n)
    return cholesky(toeplitz((abs(lag + 1) ** (2 * hurst) - 2 * lag ** (2 * hurst) + abs(lag - 1) ** (2 * hurst)) / 2))


def fgn(random, n=400, hurst=0.8):
    return random.standard_normal(n) @ _fgn_factor(n, hurst)


def gappy(y, random):
    """With an eclipse, a tenth of the other slots missing, and jitter."""
    t = np.arange(len(y))
    kept = (random.random(len(y)) > 0.1) & (np.abs(t - 0.3 * len(y)) > 0.04 * len(y))
    return (t + random.uniform(-0.1, 0.1, len(y)))[kept], y[kept]


def on(method, y, **options):
    return method(np.arange(len(y), dtype=float), y, **options)


def rises(found):
    return (found.classes == 1).any()


def flags_near(found, place, within, code=1, index=()):
    return (found.classes[index][..., np.abs(found.location - place) <= within] == code).any()


def after(n, value=1.0):
    """Zero, and then the value from half way."""
    return value * (np.arange(n) >= n // 2)


def train(n, period, first, length, amplitude=2.0):
    t = np.arange(n)
    return amplitude * np.sin(2 * np.pi * t / period) * ((t >= first) & (t < first + length))


def switching(random, n=2048):
    """y(t) = phi y(t - 2) + e(t), with phi going from 0.6 to -0.6."""
    return np.concatenate([lfilter([1], [1, 0, -phi], white(random, n // 2 + 50))[50:] for phi in (0.6, -0.6)])


def resonant(random, n=2048):
    return lfilter([1], [1, -1.9 * np.cos(2 * np.pi / 15), 0.95**2], white(random, n + 200))[200:]


def burst(random):
    return train(2048, 6, 768, 512) + white(random, 2048)


def rises_and_falls_at_level_2(found):
    return flags_near(found, 768, 128, 1, 1) and flags_near(found, 1280, 128, -1, 1)


def three_sines(random):
    x = np.linspace(0, 8 * np.pi, 800)
    return x, np.sin(np.outer([6, 3, 1], x)), 0.3 * white(random, 800)


def splits_the_sines(random):
    x, sines, noise = three_sines(random)
    parts = ts.scale_derivative(x, sines.sum(axis=0) + noise).tables["components"]
    found = [parts.get(f"component_{number}", noise) for number in (2, 3, 4)]
    return all(np.corrcoef(part, sine)[0, 1] > 0.9 for part, sine in zip(found, sines, strict=True))


def null(name, method, words, data, limit=None, quick=4, **options):
    return Case(name, words, lambda r: on(method, data(r), **options).flagged.any(), False, limit, quick)


def planted(name, method, words, data, found, limit=None, quick=5, **options):
    return Case(name, words, lambda r: found(on(method, data(r), **options)), True, limit, quick)


def red_nulls(name, method, coefficients, indices, sizes):
    noises = [(f"AR(1) {phi:g}", partial(ar, phi=phi)) for phi in coefficients]
    noises += [(f"power law {index:g}", partial(power_law, index=index)) for index in indices]
    return [
        null(name, method, f"{words}, n = {n}", partial(noise, n=n), RED_LIMIT)
        for n in sizes
        for words, noise in noises
    ]


def null_with_gaps(words, noise):
    def trial(random):
        return ts.timeseries(*gappy(noise(random), random)).flagged.any()

    return Case("timeseries", f"{words} with gaps and jitter", trial, False, RED_LIMIT, 4)


def uneven_regression(random):
    kept = np.sort(random.choice(20_000, 400, replace=False))
    return regression(kept, lfilter([1], [1, -0.994], white(random, 21_000))[1000:][kept]).flagged.any()


def crowded_regression(random):
    return regression(np.sort(random.gamma(3, size=400)), ar(random, phi=0.9)).flagged.any()


def alarm_in_a_tenth(noise, random):
    """Whether there is an alarm in 1000 samples, if one is allowed in 10,000. That should be so 9.5 % of the time."""
    watched = on(ts.watch, noise(random, 3100), false_alarm=10_000, first=2048)
    return any(rise.seen >= 2100 for rise in ts.find_rises(watched))


def prompt_alarm(random):
    y = np.cumsum(white(random, 600)) + 12 * (np.arange(600) >= 550)
    return [550 <= rise.seen <= 553 for rise in ts.find_rises(on(ts.watch, y, first=512))] == [True]


def shared_sine(random, n=400):
    return 2 * np.sin(2 * np.pi * np.arange(n) / 270)[:, None] + random.standard_normal((n, 2))


def pair(noise):
    return lambda random: np.transpose([noise(random), noise(random)])


T = np.arange(400.0)
BUMP = np.exp(-((T - 200) ** 2) / 200)
FLARE = 8 * np.where(T < 200, np.exp(np.minimum(T - 200, 0) / 3), np.exp(-np.abs(T - 200) / 20))
AR_1024, POWER_1024, WHITE_1024 = (partial(noise, n=1024) for noise in (ar, power_law, white))
FGN_1024 = partial(fgn, n=1024)
BURST = "sine of period 6 and 2σ for 512 samples, n = 2048"
STATED = {"hurst": 0.8, "sd": 1.0}

CASES = [
    *red_nulls("timeseries", ts.timeseries, np.arange(10) / 10, (1, 1.5, 2), (400, 4000)),
    null_with_gaps("AR(1) 0.7", ar),
    null_with_gaps("power law 2", power_law),
    planted(
        "timeseries",
        ts.timeseries,
        "bump of 2σ in white noise",
        lambda r: 2 * BUMP + white(r),
        lambda m: flags_near(m, 200, 40) or flags_near(m, 200, 40, -1),
        0.95,
    ),
    planted(
        "timeseries", ts.timeseries, "slow sine of 1σ in white noise", lambda r: np.sin(T / 25) + white(r), rises, 0.95
    ),
    planted("timeseries", ts.timeseries, "trend of 8σ in AR(1) 0.7", lambda r: 0.02 * T + ar(r), rises, 0.88),
    planted(
        "timeseries",
        ts.timeseries,
        "flare of 8σ in AR(1) 0.85",
        lambda r: FLARE + ar(r, phi=0.85),
        lambda m: flags_near(m, 195, 15),
    ),
    null("timeseries --reference", ts.timeseries, "AR(1) 0.7", ar, RED_LIMIT, reference=(0, 160)),
    null(
        "timeseries --reference",
        ts.timeseries,
        "power law 1.5",
        partial(power_law, index=1.5),
        RED_LIMIT,
        reference=(0, 160),
    ),
    planted(
        "timeseries --reference",
        ts.timeseries,
        "bump of 10σ in AR(1) 0.7",
        lambda r: 10 * BUMP + ar(r),
        lambda m: has(m, "peak", 200, 10),
        reference=(0, 160),
    ),
    null("timeseries --noise differenced", ts.timeseries, "AR(1) 0.7", ar, RED_LIMIT, noise="differenced"),
    planted(
        "timeseries --noise differenced",
        ts.timeseries,
        "trend of 8σ in AR(1) 0.7",
        lambda r: 0.02 * T + ar(r),
        rises,
        noise="differenced",
    ),
    Case(
        "timeseries --noise pilot",
        "AR(1) 0.7, the widest pilot",
        lambda r: on(ts.timeseries, ar(r), noise="pilot").flagged[-1].any(),
        False,
        RED_LIMIT,
        4,
    ),
    planted(
        "timeseries --noise pilot",
        ts.timeseries,
        "trend of 8σ in AR(1) 0.7, every pilot",
        lambda r: 0.02 * T + ar(r),
        lambda m: (m.classes == 1).any(axis=(1, 2)).all(),
        noise="pilot",
    ),
    *red_nulls("regression", regression, (0.1, 0.2, 0.5, 0.9), (1, 2), (400,)),
    Case("regression", "red noise at random times", uneven_regression, False, RED_LIMIT, 4),
    Case("regression", "AR(1) 0.9 at times of very uneven density", crowded_regression, False, RED_LIMIT, 4),
    null("dependent --hurst 0.8 --sd 1", ts.dependent, "fGn 0.8", fgn, **STATED),
    planted(
        "dependent --hurst 0.8 --sd 1",
        ts.dependent,
        "step of 5σ in fGn 0.8",
        lambda r: after(400, 5) + fgn(r),
        lambda m: flags_near(m, 200, 10),
        **STATED,
    ),
    null("dependent", ts.dependent, "AR(1) 0.7", ar),
    null("dependent --noise powerlaw", ts.dependent, "power law 1.5", partial(power_law, index=1.5), noise="powerlaw"),
    null("sinos", ts.sinos, "AR(1) 0.7", ar),
    null("sinos", ts.sinos, "power law 2", power_law),
    planted(
        "sinos", ts.sinos, "step of 4σ in AR(1) 0.7", lambda r: after(400, 4) + ar(r), lambda m: flags_near(m, 200, 30)
    ),
    null("sinos --statistic variance", ts.sinos, "AR(1) 0.7", ar, statistic="variance"),
    planted(
        "sinos --statistic variance",
        ts.sinos,
        "doubled σ, n = 1024",
        lambda r: (1 + after(1024)) * white(r, 1024),
        lambda m: flags_near(m, 512, 64),
        statistic="variance",
    ),
    null("sinos --statistic acf1", ts.sinos, "AR(1) 0.7", ar, statistic="acf1"),
    planted(
        "sinos --statistic acf1",
        ts.sinos,
        "AR(1) from 0 to 0.7, n = 1024",
        lambda r: np.append(white(r, 512), ar(r, 512)),
        lambda m: flags_near(m, 512, 64),
        statistic="acf1",
    ),
    null("mrad", ts.mrad, "fGn 0.8, n = 1024", FGN_1024),
    planted(
        "mrad --reference",
        ts.mrad,
        "shift of 2.5σ for 256 samples in fGn 0.8, n = 2048",
        lambda r: fgn(r, 2048) + 2.5 * (abs(np.arange(2048) - 1663.5) < 128),
        lambda m: flags_near(m, 1664, 64),
        reference=(0, 1500),
    ),
    null("wavelet", ts.wavelet, "fGn 0.8, n = 1024", FGN_1024),
    null("wavelet", ts.wavelet, "power law 2", power_law),
    planted("wavelet", ts.wavelet, BURST, burst, rises_and_falls_at_level_2),
    null("wavelet --inner sinos", ts.wavelet, "fGn 0.8, n = 1024", FGN_1024, inner="sinos"),
    planted("wavelet --inner sinos", ts.wavelet, BURST, burst, rises_and_falls_at_level_2, inner="sinos"),
    null("spectrum", ts.spectrum, "white noise, n = 1024", WHITE_1024),
    Case("spectrum", "AR(1) 0.7, n = 1024: any rise", lambda r: rises(on(ts.spectrum, AR_1024(r))), quick=4),
    Case("spectrum", "power law 2: any rise", lambda r: rises(on(ts.spectrum, power_law(r))), quick=4),
    planted(
        "spectrum", ts.spectrum, "resonance of period 15, n = 2048", resonant, lambda m: has(m, "peak", 1 / 15, 0.01)
    ),
    null("spectral-change", ts.spectral_change, "AR(1) 0.7, n = 1024", AR_1024, quick=20),
    null("spectral-change", ts.spectral_change, "steady resonance, n = 2048", resonant, quick=20),
    planted("spectral-change", ts.spectral_change, BURST, burst, lambda m: flags_near(m, 768, 64)),
    null("spectral-change", ts.spectral_change, "power law 2, n = 1024", POWER_1024, quick=20),
    planted(
        "spectral-change",
        ts.spectral_change,
        "lag-2 coefficient from 0.6 to -0.6, n = 2048",
        switching,
        lambda m: flags_near(m, 1024, 128),
    ),
    null("wavelet-power", ts.wavelet_power, "white noise", white),
    null("wavelet-power", ts.wavelet_power, "power law 2", power_law),
    planted(
        "wavelet-power",
        ts.wavelet_power,
        "10 cycles of period 24 and 2σ, n = 2048",
        lambda r: train(2048, 24, 900, 240) + white(r, 2048),
        lambda m: flags_near(m, 1020, 120, index=(0, 3)),
    ),
    null("scale-derivative --bayes", ts.scale_derivative, "white noise", white, bayes=True),
    Case("scale-derivative", "three sines, each matched by a component", splits_the_sines, True),
    null("thick-pen", ts.thick_pen, "AR(1) 0.7", ar, quick=20),
    planted("thick-pen", ts.thick_pen, "doubled σ", lambda r: (1 + after(400)) * white(r), rises),
    null("thick-pen", ts.thick_pen, "two independent AR(1) 0.7", pair(ar), quick=10),
    null("thick-pen", ts.thick_pen, "two independent power laws 2", pair(power_law), quick=10),
    planted("thick-pen", ts.thick_pen, "two series that share a slow sine of 2σ", shared_sine, rises),
    *(
        Case("causal --alarm", f"{words}, for a tenth of --false-alarm", partial(alarm_in_a_tenth, noise), False, 0.18)
        for words, noise in (("white noise", white), ("AR(1) 0.7", ar), ("power law 2", power_law))
    ),
    Case("causal --alarm", "step of 12 in a unit random walk: one alarm, within 3 samples", prompt_alarm, True),
]
