"""The slopes of broken lines, after Li and Xu (2015)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace import checks, scatter, thresholds
from solarseg_cli.scalespace.binning import Lattice
from solarseg_cli.scalespace.correlation import confirmed
from solarseg_cli.scalespace.curves.ringing import Nodes
from solarseg_cli.scalespace.curves.splines import Knots
from solarseg_cli.scalespace.features import find_features
from solarseg_cli.scalespace.grids import Plan, make_plan
from solarseg_cli.scalespace.maps import shown, standardised
from solarseg_cli.scalespace.result import MIN_ESS, Axis, ScaleSpace, signs

MAX_SEGMENTS = 256
RULES = ("global", "fdr-global", "fdr", "hochberg", "pointwise")
BANDWIDTH_PER_LENGTH = 0.4  # the Gaussian whose slope is about as noisy as a segment's


class Line(NamedTuple):
    """The values at the knots, and what is known of each segment."""

    values: np.ndarray
    slope: np.ndarray
    sd: np.ndarray
    score: np.ndarray
    points: np.ndarray


def _line(x: np.ndarray, y: np.ndarray, count: int, variances: np.ndarray | None, dof: float, nodes: Knots) -> Line:
    """With no ``variances``, the noise is that of the residuals."""
    lattice = Lattice(x[0], (x[-1] - x[0]) / count, count + 1, slice(None))
    hats = lattice.matrix(x)
    inverse = np.linalg.inv((hats @ hats.T).toarray() + 1e-11 * np.eye(count + 1))  # a knot with no points stays at 0
    values, differences = inverse @ (hats @ y), np.diff(inverse, axis=0) / lattice.step
    free = max(len(x) - count - 1, 1)
    misfit = np.sum((y - hats.T @ values) ** 2) / free  # a line with too few knots swings about a sharp feature
    own = np.full(len(x), misfit) if variances is None else variances + max(misfit - variances.mean(), 0)
    own += scatter.rounding(y)
    variance = np.vecdot(differences @ (hats * own @ hats.T).toarray(), differences)
    slope, sd = np.diff(values) / lattice.step, np.sqrt(np.maximum(variance, 0))
    determined, ones = np.abs(differences).max(axis=1) * lattice.step < 1e6, np.ones(len(x))
    dof = free if variances is None else dof
    at_nodes = Nodes(nodes.shares @ ones, nodes.sums(x, y, ones), nodes.shares @ own)
    score = thresholds.normal_score(standardised(slope, sd, determined), dof)
    score = at_nodes.confirm(score, differences @ lattice.matrix(nodes.places), dof)
    return Line(values, slope, sd, score, np.bincount(lattice.place(x)[0], minlength=count) * determined)


def _limits(lines: list[Line], rule: str, significance: float) -> np.ndarray:
    p = [2 * ndtr(-np.abs(line.score[line.points >= MIN_ESS])) for line in lines]
    if rule in ("global", "pointwise"):
        return thresholds.quantile_for(np.full(len(p), sum(map(len, p)) if rule == "global" else 1), significance)
    p = [np.concatenate(p)] * len(p) if rule == "fdr-global" else p
    return -ndtri(np.array([thresholds.step_up(one, significance, rule.removesuffix("-global")) for one in p]) / 2)


def knots(
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise: str | None = None,
    error: ArrayLike | None = None,
    knots: ArrayLike | None = None,
    threshold: str = "global",
    significance: float = 0.05,
    grid: tuple[float, float, int] | None = None,
) -> ScaleSpace:
    """Which segments of a broken line rise or fall, for 2, 3, 5, 9... evenly spaced ``knots``.

    The published test is ``noise="constant"``, from the residuals of each row, with ``threshold="fdr"``.
    """
    checks.one_of("threshold", threshold, RULES)
    x, y, *errors = scatter.ordered(x, y, error)
    frame = make_plan(x, grid=grid, significance=significance)
    places, (x, y, *errors) = frame.grid, frame.without_strays(x, y, *errors)
    variances, name = scatter.point_variances(x, y, noise, *errors)
    usual = 2 ** np.arange(int(np.log2(min(len(x) / MIN_ESS, MAX_SEGMENTS))) + 1)
    counts = np.unique(usual if knots is None else np.asarray(knots, int) - 1)[::-1]
    if counts[-1] < 1 or counts[0] > MAX_SEGMENTS:
        raise UsageError(f"the numbers of knots must be from 2 to {MAX_SEGMENTS + 1}")
    known, nodes = None if name == "constant" else variances, Knots.of(x, 2 * MAX_SEGMENTS + 1)
    lines = [_line(x, y - y.mean(), count, known, scatter.freedom(len(x), name), nodes) for count in counts]
    share, lengths = (places - x[0]) / (x[-1] - x[0]), (x[-1] - x[0]) / counts
    cells = [np.clip(share * count, 0, count - 1).astype(int) for count in counts]
    estimate, sd, z, ess = np.stack([np.array(line[1:])[:, at] for line, at in zip(lines, cells, strict=True)], axis=1)
    usable, limits = (ess >= MIN_ESS) & (np.abs(share - 0.5) <= 0.5 + 1e-9), _limits(lines, threshold, significance)
    smooth = y.mean() + np.array([np.interp(share, np.linspace(0, 1, len(one.values)), one.values) for one in lines])
    found = ScaleSpace(
        "knots",
        signs(z, limits, usable),
        Axis("length", lengths, log=True),
        (Axis("x", places),),
        smooth=np.where(ess > 0, smooth, np.nan),
        estimate=estimate,
        sd=sd,
        statistic=np.where(usable, z, np.nan),
        ess=ess,
        threshold=limits,
        info={"points": len(x), "noise": name, "threshold": threshold, "significance": significance},
        tables=shown(x, y),
    )
    found = find_features(found).noting(knots=(counts + 1).tolist(), **frame.info)
    plan = Plan(places, BANDWIDTH_PER_LENGTH * lengths, significance, threshold)
    return found if noise or errors else confirmed(found, x, y, plan, name)
