"""Feature significance: the modes of a density in up to four dimensions (Duong et al. 2008)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, chdtri

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images.arguments import checked_widths, ladder
from solarseg_cli.scalespace.images.clouds import (
    DRAWN_POINTS,
    binned,
    column_names,
    complete_rows,
    convolved,
    without_strays,
)
from solarseg_cli.scalespace.images.layers import PLANE_CELLS
from solarseg_cli.scalespace.images.shapes import PEAK, SLOPE
from solarseg_cli.scalespace.images.summits import Summits
from solarseg_cli.scalespace.images.truncation import Inside
from solarseg_cli.scalespace.result import MIN_ESS, SPARSE, UNDECIDED, Axis, ScaleSpace

LEGEND = {UNDECIDED: "undecided", SLOPE: "slope", SPARSE: "too sparse", PEAK: "modal region"}
NODES = {1: 401, 2: 151, 3: 51, 4: 25}  # a side, by dimension
MAX_NODES, COMPONENTS = 4_000_000, 3
RULES = ("global", "hochberg")
MARGIN, CUT = 3.7, 4  # bandwidths: of the grid beyond the data, and of a kernel plus its order, as in R's feature
FURTHEST_SD, WIDEST = 8, 0.85  # our choices: of the default grid, and the largest default bandwidth


@dataclass(frozen=True)
class Tests:
    """At one scale. The statistics are those of the tested nodes."""

    density: np.ndarray
    tested: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray
    hessian: np.ndarray  # (row, column, node)
    ess_per_density: float


def _tests(counts: np.ndarray, steps: np.ndarray, widths: np.ndarray, total: int) -> Tests:
    d = counts.ndim

    def derivative(*axes: int) -> np.ndarray:
        """Times the widths along those axes."""
        orders, taps = np.bincount(np.array(axes, int), minlength=d), []
        for size, step, width, order in zip(counts.shape, steps, widths, orders, strict=True):
            u = np.arange(1 - size, size) * step / width
            bell = np.exp(-u * u / 2) * (np.abs(u) <= CUT + orders.max()) / (math.sqrt(2 * math.pi) * width)
            taps.append((1, -u, u * u - 1)[order] * bell)
        return convolved(counts, taps) / total

    density, per_density = derivative(), total * (2 * math.pi) ** (d / 2) * widths.prod()
    tested = density * per_density >= MIN_ESS
    variance = density[tested] / (total * (2 * math.sqrt(math.pi)) ** d * widths.prod())
    hessian = np.empty((d, d, len(variance)))
    for j, k in combinations_with_replacement(range(d), 2):
        hessian[j, k] = hessian[k, j] = derivative(j, k)[tested]
    gradient = sum(derivative(j)[tested] ** 2 for j in range(d)) / (variance / 2)
    # The pure derivatives have covariance 2 I + 1, whose inverse is (I - 1 / (d + 2)) / 2.
    curvature = (np.einsum("jkn,jkn->n", hessian, hessian) - np.trace(hessian) ** 2 / (d + 2)) / (variance / 2)
    return Tests(density, tested, gradient, curvature, hessian, per_density)


def _hochberg(statistics: np.ndarray, dof: int, significance: float) -> float:
    """The statistic from which a node is flagged. Only those between two easy bounds need their p-value."""
    count = max(len(statistics), 1)
    sure = np.count_nonzero(statistics >= (strict := chdtri(dof, significance / count)))
    hopeful = int(np.count_nonzero(statistics >= chdtri(dof, significance)))
    lenient = chdtri(dof, significance / min(count - hopeful + 1, count))
    unsure = np.sort(statistics[(statistics >= lenient) & (statistics < strict)])[::-1]
    passed = np.flatnonzero(chdtrc(dof, unsure) <= significance / (count - sure - np.arange(len(unsure))))
    rejected = sure + (passed[-1] + 1 if len(passed) else 0)
    return float(chdtri(dof, significance / min(count - rejected + 1, count)))


def _concave(hessians: np.ndarray) -> np.ndarray:
    """By elimination: every pivot is negative."""
    concave = np.ones(hessians.shape[-1], bool)
    while len(hessians):
        concave &= (pivot := hessians[0, 0]) < 0
        hessians = hessians[1:, 1:] - hessians[1:, :1] * hessians[:1, 1:] / np.where(concave, pivot, -np.inf)
    return concave


def _projection(points: np.ndarray, components: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The origin and the axes of the space that is searched."""
    d = points.shape[1]
    count = components or (d if d <= max(NODES) else COMPONENTS)
    if not 1 <= count <= min(d, max(NODES)):
        raise UsageError(f"components must be from 1 to {min(d, max(NODES))}")
    if count == d:
        return np.zeros(d), np.eye(d)
    spreads, axes = np.linalg.eigh(np.cov(points.T))
    axes = axes[:, spreads > 1e-10 * spreads[-1]][:, ::-1][:, :count]
    return points.mean(axis=0), axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def _grid(
    at: np.ndarray, units: np.ndarray, bandwidths: ArrayLike | None, cells: Sequence[int] | None
) -> tuple[list[np.ndarray], np.ndarray]:
    sides = np.resize(cells or NODES[at.shape[1]], at.shape[1])
    if sides.min() < 8 or sides.max() > 2001 or math.prod(sides.tolist()) > MAX_NODES:
        raise UsageError(f"the grid takes 8 to 2,001 nodes a side, and {MAX_NODES:,} in all")
    middle, reach = at.mean(axis=0), FURTHEST_SD * at.std(axis=0)
    low, high = np.maximum(at.min(axis=0), middle - reach), np.minimum(at.max(axis=0), middle + reach)
    # The narrowest bandwidth is a step of the grid, whose margins grow with it.
    least = float(((high - low) / units / np.maximum(sides - 1 - 2 * MARGIN, 2)).max())
    if bandwidths is None:
        widths = ladder(max(least, 0.1), WIDEST)
    else:
        widths = checked_widths(bandwidths, least / 3, 1e3 * least, " for this grid")
    margin = MARGIN * widths[0] * units
    return [np.linspace(*ends) for ends in zip(low - margin, high + margin, sides, strict=True)], widths


