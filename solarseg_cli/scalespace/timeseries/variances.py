"""Engine L under correlated noise, for many models at once and in time that is linear in the series.

A row's weights change little over a sixth of its bandwidth. So the samples are summed in blocks of that length, and
a cell has some 60 weights whatever the number of samples. What varies within a block counts as white noise.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.special import log_ndtr, ndtri_exp

from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.noise import Spread
from solarseg_cli.scalespace.timeseries.models import Noise, spectrum_of
from solarseg_cli.scalespace.timeseries.sampling import Sampled
from solarseg_cli.threads import spans

REACH = 5.0  # bandwidths
BLOCKS_PER_BANDWIDTH, LEAST_BLOCKS, MOST_BLOCKS = 6, 64, 1024  # the last two over the data, and within reach
CELLS_PER_BANDWIDTH, LEAST_CELLS = 8, 40  # at which a row is worked out
CHUNK_VALUES = 1 << 17
HOPELESS = 1.6  # standard deviations: no threshold flags less, so the mean variance will do


def _block_covariances(twice_summed: np.ndarray, size: int, count: int) -> np.ndarray:
    """Of the means of blocks, at so many lags. The variance of a sum of k samples is ``twice_summed[:, k]``."""
    ends = np.abs(np.arange(-1, count + 1)) * size
    return np.diff(twice_summed[:, ends], 2) / (2 * size**2)


def _sum_variances(shapes: np.ndarray, count: int) -> np.ndarray:
    lags = np.pad(shapes, ((0, 0), (0, count - shapes.shape[1])), "edge")
    return np.pad(np.cumsum(2 * np.cumsum(lags, axis=1) - lags[:, :1], axis=1), ((0, 0), (1, 0)))


class Blocks:
    """The samples in blocks of so many slots. ``reach`` blocks cover a window of the given length."""

    def __init__(self, series: Sampled, size: int, window: float) -> None:
        numbers = series.slots // size
        self.size, self.counts = size, np.bincount(numbers)
        filled = np.flatnonzero(self.counts)
        means = np.bincount(numbers, series.x)[filled] / self.counts[filled]
        self.centres = np.interp(np.arange(len(self.counts)), filled, means)
        self.reach = min(math.ceil(window / (size * series.cadence)) + 1, len(self.counts))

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
class Correlated:
    """A noise model for ``polynomial_map``. With ``discount``, the effective sample size allows for the correlation."""

    series: Sampled
    noise: Noise
    discount: bool = False

    def _block_size(self, bandwidth: float) -> int:
        width = bandwidth / self.series.cadence
        fine = min(width / BLOCKS_PER_BANDWIDTH, len(self.series) / LEAST_BLOCKS)
        return int(max(fine, min(2 * REACH * width, self.series.span) / MOST_BLOCKS, 1))

    def _row(self, fit: LocalPolynomial, row: int, summed: np.ndarray, white: np.ndarray) -> tuple[np.ndarray, ...]:
        """The variance of each (location, shape), and the likeliest model's correlation with the next location."""
        width, places = fit.bandwidths[row], fit.at_grid(fit.data.lattice.nodes)
        blocks = Blocks(self.series, self._block_size(width), 2 * REACH * width + places[1] - places[0])
        length = 2 * fft.next_fast_len(blocks.reach, real=True)
        covariances = _block_covariances(summed, blocks.size, blocks.reach)
        spectra = spectrum_of(covariances, length) * (2 / length)
        spectra[:, [0, -1]] /= 2
        within = (summed[:, 1] - covariances[:, 0]) * blocks.size / max(blocks.size - 1, 1)

        # Its ratio to the variance under white noise changes slowly along a row, so some cells stand for the rest.
        regular, everywhere = np.flatnonzero(fit.regular[row] & (white > 0)), np.arange(len(places))
        if not len(regular):
            return np.zeros((len(places), len(spectra))), np.ones(len(places))
        stride = int(np.clip(width / (places[1] - places[0]) / CELLS_PER_BANDWIDTH, 1, len(places) / LEAST_CELLS + 1))
        ends = regular[(np.diff(regular, prepend=-2) > 1) | (np.diff(regular, append=len(places) + 1) > 1)]
        cells, ratios = np.union1d(regular[::stride], ends), []
        for part in spans(len(cells), CHUNK_VALUES // length):
            weights = blocks.weights(fit, row, cells[part], cells[part])
            waves = fft.rfft(weights, length)
            resolved = np.einsum("ij,ij->i", weights, weights) / blocks.size / white[cells[part]]
            power = (waves.real**2 + waves.imag**2) / white[cells[part], None]
            ratios.append(power @ spectra.T + np.maximum(1 - resolved, 0)[:, None] * within)
        ratio, at = np.concatenate(ratios), np.interp(everywhere, cells, np.arange(len(cells)))
        lower, upper = np.floor(at).astype(int), np.ceil(at).astype(int)
        variance = (ratio[lower] + (at - lower)[:, None] * (ratio[upper] - ratio[lower])) * white[:, None]

        some, likeliest = regular[:: len(regular) // LEAST_CELLS + 1], self.noise.amounts[0] @ spectra
        own, beside = (
            fft.rfft(blocks.weights(fit, row, np.minimum(some + k, len(places) - 1), some), length) for k in (0, 1)
        )
        sds = [np.sqrt(np.maximum(np.abs(waves) ** 2 @ likeliest, 1e-300)) for waves in (own, beside)]
        return variance, np.interp(everywhere, some, (own * beside.conj()).real @ likeliest / sds[0] / sds[1])

    def __call__(self, fit: LocalPolynomial) -> Spread:
        noise, series = self.noise, self.series
        summed = _sum_variances(noise.shapes, series.span + self._block_size(fit.bandwidths[-1]))
        variances, correlations = [], []
        for row, (white, estimate) in enumerate(zip(fit.variance(fit.data.counts), fit.estimate, strict=True)):
            by_shape, correlation = self._row(fit, row, summed, white)
            variances.append(_averaged(estimate, by_shape, noise, white * fit.data.rounding + 1e-300))
            correlations.append(correlation)

        def draw(random: np.random.Generator, count: int) -> np.ndarray:
            shares, batches = fit.data.lattice.matrix(series.x), spans(count, max((1 << 20) // series.span, 1))
            drawn = (noise.draw(random, part.stop - part.start)[:, series.slots] for part in batches)
            return np.concatenate([(shares @ one.T).T for one in drawn])[:, None]

        share = noise.independent_share if self.discount else 1.0
        return Spread(np.array(variances), draw, noise.info, noise.dof, np.array(correlations), share)


def _averaged(estimate: np.ndarray, by_shape: np.ndarray, noise: Noise, least: np.ndarray) -> np.ndarray:
    """The one variance that gives each estimate the mean of its tail probabilities under the models."""
    variance = np.maximum(by_shape @ (noise.weights @ noise.amounts), least)
    if len(noise.weights) > 1 and (cells := estimate**2 > HOPELESS**2 * variance).any():
        size, sds = np.abs(estimate[cells]), np.sqrt(np.maximum(by_shape[cells] @ noise.amounts.T, least[cells, None]))
        tails = log_ndtr(-np.minimum(size[:, None] / sds, 1e100))
        largest = tails.max(axis=1)
        mean = largest + np.log(np.exp(np.maximum(tails - largest[:, None], -100)) @ noise.weights)
        variance[cells] = (size / ndtri_exp(mean)) ** 2
    return variance
