"""How each cell of a map responds to each frequency of the noise. This depends on the times, and not on the values.

A row's weights change little over a sixth of its bandwidth. So the samples are summed in blocks of that length, and a
cell has some 60 weights whatever the number of samples.
"""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.timeseries.sampling import Sampled
from solarseg_cli.threads import spans

REACH = 5.0  # bandwidths
BLOCKS_PER_BANDWIDTH, LEAST_BLOCKS, MOST_BLOCKS = 6, 64, 1024  # the last two over the data, and within reach
CELLS_PER_BANDWIDTH, LEAST_CELLS = 8, 40  # at which a row is worked out
CHUNK_VALUES = 1 << 17
REMEMBERED_CELLS = 50_000  # a larger map is worked out row by row, and not kept

_latest: dict[bytes, list["Response"]] = {}  # the curves of one table, and the runs of a simulation, share their times


def block_size(series: Sampled, bandwidth: float) -> int:
    """In slots. Times that count by their order may be far sparser in places than their mean cadence."""
    x, slots = (one[:: max(len(series) // 200, min(len(series) // 2, 8))] for one in (series.x, series.slots))
    sparse = max(np.quantile(np.diff(x) / np.diff(slots), 0.98), series.cadence)
    fine = min(bandwidth / sparse / BLOCKS_PER_BANDWIDTH, len(series) / LEAST_BLOCKS)
    return int(max(fine, _most_within(x, slots, 2 * REACH * bandwidth) / MOST_BLOCKS, 1))


def _most_within(x: np.ndarray, numbers: np.ndarray, window: float) -> float:
    """How far increasing numbers climb, at most, over that length of x."""
    return float(np.max(np.interp(x + window, x, numbers) - numbers))


class Blocks:
    """The samples in blocks of so many slots. ``reach`` blocks cover a window of the given length."""

    def __init__(self, series: Sampled, size: int, window: float) -> None:
        numbers = series.slots // size
        self.size, self.counts = size, np.bincount(numbers)
        filled = np.flatnonzero(self.counts)
        means = np.bincount(numbers, series.x)[filled] / self.counts[filled]
        self.centres = np.interp(np.arange(len(self.counts)), filled, means)
        self.reach = min(math.ceil(_most_within(means, filled, window)) + 2, len(self.counts))

    def weights(self, fit: LocalPolynomial, row: int, cells: np.ndarray, around: np.ndarray) -> np.ndarray:
        """(cell, block): the weight of each block's mean, in the windows round the cells ``around``."""
        width, order, places = fit.bandwidths[row], fit.derivative, fit.at_grid(fit.data.lattice.nodes)
        firsts = np.minimum(
            np.searchsorted(self.centres, places[around] - REACH * width), len(self.counts) - self.reach
        )
        held, at = (sliding_window_view(one, self.reach)[firsts] for one in (self.counts, self.centres))
        u = (at - places[cells, None]) / width
        kernel = held * np.exp(-0.5 * np.minimum(u * u, 300))
        polynomial = fit.at_grid(fit.inverse[order, :, row])[:, cells, None] * math.factorial(order) / width**order
        weights = kernel * np.polynomial.polynomial.polyval(u, polynomial, tensor=False)
        # The sum must be exact, as a steep spectrum has most of its variance in the level.
        return weights - kernel * ((weights.sum(axis=1) - (order == 0)) / (kernel.sum(axis=1) + 1e-300))[:, None]


@dataclass(frozen=True)
class Response:
    """Of one row, to the spectrum of the blocks' means, over its response to white noise.

    That ratio changes slowly along a row, so some cells stand for the rest.
    """

    size: int  # slots in a block
    reach: int  # blocks in a window
    white: np.ndarray  # the variance of every cell under unit white noise
    cells: np.ndarray
    power: np.ndarray  # (cell, frequency)
    unresolved: np.ndarray  # the share of the white variance that lies within blocks
    paired: np.ndarray  # fewer cells, for the correlation with the next
    products: np.ndarray  # (own, next or both, cell, frequency)


def _response(series: Sampled, fit: LocalPolynomial, row: int, white: np.ndarray) -> Response:
    width, places = fit.bandwidths[row], fit.at_grid(fit.data.lattice.nodes)
    step = places[1] - places[0]
    blocks = Blocks(series, block_size(series, width), 2 * REACH * width + step)
    length = 2 * fft.next_fast_len(blocks.reach, real=True)
    regular = np.flatnonzero(fit.regular[row] & (white > 0))
    regular, scale = regular if len(regular) else np.zeros(1, int), np.where(white > 0, white, 1)
    stride = int(np.clip(width / step / CELLS_PER_BANDWIDTH, 1, len(places) / LEAST_CELLS + 1))
    ends = regular[(np.diff(regular, prepend=-2) > 1) | (np.diff(regular, append=len(places) + 1) > 1)]
    cells = np.union1d(regular[::stride], ends)
    power, resolved = np.empty((len(cells), length // 2 + 1)), np.empty(len(cells))
    for part in spans(len(cells), CHUNK_VALUES // length):
        weights = blocks.weights(fit, row, cells[part], cells[part]) / np.sqrt(scale[cells[part], None])
        waves = fft.rfft(weights, length)
        power[part], resolved[part] = waves.real**2 + waves.imag**2, (weights**2).sum(axis=1) / blocks.size
    paired = regular[:: len(regular) // LEAST_CELLS + 1]
    own, beside = (
        fft.rfft(blocks.weights(fit, row, np.minimum(paired + k, len(places) - 1), paired), length) for k in (0, 1)
    )
    products = np.array([(a * b.conj()).real for a, b in ((own, own), (beside, beside), (own, beside))])
    return Response(blocks.size, blocks.reach, white, cells, power, np.maximum(1 - resolved, 0), paired, products)


def responses(series: Sampled, fit: LocalPolynomial) -> Iterable[Response]:
    """For each row."""
    grid = fit.at_grid(fit.data.lattice.nodes)
    design = np.concatenate([series.x, series.slots, grid, fit.bandwidths, [series.cadence, fit.derivative]])
    if (known := _latest.get(key := hashlib.sha256(design.data).digest())) is not None:
        return known
    rows = (_response(series, fit, row, white) for row, white in enumerate(fit.variance(fit.data.counts)))
    if len(grid) * len(fit.bandwidths) > REMEMBERED_CELLS:
        return rows
    _latest.clear()
    return _latest.setdefault(key, list(rows))
