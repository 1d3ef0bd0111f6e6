"""Maps round a circle: CircSiZer (Oliveira et al. 2014) and WSiZer (after Huckemann et al. 2014)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import i0e

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.correlation import confirmed, is_open
from solarseg_cli.scalespace.curves.bootstrap_t import density_cells, interval_signs, pair_cells
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import Options, Plan, make_plan, up_to
from solarseg_cli.scalespace.linear import gaussian, spread_of
from solarseg_cli.scalespace.maps import judged_map, reciprocal, shown, standardised
from solarseg_cli.scalespace.noise import POOLED_SPACINGS
from solarseg_cli.scalespace.resampling import require_room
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


class Row(NamedTuple):
    """One bandwidth, per radian. A resample moves the estimate by its changes at the nodes times ``influence``."""

    smooth: np.ndarray
    estimate: np.ndarray
    variance: np.ndarray
    ess: np.ndarray
    correlation: np.ndarray
    influence: np.ndarray  # (location, node), in standard deviations


def _density_row(counts: np.ndarray, kernel: np.ndarray, slope: np.ndarray, height: float) -> Row:
    ess, weights = kernel @ counts, slope * height / counts.sum()
    estimate, (squares, correlation) = weights @ counts, spread_of(weights, counts)
    variance = np.maximum(squares - estimate**2 / counts.sum(), 0)
    influence = standardised(weights, np.sqrt(variance)[:, None], ess[:, None] >= MIN_ESS)
    return Row(ess * height / counts.sum(), estimate, variance, ess, correlation, influence)


def _pair_row(circle: Circle, kernel: np.ndarray, sines: np.ndarray, pool: np.ndarray, floor: float) -> Row:
    """A local fit on the sine of the angle, with the noise model ``local``."""

    def at_nodes(values: np.ndarray) -> np.ndarray:
        return np.interp(circle.nodes, circle.grid[:-1], values[:-1], period=TURN)

    counts, sums, squares = circle.moments
    ess = kernel @ counts
    centre = (kernel * sines) @ counts / ess
    levers = kernel * (sines - centre[:, None])
    spread = (levers * sines) @ counts
    weights = levers * reciprocal(spread, spread > 1e-9 * ess)[:, None]
    level = kernel @ sums / ess - centre * (weights @ sums)
    fitted, free = at_nodes(level), np.clip(1 - 1.3 / at_nodes(ess), 0.1, 1)  # the fit takes (2 - 1/√2) / ESS
    own = np.maximum(squares - fitted * (2 * sums - fitted * counts), 0) / free + floor * counts
    pooled, correlation = spread_of(weights, at_nodes(pool @ own / (pool @ counts)) * counts)
    flipped = weights * np.sqrt((sums - counts * fitted) ** 2 / free + floor * counts)
    influence = standardised(flipped, np.linalg.norm(flipped, axis=1, keepdims=True), ess[:, None] >= MIN_ESS)
    return Row(level, weights @ sums, np.maximum(pooled, weights**2 @ own), ess, correlation, influence)


def _rows(circle: Circle, plan: Plan, widths: np.ndarray, floor: float | None) -> Iterator[tuple[Row, np.ndarray]]:
    """Each row with what the bootstrap gives: its maxima, or for the pointwise rule its classes.

    ``floor`` is the least variance of y, and None for a density.
    """
    counts, random, pointwise = circle.moments[0], plan.random(), plan.threshold == "bootstrap-pointwise"
    if floor is None or pointwise:
        changes = random.multinomial(round(counts.sum()), counts / counts.sum(), plan.resamples) - counts
    else:
        changes = random.standard_normal((plan.resamples, len(counts)))  # signs alone give too short a tail
    single = changes.astype(np.float32)
    resamples = circle.moments[:, None] * (np.vstack([counts, counts + changes]) / np.maximum(counts, 1e-300))
    pools = replace(circle, wrapped=False).kernels(np.maximum(widths, POOLED_SPACINGS * TURN / counts.sum()))
    for kernel, slope, sines, height in circle.kernels(widths):
        if floor is None:
            row = _density_row(counts, kernel, slope, height)
        else:
            row = _pair_row(circle, kernel, sines, next(pools)[0], floor)
        if pointwise:
            cells = density_cells(slope, resamples[0]) if floor is None else pair_cells(kernel, sines, resamples)
            yield row, interval_signs(*cells, plan.significance)
        else:
            influence = np.where(np.abs(row.influence) > 1e-9, row.influence, 0).astype(np.float32)
            yield row, np.abs(single @ influence.T).max(axis=1)


def _plan(x: np.ndarray, period: float, options: Options) -> Plan:
    widths = options.get("bandwidths")
    finest = np.inf if widths is None else max(np.min(checks.numbers("bandwidths", widths)), 1e-300)
    start, stop, count = options.get("grid") or (
        0,
        period,
        int(np.clip(2 * period / finest + 1, LOCATIONS, MAX_LOCATIONS)),
    )
    if abs((stop - start) / period - 1) > 1e-3:
        raise checks.LengthError("the grid must go once round the circle: its stop must be {} after its start", period)
    rule = options.get("threshold") or "bootstrap-global"
    own = Options(grid=(start, start + period, count), resamples=options.get("resamples") or RESAMPLES, threshold=None)
    plan = up_to(make_plan(np.array([start, stop]), "global", MAX_LOCATIONS, **(options | own)), 0.25, options)
    require_room(plan)
    if plan.bandwidths[-1] > period:
        raise checks.LengthError("a bandwidth cannot be wider than the period, {}", period)
    return replace(plan, threshold=rule)


def circular(
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    kernel: str = "vonmises",
    period: float | None = None,
    noise: str | None = None,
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
    plan = _plan(x, period := float(checks.numbers("period", period or TURN)), options)
    x, radians = plan.grid[0] + (x - plan.grid[0]) % period, TURN / period
    order, nodes = np.lexsort((values, x)), max(NODES, 2 * len(plan.grid))
    gathered = _gathered((x[order] - plan.grid[0]) * radians, values[order] - values.mean(), nodes)
    circle = Circle(*gathered, (plan.grid - plan.grid[0]) * radians, kernel == "wrapped")
    rows = _rows(circle, plan, plan.bandwidths * radians, None if y is None else scatter.rounding(values))
    planes, resampled = map(np.array, zip(*((row[:5], result) for row, result in rows), strict=True))
    smooth, estimate, variance, ess, correlation = planes.swapaxes(0, 1)
    smooth = smooth * radians if y is None else smooth + values.mean()
    estimate, sd = (plane * radians ** (2 if y is None else 1) for plane in (estimate, np.sqrt(variance)))
    pointwise = plan.threshold == "bootstrap-pointwise"
    usable = (ess >= MIN_ESS) & (sd > 0)
    multiplicity = thresholds.Multiplicity(
        thresholds.correlated_tests(correlation, usable),
        thresholds.block_tests(len(x), ess, usable),
        lambda: resampled.T.astype(float),
    )
    info = {"points": len(x), "noise": "sampling" if y is None else "local", "threshold": plan.threshold}
    parts = {"smooth": smooth, "ess": ess, "tables": shown(x, None if y is None else values), "info": info}
    rule = replace(plan, threshold="pointwise") if pointwise else plan
    found = judged_map("circular", rule, estimate, sd, usable, multiplicity, period=period, **parts)
    if pointwise:
        found = find_features(replace(found, classes=signs(resampled, np.zeros(1), usable), threshold=None))
    return confirmed(found, x, values, plan) if is_open(noise) and y is not None else found
