"""A strong cycle: a line in the periodogram, with its harmonics. Left in, it would be taken for red noise."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft
from scipy.ndimage import median_filter

from solarseg_cli.scalespace.timeseries.sampling import cadence_of, in_order

LEAST_CYCLES, LEAST_TIMES, MOST_POINTS = 6, 48, 1 << 20
NEIGHBOURS = 41  # Fourier frequencies, whose median is the background
HARMONIC, LINE, ALL_LINES = 6, 20, 60  # our choices, times the background: none of 5000 series of noise passed
MOST_HARMONICS, MOST_VALUES = 48, 1 << 23  # the second of the waves that are fitted
RIDGE = 0.01  # of a wave's own power
HIGHEST_LINE = 12  # the strongest line may be that harmonic
LINE_WIDTH, LEFT_OVER = 4, 0.2  # Fourier frequencies to each side; a steady wave leaves less of their power
ABRUPT_SHARE = 0.05  # of the power, above twice the main frequency: 0.01 for a triangle, 0.19 for a square wave


@dataclass(frozen=True)
class Cycle:
    """With no waves, there is none."""

    start: float = 0.0
    period: float = 0.0
    waves: tuple[tuple[int, complex], ...] = ()  # each harmonic's number and amplitude

    def __bool__(self) -> bool:
        return bool(self.waves)

    def at(self, x: np.ndarray) -> np.ndarray:
        phase = 2 * np.pi * (x - self.start) / self.period
        return sum((abs(size) * np.cos(k * phase + np.angle(size)) for k, size in self.waves), np.zeros(len(x)))

    def taken_from(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return y - self.at(x) if self else y

    def unless_abrupt(self) -> "Cycle":
        """For the methods that look for steps: those of an on-and-off cycle are real, and stay in."""
        if not self:
            return self
        numbers, powers = np.abs(self.waves).T ** [[1], [2]]
        return Cycle() if powers[numbers > 2 * numbers[powers.argmax()]].sum() > ABRUPT_SHARE * powers.sum() else self

    def info(self, removed: bool = False) -> dict[str, Any]:
        """``removed`` says that the map is of the data less the cycle."""
        if not self:
            return {}
        levels = self.at(x := self.start + np.linspace(0, self.period, 8 * MOST_HARMONICS))
        shape = {"period": self.period, "height": float(np.ptp(levels)), "first_peak": float(x[levels.argmax()])}
        return {"cycle": shape | {"removed": removed}}


def _summit(steps: np.ndarray, cycles: float) -> float:
    """Near so many cycles in the series, where the power of tapered values is greatest."""
    turns = -2j * np.pi * np.arange(len(steps)) / len(steps)
    for reach in (0.6, 0.2, 0.05):
        below, at, above = (np.log(abs(steps @ np.exp(turns * (cycles + k * reach))) + 1e-300) for k in (-1, 0, 1))
        cycles += reach * float(np.clip((above - below) / max(2 * (2 * at - below - above), 1e-9), -1, 1))
    return cycles


def _harmonics(ratios: np.ndarray, cycles: float) -> tuple[float, np.ndarray, np.ndarray]:
    """From the strongest line: the cycles of the fundamental, and the numbers and ratios of its harmonics."""
    parts = (k for k in range(HIGHEST_LINE, 1, -1) if cycles / k >= LEAST_CYCLES and ratios[round(cycles / k)] > LINE)
    cycles /= next(parts, 1)
    numbers = np.arange(1, min(int((len(ratios) - 0.4) / cycles), MOST_HARMONICS) + 1)
    own = ratios[np.minimum(np.rint(numbers * cycles).astype(int), len(ratios) - 1)]
    return cycles, numbers[own > HARMONIC], own[own > HARMONIC]


def find_cycle(x: np.ndarray, y: np.ndarray) -> Cycle:
    """It is sought in the differences, where a step or a random walk is a flat background. x may be uneven."""
    if len(x) > MOST_POINTS or len((merged := in_order(x, y))[0]) < LEAST_TIMES:
        return Cycle()
    x, y = merged
    length = float(x[-1] - x[0])
    count = round(length / (cadence_of(x) or length / (len(x) - 1)))
    if not LEAST_TIMES - 1 <= count <= 4 * len(x):
        return Cycle()
    nodes, taper = np.linspace(x[0], x[-1], count + 1), np.hanning(count)

    def steps(values: np.ndarray) -> np.ndarray:
        differences = np.diff(np.interp(nodes, x, values))
        return taper * (differences - taper @ differences / taper.sum())

    observed = steps(y)
    power = np.abs(fft.rfft(observed)) ** 2
    rounding = 1e-8 * power.max() + count * (1e-9 * np.abs(y).max()) ** 2 + 1e-300
    background = median_filter(power, NEIGHBOURS, mode="mirror") + rounding
    ratios = power / background
    summits = (power > np.roll(power, 1)) & (power >= np.append(power[1:], 0)) & (np.arange(len(power)) >= LEAST_CYCLES)
    if (ratios * summits)[line := int((ratios * summits).argmax())] < LINE:
        return Cycle()
    cycles, numbers, heights = _harmonics(ratios, _summit(observed, line))
    if heights.sum() < ALL_LINES:
        return Cycle()

    numbers = numbers[np.argsort(-heights)[: MOST_VALUES // (2 * count) or 1]]
    phase = 2 * np.pi * cycles * (x - x[0]) / length
    waves = np.array([steps(wave(k * phase)) for wave in (np.cos, np.sin) for k in numbers])
    # A wave of two samples has next to no sine, which the ridge keeps small.
    ridge = RIDGE * np.tile((waves**2).sum(axis=1).reshape(2, -1).sum(axis=0) * (2 * numbers * cycles > count - 2), 2)
    sizes = np.linalg.lstsq(waves @ waves.T + np.diag(ridge), waves @ observed)[0]
    near = slice(line - LINE_WIDTH, line + LINE_WIDTH + 1)
    left = np.abs(fft.rfft(observed - sizes @ waves)[near]) ** 2
    if (left - 2 * background[near]).sum() > LEFT_OVER * power[near].sum():
        return Cycle()
    amplitudes = sizes[: len(numbers)] - 1j * sizes[len(numbers) :]
    return Cycle(float(x[0]), length / cycles, tuple(zip(numbers.tolist(), amplitudes.tolist(), strict=True)))
