"""Gaussian smoothing that leaves out bad pixels, at a cost that does not grow with the width.

Down the columns, a wide Gaussian is two narrower ones in turn, and the image between them is so smooth that only
every few rows of it need exist. Rows are smoothed along their length in that thinned form, and the second half is
applied only when rows are asked for. All weights stay positive, so bright pixels cause no ringing.
"""

import numpy as np
from numba import uint64

from solarseg_cli.jit import kernel
from solarseg_cli.threads import in_parallel

REACH = 4.0  # sigmas at which the Gaussian is cut off, as in scipy.ndimage
HALF_REACH = 3.2  # sigmas of the whole at which each half is cut off: 4.5 of its own
ROWS_PER_SIGMA = 1.5  # thinning to this density errs by 2 exp(-(pi * 1.5)^2 / 2) = 3e-5 of each weight


@kernel
def _mix(source: np.ndarray, starts: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out[i] = sum over j of weights[j] * source[starts[j] + i], four terms to a pass over ``out``."""
    n = uint64(len(out))
    for i in range(n):
        out[i] = 0
    whole = len(weights) // 4 * 4
    for j in range(0, whole, 4):
        a, b, c, d = uint64(starts[j]), uint64(starts[j + 1]), uint64(starts[j + 2]), uint64(starts[j + 3])
        wa, wb, wc, wd = weights[j], weights[j + 1], weights[j + 2], weights[j + 3]
        for i in range(n):
            out[i] += wa * source[a + i] + wb * source[b + i] + wc * source[c + i] + wd * source[d + i]
    for j in range(whole, len(weights)):
        a, wa = uint64(starts[j]), weights[j]
        for i in range(n):
            out[i] += wa * source[a + i]


@kernel
def _first_half(
    image: np.ndarray, good: np.ndarray, origin: int, step: int, down: np.ndarray, across: np.ndarray, out: np.ndarray
) -> None:
    """Row m of ``out`` mixes the image rows round origin + m * step by ``down``, then its own pixels by ``across``.

    An ``image`` of one row stands for that row repeated.
    """
    height, width = good.shape
    taps, margin = len(down), len(across) // 2
    ring = np.empty(taps * width, np.float32)  # the last few image rows, with bad pixels zeroed
    line = np.zeros(width + 2 * margin, np.float32)
    starts, shifts = np.empty(taps, np.int64), np.arange(len(across))
    loaded = 0
    for m in range(len(out)):
        top = origin + m * step - taps // 2
        first, stop = max(top, 0), min(top + taps, height)
        for y in range(max(loaded, first), stop):
            row, flags, slot = image[min(y, len(image) - 1)], good[y], ring[y % taps * width :]
            for x in range(width):
                value = row[x]
                slot[x] = value if flags[x] else np.float32(0)
        loaded = stop
        for y in range(first, stop):
            starts[y - first] = y % taps * width
        _mix(ring, starts, down[first - top : stop - top], line[margin : margin + width])
        _mix(line, shifts, across, out[m])


@kernel
def _second_half(
    halfway: np.ndarray, good: np.ndarray, step: int, down: np.ndarray, rows: np.ndarray, out: np.ndarray
) -> None:
    """Spread the thinned rows back by ``down``, and divide by the last plane, the smoothed weights."""
    width = halfway.shape[2]
    starts, weights = np.empty(len(down), np.int64), np.empty(len(down), np.float32)
    norm = np.empty(width, np.float32)
    for r in range(len(rows)):
        y, taps = rows[r], 0
        for m in range(-(-y // step), (y + len(down) - 1) // step + 1):
            starts[taps], weights[taps] = m * width, down[m * step - y]
            taps += 1
        _mix(halfway[-1].reshape(-1), starts, weights[:taps], norm)
        flags = good[y]
        for x in range(width):
            norm[x] = np.float32(1) / norm[x] if flags[x] else np.float32(np.nan)
        for band in range(len(out)):
            line = out[band, r]
            _mix(halfway[band].reshape(-1), starts, weights[:taps], line)
            for x in range(width):
                line[x] *= norm[x]


def _gaussian(sigma: float, radius: float) -> np.ndarray:
    offsets = np.arange(-int(radius + 0.5), int(radius + 0.5) + 1)
    weights = np.exp(-0.5 * (offsets / max(sigma, 1e-3)) ** 2)
    return (weights / weights.sum()).astype(np.float32)


def variance_kept(sigma_px: float) -> float:
    """The share of white noise's variance that smoothing leaves, away from edges."""
    return float(np.sum(_gaussian(sigma_px, REACH * sigma_px) ** 2) ** 2)


class SmoothedBands:
    """A (band, y, x) stack after normalised convolution over its ``good`` pixels; NaN at the others.

    Every band is smoothed over the same pixels, so that colours beside a gap or an edge are not skewed.
    """

    def __init__(self, stack: np.ndarray, good: np.ndarray, sigma_px: float) -> None:
        bands, height, width = self.shape = stack.shape
        self._good = good
        self._step = max(int(sigma_px / ROWS_PER_SIGMA), 1)
        if self._step > 1:
            first = self._second = _gaussian(sigma_px / np.sqrt(2), HALF_REACH * sigma_px)
        else:  # too narrow to thin: the first half does it all
            first, self._second = _gaussian(sigma_px, REACH * sigma_px), np.ones(1, np.float32)
        across = _gaussian(sigma_px, min(REACH * sigma_px, width))
        margin = len(self._second) // 2
        self._halfway = np.empty((bands + 1, (height - 1 + 2 * margin) // self._step + 1, width), np.float32)
        planes = [*stack, np.ones((1, width), np.float32)]

        def begin(plane: int) -> None:
            _first_half(planes[plane], good, -margin, self._step, first, across, self._halfway[plane])

        in_parallel(begin, range(bands + 1))

    def rows(self, index: np.ndarray) -> np.ndarray:
        """The (band, len(index), x) smoothed values of those rows."""
        out = np.empty((self.shape[0], len(index), self.shape[2]), np.float32)
        _second_half(self._halfway, self._good, self._step, self._second, index, out)
        return out
