"""Engine L under correlated noise, for many models at once and in time that is linear in the series."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.noise import Draw, Spread
from solarseg_cli.scalespace.timeseries.models import Noise, spectrum_of
from solarseg_cli.scalespace.timeseries.responses import Response, block_size, responses
from solarseg_cli.scalespace.timeseries.sampling import Sampled
from solarseg_cli.threads import spans

HOPELESS = 1.6  # standard deviations: no threshold flags less, so the mean variance will do


def _block_covariances(twice_summed: np.ndarray, size: int, count: int) -> np.ndarray:
    """Of the means of blocks, at so many lags. The variance of a sum of k samples is ``twice_summed[:, k]``."""
    ends = np.abs(np.arange(-1, count + 1)) * size
    return np.diff(twice_summed[:, ends], 2) / (2 * size**2)


def _sum_variances(shapes: np.ndarray, count: int) -> np.ndarray:
    lags = np.pad(shapes, ((0, 0), (0, count - shapes.shape[1])), "edge")
    return np.pad(np.cumsum(2 * np.cumsum(lags, axis=1) - lags[:, :1], axis=1), ((0, 0), (1, 0)))


def _row(response: Response, summed: np.ndarray, likeliest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of each (location, shape), and the likeliest model's correlation with the next location.

    What varies within a block counts as white noise.
    """
    size, length = response.size, 2 * (response.power.shape[1] - 1)
    covariances = _block_covariances(summed, size, response.reach)
    spectra = spectrum_of(covariances, length) * (2 / length)
    spectra[:, [0, -1]] /= 2
    within = (summed[:, 1] - covariances[:, 0]) * size / max(size - 1, 1)
    ratio, everywhere = (
        response.power @ spectra.T + np.outer(response.unresolved, within),
        np.arange(len(response.white)),
    )
    if len(ratio) < len(everywhere):
        at = np.interp(everywhere, response.cells, np.arange(len(ratio)))
        lower, upper = ratio[at.astype(int)], ratio[np.ceil(at).astype(int)]
        ratio = lower + (at % 1)[:, None] * (upper - lower)
    own, beside, both = response.products @ (likeliest @ spectra)
    correlation = both / np.sqrt(np.maximum(own, 1e-300)) / np.sqrt(np.maximum(beside, 1e-300))
    return ratio * response.white[:, None], np.interp(everywhere, response.paired, correlation)


def drawn_sums(series: Sampled, noise: Noise, lattice: Lattice) -> Draw:
    """The noise at the series' times, summed at the nodes."""
    shares = cache(lambda: lattice.matrix(series.x))

    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        drawn = (noise.draw(random, part.stop - part.start) for part in spans(count, (1 << 20) // series.span))
        return np.concatenate([(shares() @ one[:, series.slots].T).T for one in drawn])[:, None]

    return draw


@dataclass(frozen=True)
class Correlated:
    """A noise model for ``polynomial_map``. With ``discount``, the effective sample size allows for the correlation."""

    series: Sampled
    noise: Noise
    discount: bool = False

    def __call__(self, fit: LocalPolynomial) -> Spread:
        noise, series, variances, correlations = self.noise, self.series, [], []
        summed = _sum_variances(noise.shapes, series.span + block_size(series, fit.bandwidths[-1]))
        rounding = fit.data.rounding
        for response, estimate in zip(responses(series, fit), fit.estimate, strict=True):
            by_shape, correlation = _row(response, summed, noise.amounts[0])
            variances.append(_averaged(estimate, by_shape, noise, response.white * rounding + 1e-300))
            correlations.append(correlation)

        draw = drawn_sums(series, noise, fit.data.lattice)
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
