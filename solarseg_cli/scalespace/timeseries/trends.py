"""SiZer under correlated noise, which is estimated (Rondonotti et al. 2007) or stated (Park et al. 2004)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.grids import SCALES, Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import polynomial_map, shown
from solarseg_cli.scalespace.noise import local
from solarseg_cli.scalespace.result import Axis, ScaleSpace, stack
from solarseg_cli.scalespace.timeseries import estimators, whittle
from solarseg_cli.scalespace.timeseries.cycles import Cycle, find_cycle
from solarseg_cli.scalespace.timeseries.models import Noise
from solarseg_cli.scalespace.timeseries.rednoise import averaged_map
from solarseg_cli.scalespace.timeseries.sampling import Interval, Sampled, with_gaps
from solarseg_cli.scalespace.timeseries.variances import Correlated
from solarseg_cli.scalespace.timeseries.whiteness import LEAST_POINTS, passes_for_white

PILOT_SHARES = (0.75, 0.5, 0.25)  # of the largest residual sum of squares (Rondonotti et al. 2007); and the widest
PILOT_NODES = 20_001
RANGES = {"phi": (-1, 1), "hurst": (0, 1), "index": (0, 4), "sd": (0, math.inf)}


def _map(method: str, series: Sampled, plan: Plan, noise: Noise, derivative: int, discount: bool = False) -> ScaleSpace:
    return polynomial_map(method, series.x, series.y, plan, Correlated(series, noise, discount), derivative)


def _pilot_maps(series: Sampled, plan: Plan, derivative: int, pilots: Sequence[float] | None) -> ScaleSpace:
    nodes = np.linspace(series.x[0], series.x[-1], min(series.span, PILOT_NODES))
    widths = (
        np.geomspace(nodes[1] - nodes[0], np.ptp(nodes), SCALES)
        if pilots is None
        else np.unique(checks.numbers("pilots", pilots))
    )
    fit = LocalPolynomial(bin_pairs(series.x, series.y, Plan(nodes, widths)), widths)
    smooths = np.array([np.interp(series.x, fit.data.lattice.nodes, row) for row in fit.fitted]) + fit.data.offset
    squares = ((series.y - smooths) ** 2).sum(axis=1)
    shares, chosen = squares / (squares.max() + 1e-300), [len(widths) - 1]
    for wanted in PILOT_SHARES:
        chosen.append(next((int(row) for row in np.argsort(np.abs(shares - wanted)) if row not in chosen), 0))
    chosen = sorted(chosen) if pilots is None else list(range(len(widths)))
    maps = []
    for row in chosen:
        residuals = series.y - smooths[row]
        found = _map("timeseries", series, plan, estimators.from_residuals(series, residuals), derivative, True)
        found = found.with_table("residuals", shown(series.x, residuals)["data"])
        maps.append(found.noting(residual_share=float(shares[row])))
    remark = "a narrow pilot takes slow noise for trend, so its features may be false; only the widest is a test"
    return stack(maps, Axis("pilot", widths[chosen])).noting(remarks=[remark])


def timeseries(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str = "auto",
    reference: Interval | None = None,
    derivative: int = 1,
    pilots: Sequence[float] | None = None,
    lags: tuple[int, int] = estimators.LAGS,
    order: int = 1,
    lag_penalty: float | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where a series rises and falls, allowing for the correlation that its noise shows.

    ``reference`` is a quiet interval of x to fit the noise on. ``pilots`` is for ``noise="pilot"``; ``lags``, ``order``
    and ``lag_penalty`` are for ``"differenced"``.
    """
    checks.one_of("noise", noise, ("auto", "pilot", "differenced"))
    checks.one_of("derivative", derivative, (0, 1, 2))
    if pilots is not None and noise != "pilot":
        raise UsageError("--pilots is for --noise pilot")
    if (tuple(lags), order, lag_penalty) != (estimators.LAGS, 1, None) and noise != "differenced":
        raise UsageError("--lags, --order and --lag-penalty are for --noise differenced")
    if reference is not None and noise == "pilot":
        raise UsageError("--noise pilot takes no --reference: it uses the residuals of the whole series")
    series = with_gaps(x, y, LEAST_POINTS)
    plan = make_plan(series.x, **options)
    cycle = find_cycle(series.x, series.y) if noise == "auto" else Cycle()
    rest = replace(series, y=cycle.taken_from(series.x, series.y))
    if noise != "auto":
        whittle.require_span(series.span)
    if noise == "pilot":
        found = _pilot_maps(series, plan, derivative, pilots)
    elif noise == "differenced":
        model, remarks = estimators.differenced(series.reference(reference), series.span, lags, order, lag_penalty)
        found = _map("timeseries", series, plan, model, derivative, True).noting(remarks=remarks)
    elif reference is None and passes_for_white(rest):
        found = polynomial_map("timeseries", series.x, series.y, plan, local, derivative)
        sd = float(np.std(np.diff(rest.y)) / np.sqrt(2))
        found = found.noting(noise="white", noise_parameters={"sd": sd})
    else:
        found = averaged_map("timeseries", series, plan, derivative, reference, cycle)
        hint = "a smooth bump looks like more red noise; --reference, on a quiet interval, can tell them apart"
        found = found.noting(remarks=[hint] * (reference is None and not found.flagged.any()))
    return found.noting(**series.info, **cycle.info())


def dependent(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str | None = None,
    sd: float | None = None,
    phi: float | None = None,
    hurst: float | None = None,
    index: float | None = None,
    white_share: float | None = None,
    reference: Interval | None = None,
    derivative: int = 1,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where a series departs from a stated model of its noise: ``ar1`` (phi), ``fgn`` (hurst) or ``powerlaw`` (index).

    ``sd`` is that of the whole noise, and ``white_share`` is of a power law's variance. What is not given is
    fitted, on ``reference`` if there is one.
    """
    checks.one_of("derivative", derivative, (0, 1, 2))
    given = {"phi": phi, "hurst": hurst, "index": index, "sd": sd}
    for key, (low, high) in RANGES.items():
        if (value := given[key]) is not None and not low < value < high:
            raise UsageError(f"{key} must lie between {low:g} and {high:g}, not {value:g}")
    if white_share is not None and not 0 <= white_share < 1:
        raise UsageError(f"white_share must be at least 0 and below 1, not {white_share:g}")
    implied = {name: key for name, (key, _) in whittle.SHAPES.items() if given[key] is not None}
    implied |= {} if white_share is None else {"powerlaw": "white_share"}
    noise = noise or next(iter(implied), "ar1")
    checks.one_of("noise", noise, whittle.SHAPES)
    if stray := [key for name, key in implied.items() if name != noise]:
        raise UsageError(f"--{stray[0].replace('_', '-')} is not a parameter of --noise {noise}")
    value = given[whittle.SHAPES[noise][0]]
    stated = sd is not None and value is not None
    series = with_gaps(x, y, LEAST_POINTS)
    among = whittle.candidates((noise,), series.span, value, white_share or 0.0 if stated else white_share)
    model = whittle.fit_noise(series.reference(reference), among, sd)
    remark = "the model was fitted to these same data, which can hide features; state it, or give --reference"
    found = _map("dependent", series, make_plan(series.x, **options), model, derivative)
    return found.noting(**series.info, remarks=[remark] * (not stated and reference is None))
