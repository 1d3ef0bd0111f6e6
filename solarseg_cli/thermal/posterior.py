"""The posterior of a segment's emission measure in each bin of log T (docs/dem.md), compiled.

Many chains are evaluated at once, each a column, so that the inner loops run along the chains and vectorise.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from solarseg_cli.elementary import exp, log, multiply
from solarseg_cli.jit import kernel, step
from solarseg_cli.thermal.model import RESPONSE_UNIT, Rates

REAL = np.float32  # twice as fast; the energies that decide a step are of order 10, and good to 1e-5
BRIGHTNESS_UNIT = 4  # in its standard deviations; it mixes quickly, yet does not limit the step
TYPICAL_LN_RATE, LN_RATE_SPREAD = REAL(np.log(10)), REAL(np.log(1e3))  # DN/s: from dark corners to the largest flares
HALF = REAL(0.5)


class Posterior(NamedTuple):
    """A position is the weights of the prior's modes and, last, the brightness: the mean of ln(predicted rate).

    With that in place of a factor on the DEM, a change of shape keeps the brightness, and steps can be longer.
    """

    per_knee: np.ndarray  # (band, chain), like the next two
    target: np.ndarray
    weight: np.ndarray
    origin: np.ndarray  # (chain,): a brightness is origin + scale * its coordinate
    scale: np.ndarray
    modes: np.ndarray  # (logt, mode)
    response: np.ndarray  # (band, logt), in RESPONSE_UNIT

    @property
    def dimensions(self) -> int:
        return self.modes.shape[1] + 1

    def take(self, columns: np.ndarray) -> "Posterior":
        *own, modes, response = self
        return Posterior._make([*(part.take(columns, axis=-1) for part in own), modes, response])


def posterior_of(rates: Rates, response: np.ndarray, modes: np.ndarray) -> Posterior:
    """With a column for each row of the rates."""
    per_knee, visible = rates.floor / rates.noise, np.maximum(rates.observed, rates.noise)
    origin, scale = np.log(visible).mean(axis=1), BRIGHTNESS_UNIT / np.linalg.norm(visible / rates.errors, axis=1)
    columns = per_knee.T, np.arcsinh(rates.observed * per_knee).T, rates.floor.T**-2.0, origin, scale
    return Posterior(*(np.ascontiguousarray(part, REAL) for part in (*columns, modes, response / RESPONSE_UNIT)))


class Evaluation(NamedTuple):
    """What is known at the position that was last evaluated. Each plane has a spare row, which ``multiply`` needs."""

    shape: np.ndarray  # (logt, chain)
    folded: np.ndarray  # (band, chain): the rates of the shape
    by_shape: np.ndarray  # the energy's derivatives, like the next two
    by_folded: np.ndarray
    gradient: np.ndarray  # (dimension, chain); the row of the brightness is the spare one
    factor: np.ndarray  # (chain,), like the rest: it gives the shape its brightness
    by_brightness: np.ndarray
    energy: np.ndarray  # minus the log density, up to a constant

    @property
    def emission(self) -> np.ndarray:
        """(logt, chain) emission measures, in units of 1 / RESPONSE_UNIT."""
        return self.shape[:-1] * self.factor


def evaluated(posterior: Posterior, position: np.ndarray) -> Evaluation:
    """At a (dimension, chain) position."""
    (bands, bins), chains = posterior.response.shape, len(posterior.origin)
    planes = (np.zeros((rows, chains), REAL) for rows in (*(bins + 1, bands + 1) * 2, posterior.dimensions))
    at = Evaluation._make([*planes, *np.zeros((3, chains), REAL)])
    evaluate(posterior, np.ascontiguousarray(position, REAL), at)
    return at


@step
def _fold(posterior: Posterior, position: np.ndarray, at: Evaluation) -> None:
    """The shape, its rates and its factor; and the prior's part of the energy."""
    (bands, bins), chains = posterior.response.shape, range(uint64(len(at.factor)))
    multiply(posterior.modes, position, at.shape)
    for row in range(bins):
        for i in chains:
            at.shape[row, i] = exp(at.shape[row, i])
    multiply(posterior.response, at.shape, at.folded)
    for i in chains:
        at.factor[i] = posterior.origin[i] + posterior.scale[i] * position[-1, i]
        faintness = (at.factor[i] - TYPICAL_LN_RATE) / LN_RATE_SPREAD
        at.energy[i] = HALF * faintness * faintness
    for mode in range(len(position) - 1):
        for i in chains:
            at.energy[i] += HALF * position[mode, i] * position[mode, i]
    for band in range(bands):
        for i in chains:
            at.factor[i] -= log(at.folded[band, i]) / REAL(bands)
    for i in chains:
        at.factor[i] = exp(at.factor[i])


@step
def _compare(posterior: Posterior, at: Evaluation) -> None:
    """Add the misfit of the rates, as in ``Rates.residuals``, to the energy, and fill in ``by_folded``."""
    bands, chains = len(posterior.response), range(uint64(len(at.factor)))
    at.by_brightness[:] = 0
    for band in range(bands):
        for i in chains:
            scaled = at.folded[band, i] * at.factor[i] * posterior.per_knee[band, i]
            root = np.sqrt(scaled * scaled + REAL(1))
            miss = log(scaled + root) - posterior.target[band, i]
            at.energy[i] += HALF * posterior.weight[band, i] * miss * miss
            at.by_folded[band, i] = posterior.weight[band, i] * miss * scaled / root
            at.by_brightness[i] += at.by_folded[band, i]
    for band in range(bands):
        for i in chains:
            at.by_folded[band, i] = (at.by_folded[band, i] - at.by_brightness[i] / REAL(bands)) / at.folded[band, i]


@kernel
def evaluate(posterior: Posterior, position: np.ndarray, at: Evaluation) -> None:
    """Fill in ``at``."""
    chains = range(uint64(len(at.factor)))
    _fold(posterior, position, at)
    _compare(posterior, at)
    multiply(posterior.response.T, at.by_folded, at.by_shape)
    for row in range(len(posterior.modes)):
        for i in chains:
            at.by_shape[row, i] *= at.shape[row, i]
    multiply(posterior.modes.T, at.by_shape, at.gradient)
    for mode in range(len(position) - 1):
        for i in chains:
            at.gradient[mode, i] += position[mode, i]
    for i in chains:
        faintness = posterior.origin[i] + posterior.scale[i] * position[-1, i] - TYPICAL_LN_RATE
        at.gradient[-1, i] = posterior.scale[i] * (at.by_brightness[i] + faintness / (LN_RATE_SPREAD * LN_RATE_SPREAD))
