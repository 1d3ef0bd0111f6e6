"""What the methods for curves do once their residuals have proved correlated."""

import math
from dataclasses import replace

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.maps import polynomial_map, shown
from solarseg_cli.scalespace.noise import difference_sd
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.timeseries import whittle
from solarseg_cli.scalespace.timeseries.cycles import Cycle
from solarseg_cli.scalespace.timeseries.models import Noise
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, in_order, on_cadence
from solarseg_cli.scalespace.timeseries.variances import Correlated
from solarseg_cli.scalespace.timeseries.whiteness import LEAST_POINTS

AVERAGED_BEYOND = 1 << 14  # slots; a longer series is averaged in blocks far below the narrowest bandwidth
JUMP_SDS = 4.0  # a larger difference is a step, and no part of the noise


def as_series(x: np.ndarray, y: np.ndarray) -> Sampled:
    """Uneven times count by their order."""
    if (series := on_cadence(x, y)) is not None and series.span <= 100 * len(series):
        return series
    times, values = in_order(x, y)
    return Sampled(times, values, np.arange(len(times)), float(np.ptp(times)) / (len(times) - 1))


def averaged(series: Sampled, finest: float, reference: Interval | None = None) -> Sampled:
    """As far as a map down to that bandwidth allows, and the noise models need."""
    widest = min(finest / series.cadence / 4, len(series.reference(reference)) / 1024)
    factor = max(min(math.ceil(series.span / AVERAGED_BEYOND), int(widest)), math.ceil(series.span / whittle.MAX_SPAN))
    if len(coarse := series.coarsened(factor)) < min(LEAST_POINTS, len(series)):
        raise BadInputError("nearly all of the series is one gap; analyse its parts apart")
    return coarse


def beside_steps(series: Sampled, lengths: int = 1) -> Noise:
    """A step has the spectrum of a random walk, and must not be taken for one.

    The power laws go on down to one cycle in so many ``lengths`` of the series.
    """
    steps = np.diff(series.y, prepend=series.y[0])
    jumps = np.abs(steps - np.median(steps)) > JUMP_SDS * np.sqrt(2) * difference_sd(series.x, series.y)
    return whittle.any_noise(
        replace(series, y=series.y - np.cumsum(steps * jumps)), min(lengths * series.span, whittle.MAX_SPAN)
    )


def averaged_map(
    method: str,
    series: Sampled,
    plan: Plan,
    derivative: int = 1,
    reference: Interval | None = None,
    cycle: Cycle | None = None,
) -> ScaleSpace:
    """Under white, AR(1) and power-law noise, each as far as the data allow it.

    A ``cycle`` stays in the map, but is no part of the noise; nor then are plain steps.
    """
    coarse = averaged(series, plan.bandwidths[0], reference)
    rest = (
        averaged(replace(series, y=cycle.taken_from(series.x, series.y)), plan.bandwidths[0], reference)
        if cycle
        else coarse
    )
    noise = (
        beside_steps(rest) if cycle and reference is None else whittle.any_noise(rest.reference(reference), rest.span)
    )
    if coarse is not series:
        noise = replace(noise, parameters={**noise.parameters, "in means of": round(coarse.cadence / series.cadence)})
    found = polynomial_map(method, coarse.x, coarse.y, plan, Correlated(coarse, noise), derivative)
    return replace(found, tables=shown(series.x, series.y))
