"""Noise models for engine L. A model is a function from a fit to the ``Spread`` of its estimate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import Binned
from solarseg_cli.scalespace.linear import Gaussians, LocalPolynomial

POOLED_SPACINGS = 20  # our choice: a variance from fewer neighbours is too noisy to test with
MAD_TO_SD = 1.4826
MAD_EFFICIENCY = 0.3  # degrees of freedom per point of the median absolute difference; 0.37 without the overlap

Draw = Callable[[np.random.Generator, int], np.ndarray]


@dataclass(frozen=True)
class Spread:
    """How the noise shows in a map. Arrays are (bandwidth, location)."""

    variance: np.ndarray
    draw: Draw  # so many sets of noise summed at the nodes, as (set, bandwidth or 1, node)
    info: Mapping[str, Any]  # "noise": its name; "noise_parameters": what was fitted or given
    dof: np.ndarray | float = np.inf  # of an estimated variance
    correlation: np.ndarray | None = None  # of neighbouring cells, where it is not that of white noise
    ess_factor: float = 1.0  # independent points per point


NoiseModel = Callable[[LocalPolynomial], Spread]


def independent(fit: LocalPolynomial, node_variances: np.ndarray, name: str, **parameters: float) -> Spread:
    def draw(random: np.random.Generator, count: int) -> np.ndarray:
        return random.standard_normal((count, 1, fit.data.lattice.size)) * np.sqrt(node_variances)

    return Spread(fit.variance(node_variances), draw, {"noise": name, "noise_parameters": parameters})


def order_of(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By x. Tied rows are shuffled, in a way that neither follows y nor depends on how they came."""
    order = np.argsort(x, kind="stable")
    if (np.diff(x[order]) > 0).all():
        return order
    return np.lexsort((np.random.default_rng(0).permutation(len(x))[np.argsort(np.lexsort((y, x)))], x))


def difference_sd(x: np.ndarray, y: np.ndarray) -> float:
    """The noise's standard deviation from first differences, which a trend or a few spikes do not move."""
    steps = np.diff(y[order_of(x, y)])
    deviations = np.abs(steps - np.median(steps))
    spread, rms = MAD_TO_SD * np.median(deviations), np.sqrt(np.mean(deviations**2))
    coarse = np.mean(deviations == np.median(deviations)) > 0.05  # counts, whose median moves in whole steps
    return float(rms if coarse or spread == 0 else spread) / np.sqrt(2)


def pooled(data: Binned, widths: np.ndarray, squares: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The variance of a point at each node, from the residuals round it."""
    spacing = np.ptp(data.lattice.nodes[data.counts > 0]) / data.counts.sum()
    gaussians = Gaussians(data.lattice, np.maximum(widths, max(POOLED_SPACINGS * spacing, data.lattice.step)))
    total, weight = (gaussians.sums(values, 0)[0] for values in (squares, data.counts * shares))
    return np.maximum(total / np.maximum(weight, 1e-6), data.rounding)


def local(fit: LocalPolynomial) -> Spread:
    """Squared residuals, pooled over a window; but never less than the cell's own residuals show.

    The second part holds the level where the variance changes abruptly or the noise has long tails.
    """
    data, squares = fit.data, fit.data.residual_squares(fit.fitted)
    variance = pooled(data, fit.bandwidths, squares, fit.residual_share)
    smooth = independent(fit, variance * data.counts, "local")
    own = fit.variance(squares / np.maximum(fit.residual_share, 0.1))
    return replace(smooth, variance=np.maximum(smooth.variance, own))


def local_fit(fit: LocalPolynomial) -> Spread:
    """As in Marron's software: the weighted mean square about the polynomial fitted at each node."""
    explained = np.einsum("a...,ab...,b...->...", fit.projections, fit.inverse, fit.projections)
    variance = (fit.gaussians.sums(fit.data.squares, 0)[0] - explained) / np.maximum(fit.node_ess, 1e-6)
    return independent(fit, np.maximum(variance, fit.data.rounding) * fit.data.counts, "local-fit")


def constant(fit: LocalPolynomial) -> Spread:
    sd = difference_sd(fit.data.x, fit.data.y)
    spread = independent(fit, max(sd**2, fit.data.rounding) * fit.data.counts, "constant", sd=sd)
    return replace(spread, dof=MAD_EFFICIENCY * len(fit.data.x))


def given(error: np.ndarray) -> NoiseModel:
    if error.min() < 0 or not error.any():
        raise BadInputError("the errors must be standard deviations: none negative, and not all zero")
    return lambda fit: independent(fit, fit.data.lattice.moments(fit.data.x, error)[2], "given")


def poisson(gain: float = 1.0, read_noise: float = 0.0) -> NoiseModel:
    def model(fit: LocalPolynomial) -> Spread:
        # Where a smooth falls to nothing, one count in its window is still possible.
        level = np.maximum(fit.fitted + fit.data.offset, gain / np.maximum(fit.node_ess, 1))
        variances = (gain * level + read_noise**2) * fit.data.counts
        return independent(fit, variances, "poisson", gain=gain, read_noise=read_noise)

    return model


def model_name(name: str | None, models: Sequence[str], has_errors: bool) -> str:
    """By default ``given`` if there are errors, and otherwise the first of the method's other models."""
    name = name or ("given" if has_errors else models[0])
    checks.one_of("noise", name, [*models, "given"])
    if (name == "given") != has_errors:
        raise UsageError("the noise model 'given' and a column of errors go together: give both or neither")
    return name


def named(name: str | None, error: np.ndarray | None, gain: float = 1.0, read_noise: float = 0.0) -> NoiseModel:
    models = {"local": local, "local-fit": local_fit, "constant": constant, "poisson": poisson(gain, read_noise)}
    name = model_name(name, list(models), error is not None)
    return models[name] if error is None else given(error)
