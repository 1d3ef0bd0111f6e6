"""Maps round a circle: CircSiZer (Oliveira et al. 2014) and WSiZer (after Huckemann et al. 2014)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import Options, Plan, make_plan, up_to
from solarseg_cli.scalespace.linear import gaussian, spread_of
from solarseg_cli.scalespace.maps import judged_map, shown, standardised
from solarseg_cli.scalespace.noise import POOLED_SPACINGS
from solarseg_cli.scalespace.resampling import flips
from solarseg_cli.scalespace.result import MIN_ESS, ScaleSpace, signs

TURN = 2 * math.pi
LOCATIONS, MAX_LOCATIONS, RESAMPLES = 181, 1441, 500
NODES = 1000  # more points than these are binned


@dataclass(frozen=True)
class Circle:
    """Nodes, in radians, with the count, sum and sum of squares of y at each; and their angles from each location."""

    moments: np.ndarray
    nodes: np.ndarray
    grid: np.ndarray
    wrapped: bool

    def kernels(self, widths: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, float]]:
        """The (location, node) kernel over its height, its derivative, the sines of the angles, and that height."""
        u = (self.nodes - self.grid[:, None] + math.pi) % TURN - math.pi
        sines, chords = np.sin(u), 2 * np.sin(u / 2)
        for width in widths:
            if self.wrapped:
                turns = TURN * np.arange(-(most := math.ceil((6 * width - math.pi) / TURN)), most + 1)
                images, top = [(u + turn) / width for turn in turns], gaussian(turns / width).sum()
                kernel, slope = np.sum([(k := gaussian(one), k * one / width) for one in images], axis=0) / top
                yield kernel, slope, sines, top / (width * math.sqrt(TURN))
            else:
                kernel = gaussian(chords / width)
                yield kernel, kernel * sines / width**2, sines, 1 / (TURN * i0e(width**-2))


def _gathered(angles: np.ndarray, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    if len(angles) <= count:
        return np.array([y**0, y, y**2]), angles
    moments = Lattice(0, TURN / count, count + 1, slice(None)).moments(angles, y)
    moments[:, 0] += moments[:, -1]
    return moments[:, :-1], np.arange(count) * TURN / count


def _density_cells(kernel: np.ndarray, slope: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The estimate and its variance, for each set of counts."""
    points = counts.sum(axis=-1, keepdims=True)
    estimate = counts @ slope.T / points
    return estimate, np.maximum(counts @ slope.T**2 / points - estimate**2, 0) / points


def _pair_cells(kernel: np.ndarray, sines: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, ...]:
    """The slope of y against the sine, its sandwich variance and the level, for each set of moments."""
    counts, sums, _ = moments
    s0, s1, s2, t0, t1 = (
        one @ (kernel * sines**k).T for one, k in ((counts, 0), (counts, 1), (counts, 2), (sums, 0), (sums, 1))
    )
    centre = s1 / s0
    spread = np.where(s2 - s1 * centre > 1e-9 * s2, s2 - s1 * centre, np.nan)
    slope = (t1 - t0 * centre) / spread
    a = t0 / s0 - slope * centre
    c, y, yy = (
        [one @ (kernel**2 * sines**k).T for k in range(top)] for one, top in zip(moments, (5, 4, 3), strict=True)
    )
    r = [
        yy[k] - 2 * (a * y[k] + slope * y[k + 1]) + a * a * c[k] + 2 * a * slope * c[k + 1] + slope**2 * c[k + 2]
        for k in range(3)
    ]
    return slope, np.maximum(r[2] - 2 * centre * r[1] + centre**2 * r[0], 0) / spread**2, a


def _bootstrap_t(estimates: np.ndarray, variances: np.ndarray, significance: float) -> np.ndarray:
    """The published pointwise rule, from the data (first) and their resamples. Gives the class."""
    sd = np.sqrt(variances)
    t = standardised(estimates[1:] - estimates[0], sd[1:], np.isfinite(estimates[1:]))
    low, high = np.quantile(t, [significance / 2, 1 - significance / 2], axis=0, method="inverted_cdf")
    return (estimates[0] > high * sd[0]).astype(np.int8) - (estimates[0] < low * sd[0])


def _pair_weights(
    circle: Circle, kernel: np.ndarray, sines: np.ndarray, pool: np.ndarray, floor: float
) -> list[np.ndarray]:
    """The level, the weights of the slope, and the nodes' residual sizes and variances: pooled, and their own."""
    counts, sums, squares = circle.moments
    ess = kernel @ counts
    centre = (kernel * sines) @ counts / ess
    levers = kernel * (sines - centre[:, None])
    spread = (levers * sines) @ counts
    weights = levers * standardised(np.ones(1), spread, spread > 1e-9 * ess)[:, None]
    level = kernel @ sums / ess - centre * (weights @ sums)
    fitted, size = (np.interp(circle.nodes, circle.grid[:-1], one[:-1], period=TURN) for one in (level, ess))
    free = np.clip(1 - 1.3 / size, 0.1, 1)  # (2 - 1/√2) / ESS of a residual's variance is lost to the fit
    own = np.maximum(squares - fitted * (2 * sums - fitted * counts), 0) / free + floor * counts
    pooled = np.interp(circle.nodes, circle.grid[:-1], (pool @ own / (pool @ counts))[:-1], period=TURN) * counts
    return [level, weights, np.sqrt((sums - counts * fitted) ** 2 / free + floor * counts), pooled, own]


