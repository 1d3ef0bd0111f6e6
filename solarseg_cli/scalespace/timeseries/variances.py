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
CHUNK_VALUES = 1 << 17


def _block_covariances(twice_summed: np.ndarray, size: int, count: int) -> np.ndarray:
    """Of the means of blocks, at so many lags. The variance of a sum of k samples is ``twice_summed[:, k]``."""
    ends = np.abs(np.arange(-1, count + 1)) * size
    return np.diff(twice_summed[:, ends], 2) / (2 * size**2)


def _sum_variances(shapes: np.ndarray, count: int) -> np.ndarray:
    lags = np.pad(shapes, ((0, 0), (0, count - shapes.shape[1])), "edge")
    return np.pad(np.cumsum(2 * np.cumsum(lags, axis=1) - lags[:, :1], axis=1), ((0, 0), (1, 0)))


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
        series, width, order = self.series, fit.bandwidths[row], fit.derivative
        size, places = self._block_size(width), fit.at_grid(fit.data.lattice.nodes)
        blocks = series.slots // size
        counts = np.bincount(blocks)
        filled = np.flatnonzero(counts)
        centres = np.interp(np.arange(len(counts)), filled, np.bincount(blocks, series.x)[filled] / counts[filled])
        reach = min(math.ceil((2 * REACH * width + places[1] - places[0]) / (size * series.cadence)) + 1, len(counts))
        firsts = np.minimum(np.searchsorted(centres, places - REACH * width), len(counts) - reach)
        polynomial = fit.at_grid(fit.inverse[order, :, row]) * math.factorial(order) / width**order

        length = 2 * fft.next_fast_len(reach, real=True)
        covariances = _block_covariances(summed, size, reach)
        spectra = spectrum_of(covariances, length) * (2 / length)
        spectra[:, [0, -1]] /= 2
        within = (summed[:, 1] - covariances[:, 0]) * size / max(size - 1, 1)
        likeliest = self.noise.amounts[0] @ spectra

        variance, correlation = np.empty((len(places), len(spectra))), np.empty(len(places))
        for part in spans(len(places), max(CHUNK_VALUES // length, 1)):
            pair = np.minimum(np.arange(part.start, part.stop) + np.array([[0], [1]]), len(places) - 1)
            held, at = (sliding_window_view(one, reach)[firsts[part]] for one in (counts, centres))
            u = (at - places[pair][..., None]) / width
            kernel = held * np.exp(-0.5 * np.minimum(u * u, 300))
            weights = kernel * np.polynomial.polynomial.polyval(u, polynomial[:, pair, None], tensor=False)
            # The sum must be exact, as a steep spectrum has most of its variance in the level.
            weights -= kernel * ((weights.sum(axis=-1) - (order == 0)) / (kernel.sum(axis=-1) + 1e-300))[..., None]
            waves = fft.rfft(weights, length)
            power = waves.real**2 + waves.imag**2
            unresolved = np.maximum(white[part] - np.einsum("ij,ij->i", weights[0], weights[0]) / size, 0)
            variance[part] = power[0] @ spectra.T + unresolved[:, None] * within
            sds = np.sqrt(np.maximum(power @ likeliest, 1e-300))
            correlation[part] = (waves[0] * waves[1].conj()).real @ likeliest / sds[0] / sds[1]
        return variance, correlation

    def __call__(self, fit: LocalPolynomial) -> Spread:
        noise, series = self.noise, self.series
        summed = _sum_variances(noise.shapes, series.span + self._block_size(fit.bandwidths[-1]))
        variances, correlations = [], []
        for row, (white, estimate) in enumerate(zip(fit.variance(fit.data.counts), fit.estimate, strict=True)):
            by_shape, correlation = self._row(fit, row, summed, white)
            least = white[:, None] * fit.data.rounding + 1e-300
            variances.append(_averaged(estimate, np.maximum(by_shape @ noise.amounts.T, least), noise.weights))
            correlations.append(correlation)

        def draw(random: np.random.Generator, count: int) -> np.ndarray:
            shares, batches = fit.data.lattice.matrix(series.x), spans(count, max((1 << 20) // series.span, 1))
            drawn = (noise.draw(random, part.stop - part.start)[:, series.slots] for part in batches)
            return np.concatenate([(shares @ one.T).T for one in drawn])[:, None]

        share = noise.independent_share if self.discount else 1.0
        return Spread(np.array(variances), draw, noise.info, noise.dof, np.array(correlations), share)


def _averaged(estimate: np.ndarray, variances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The one variance that gives each estimate the mean of its tail probabilities under the models."""
    size = np.maximum(np.abs(np.nan_to_num(estimate)), np.sqrt(variances[:, 0]))
    tails = log_ndtr(-np.minimum(size[:, None] / np.sqrt(variances), 1e100))
    largest = tails.max(axis=1)
    mean = largest + np.log(np.exp(np.maximum(tails - largest[:, None], -100)) @ weights)
    return (size / np.minimum(ndtri_exp(mean), -1e-9)) ** 2