def features(
    points: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    components: int | None = None,
    bandwidths: ArrayLike | None = None,
    units: ArrayLike | None = None,
    cells: Sequence[int] | None = None,
    significance: float = 0.05,
    threshold: str = "global",
    inside: Inside | None = None,
) -> ScaleSpace:
    """Where the density of the rows slopes, and where it has a mode. More than four columns are projected to three.

    A bandwidth is a multiple of ``units``, by default each axis's standard deviation. If only points for which
    ``inside`` holds could be in the sample, a dip that lies outside does not part two modes.
    """
    checks.one_of("threshold", threshold, RULES)
    checks.share("significance", significance)
    names, (points,) = column_names(names, points), complete_rows(points)
    points, remarks = without_strays(points)
    origin, axes = _projection(points, components)
    at, d = (points - origin) @ axes, axes.shape[1]
    scales = at.std(axis=0, ddof=1) if units is None else np.resize(np.asarray(units, float), d)
    if not scales.min() > 0:
        raise BadInputError("the units of the bandwidths must be positive")
    nodes, widths = _grid(at, scales, bandwidths, cells)
    counts, steps = binned(at, nodes), np.array([axis[1] - axis[0] for axis in nodes])

    level = significance / (2 * len(widths)) if threshold == "global" else significance
    classes, limits = np.full((len(widths), *counts.shape), SPARSE, np.int8), np.zeros((2, len(widths)))
    planes = np.full((3, *classes.shape), np.nan, np.float32) if classes.size <= PLANE_CELLS else None
    summits = Summits(nodes, scales, None if inside is None else lambda own: inside(own @ axes.T + origin))
    for row, width in enumerate(widths.tolist()):
        own = _tests(counts, steps, width * scales, len(at))
        limits[:, row] = _hochberg(own.gradient, d, level), _hochberg(own.curvature, d * (d + 1) // 2, level)
        codes, curved = (
            (own.gradient >= limits[0, row]).astype(np.int8),
            np.flatnonzero(own.curvature >= limits[1, row]),
        )
        curved = curved[own.hessian.diagonal()[curved].max(axis=1) < 0]
        codes[curved[_concave(own.hessian[..., curved])]] = PEAK
        classes[row][own.tested] = codes
        summits.add(width, own.density, classes[row] == PEAK, own.ess_per_density)
        if planes is not None:
            planes[0, row], planes[1, row][own.tested], planes[2, row][own.tested] = (
                own.density,
                own.curvature,
                own.gradient,
            )

    labels = names if d == len(names) else [f"component_{k + 1}" for k in range(d)]
    places, table = summits.table()
    whole = dict(zip(names, (places @ axes.T + origin).T, strict=True)) | dict(zip(labels, places.T, strict=True))
    info = {"points": len(at), "threshold": threshold, "significance": significance, "modes": summits.counts}
    return ScaleSpace(
        "features",
        classes,
        Axis("bandwidth", widths, "sd" if units is None else "", log=True),
        tuple(Axis(*pair) for pair in zip(labels, nodes, strict=True)),
        smooth=None if planes is None else planes[0],
        statistic=None if planes is None else planes[1],
        threshold=limits[1],
        legend=LEGEND,
        features={"kind": np.full(len(places), "mode")} | whole | table,
        info=info
        | {"gradient_threshold": limits[0].tolist(), "columns": names, "regions": summits.regions, "remarks": remarks},
        arrays={"projection": axes} | ({} if planes is None else {"gradient_statistic": planes[2]}),
        tables={"data": dict(zip(labels, at[:: math.ceil(len(at) / DRAWN_POINTS)].T, strict=True))},
    )