def _plan(x: np.ndarray, period: float, options: Options) -> Plan:
    widths = options.get("bandwidths")
    finest = np.inf if widths is None else max(np.min(np.asarray(widths, float)), 1e-300)
    start, stop, count = options.get("grid") or (
        0,
        period,
        int(np.clip(2 * period / finest + 1, LOCATIONS, MAX_LOCATIONS)),
    )
    if abs((stop - start) / period - 1) > 1e-3:
        raise UsageError(f"the grid must go once round the circle, as 0:{period:g}:N does")
    rule = options.get("threshold") or "bootstrap-global"
    own = Options(grid=(start, start + period, count), resamples=options.get("resamples") or RESAMPLES, threshold=None)
    plan = up_to(make_plan(np.array([start, stop]), "global", MAX_LOCATIONS, **(options | own)), 0.25, options)
    if plan.bandwidths[-1] > period:
        raise UsageError(f"a bandwidth cannot be wider than the period, {period:g}")
    return replace(plan, threshold=rule)


def circular(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    kernel: str = "vonmises",
    period: float | None = None,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the density of angles x, or the smooth of y against them, rises or falls.

    The ``period`` is 2 pi unless given. A von Mises kernel of concentration k has the bandwidth 1/√k radians.
    ``threshold="bootstrap-pointwise"`` is the published rule, which makes no allowance for the many tests.
    """
    checks.one_of("kernel", kernel, ("vonmises", "wrapped"))
    x, values = checks.complete(x, np.zeros(np.shape(x)) if y is None else y)
    if period is None and np.ptp(x) > TURN * 1.001:
        raise BadInputError(f"the angles run from {x.min():g} to {x.max():g}, so give their period: 360 for degrees")
    plan = _plan(x, period := period or TURN, options)
    x, radians, random = plan.grid[0] + (x - plan.grid[0]) % period, TURN / period, plan.random()
    order = np.lexsort((values, x))
    gathered = _gathered(
        (x[order] - plan.grid[0]) * radians, values[order] - values.mean(), max(NODES, 2 * len(plan.grid))
    )
    circle = Circle(*gathered, (plan.grid - plan.grid[0]) * radians, kernel == "wrapped")
    counts, widths, pointwise = circle.moments[0], plan.bandwidths * radians, plan.threshold == "bootstrap-pointwise"
    cases = random.multinomial(len(x), counts / counts.sum(), plan.resamples) if y is None or pointwise else None
    changes = flips(random, (plan.resamples, len(counts))) if cases is None else cases - counts
    pools = replace(circle, wrapped=False).kernels(np.maximum(widths, POOLED_SPACINGS * TURN / len(x)))
    rows, maxima, classes = [], [], []
    for near, slope, sines, height in circle.kernels(widths):
        ess, scores = near @ counts, np.ones(1)
        if y is None:
            weights, smooth = slope * height * radians / len(x), ess * height * radians / len(x)
            estimate, (variance, correlation) = weights @ counts, spread_of(weights, counts)
            variance = np.maximum(variance - estimate**2 / len(x), 0)
        else:
            level, weights, scores, pooled, own = _pair_weights(
                circle, near, sines, next(pools)[0], scatter.rounding(values)
            )
            smooth, estimate, (variance, correlation) = (
                level + values.mean(),
                weights @ circle.moments[1],
                spread_of(weights, pooled),
            )
            variance = np.maximum(variance, weights**2 @ own)
        rows.append([smooth, estimate * radians, np.sqrt(variance) * radians, ess, correlation])
        if pointwise:
            shares = np.vstack([counts, counts + changes]) / np.maximum(counts, 1e-300)
            with np.errstate(invalid="ignore", divide="ignore"):
                cells = (
                    _density_cells(near, slope, shares * counts)
                    if y is None
                    else _pair_cells(near, sines, circle.moments[:, None] * shares)
                )
            classes.append(_bootstrap_t(cells[0], cells[1], plan.significance))
        elif plan.threshold.startswith("bootstrap"):
            spread = variance if y is None else weights**2 @ scores**2
            scaled = standardised(weights * scores, np.sqrt(spread)[:, None], ess[:, None] >= MIN_ESS)
            scaled = np.where(np.abs(scaled) > 1e-9, scaled, 0).astype(np.float32)
            maxima.append(np.abs(changes.astype(np.float32) @ scaled.T).max(axis=1))
    smooth, estimate, sd, ess, correlation = np.array(rows).swapaxes(0, 1)
    usable = (ess >= MIN_ESS) & (sd > 0)
    multiplicity = thresholds.Multiplicity(
        thresholds.correlated_tests(correlation, usable),
        thresholds.block_tests(len(x), ess, usable),
        lambda: np.array(maxima, float).T,
    )
    info = {"points": len(x), "noise": "sampling" if y is None else "local", "threshold": plan.threshold}
    parts = {"smooth": smooth, "ess": ess, "tables": shown(x, None if y is None else values), "info": info}
    rule = replace(plan, threshold="pointwise") if pointwise else plan
    found = judged_map("circular", rule, estimate, sd, usable, multiplicity, period=period, **parts)
    if pointwise:
        return find_features(replace(found, classes=signs(np.array(classes), np.zeros(1), usable), threshold=None))
    return found
