"""Geostatistical S³: a low-rank thin-plate spline through scattered values (after Ganguli and Wand 2004, 2007)."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, KDTree, QhullError

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import limits as rules
from solarseg_cli.scalespace.images.arguments import Options, ladder
from solarseg_cli.scalespace.images.clouds import complete_rows
from solarseg_cli.scalespace.images.fitting import FAMILIES, Fit, variances
from solarseg_cli.scalespace.images.gaussian import DX, DY, HESSIAN_SCALE, SHAPE_ORDERS, Order
from solarseg_cli.scalespace.images.layers import Canvas
from solarseg_cli.scalespace.images.plots import Limits, Plot, plot_over
from solarseg_cli.scalespace.images.radial import QUADRATIC, Basis, spread_out
from solarseg_cli.scalespace.images.relief import Relief
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.result import MIN_ESS, ScaleSpace

CELLS, MAX_KNOTS, MAX_POINTS, MAX_GRID_CELLS = 40, 150, 200_000, 160**2
POINTS_PER_KNOT, LEAST_POINTS = 4, 48
ECHO, ECHO_WIDTHS = 0.6, 5  # measured: a ring has up to about half of the curvature at its centre, within this reach


def _tested(plot: Plot, cells: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The cells inside the hull and near enough points, as a mask and as (x, y); and the hull's area."""
    try:
        hull = ConvexHull(cells)
    except QhullError:
        raise BadInputError("the points lie on a line") from None
    places = np.indices(plot.shape)[::-1].reshape(2, -1).T.astype(float)
    spacing = np.median(KDTree(knots).query(knots, 2)[0][:, 1])
    tested = (places @ hull.equations[:, :2].T + hull.equations[:, 2] <= 1e-9).all(axis=1)
    tested &= KDTree(cells).query(places, [MIN_ESS])[0][:, 0] <= 2 * spacing
    if not tested.any():
        raise BadInputError("no cell of the grid lies among the points")
    return tested.reshape(plot.shape), places[tested], float(hull.volume)


def _shaper(noises: np.ndarray) -> Callable[[np.ndarray], Shape]:
    """From (derivative, cell, white noise) to the statistics of derivatives that are (derivative, ..., cell)."""

    by_order = dict(zip(SHAPE_ORDERS, noises, strict=True))

    def covariance(a: Order, b: Order) -> np.ndarray:
        return np.einsum("ck,ck->c", by_order[a], by_order[b])

    yy, xy, xx = covariance(DY, DY), covariance(DY, DX), covariance(DX, DX)
    sd = np.sqrt(sum(weight * covariance(*pair) for pair, weight in HESSIAN_SCALE.items()))

    def shape(d: np.ndarray) -> Shape:
        wald = d[0] ** 2 / yy + (d[1] - xy / yy * d[0]) ** 2 / (xx - xy * xy / yy)
        return Shape(d[0], d[1], d[2], d[3], d[4], wald, sd)

    return shape


def _echoes(shape: Shape, width: float) -> np.ndarray:
    """The cells whose curvature may be only the spline's ringing beside a far stronger one of the other sign."""
    bend, reach = shape.curvature, math.ceil(ECHO_WIDTHS * width)
    above, below = (cv2.dilate(sign * bend, np.ones((2 * reach + 1,) * 2, np.uint8)) for sign in (1, -1))
    return np.abs(bend) < ECHO * np.where(bend > 0, below, above)


def scattered(
    points: ArrayLike,
    values: ArrayLike,
    *,
    error: ArrayLike | None = None,
    family: str = "gaussian",
    bandwidths: ArrayLike | None = None,
    cells: tuple[int, ...] | None = None,
    limits: Limits | None = None,
    significance: float = 0.05,
    threshold: str = rules.SIMULATED[0],
    resamples: int = rules.RESAMPLES,
    min_contrast: float = 0.0,
    seed: int = 0,
) -> ScaleSpace:
    """The classes of ``s3`` for values at (x, y) rows, on the scale of the family's link.

    A bandwidth h, in the unit of x, is the fit with as many degrees of freedom as a Gaussian smooth: area / 2 pi h².
    """
    checks.one_of("family", family, FAMILIES)
    checks.one_of("threshold", threshold, rules.SIMULATED)
    points, y, *errors = complete_rows(points, values, *([] if error is None else [error]), least=LEAST_POINTS)
    law, plot = FAMILIES[family], plot_over(points, CELLS, 0, cells, limits)
    if len(y) > MAX_POINTS or math.prod(plot.shape) > MAX_GRID_CELLS:
        raise BadInputError(f"the limits are {MAX_POINTS:,} points and 160 x 160 cells; bin more into an image, for s3")
    if y.min() < law.allowed[0] or y.max() > law.allowed[1] or (family != "gaussian" and not np.ptp(y)):
        raise BadInputError(f"{family} values must vary, and lie from {law.allowed[0]:g} to {law.allowed[1]:g}")
    if errors and (family != "gaussian" or errors[0].min() <= 0):
        raise UsageError("errors are for the gaussian family, and must be positive")
    at = plot.in_cells(points)
    knots = spread_out(at, min(MAX_KNOTS, len(y) // POINTS_PER_KNOT))
    tested, places, area = _tested(plot, at, knots)
    basis, unit = Basis(at, knots), (float(y.std()) or 1.0) if family == "gaussian" else 1.0
    most = basis.design.shape[1] * 2 / 3
    finest, widest = (math.sqrt(area / (2 * math.pi * dof)) for dof in (most, QUADRATIC + 0.5))
    widths = ladder(finest, widest) if bandwidths is None else plot.widths(bandwidths, 0.85 * finest)

    y, variance, dof = y / unit, np.ones(len(y)), math.inf
    if family == "gaussian":
        variance, dof = ((errors[0] / unit) ** 2, dof) if errors else variances(basis, at, knots, y)
    noise = math.sqrt(np.median(variance))
    weights = noise**2 / variance
    random, on_grid = np.random.default_rng(seed), basis.derivatives(places)
    white = random.standard_normal((resamples, basis.design.shape[1]), np.float32)
    white *= np.sqrt(dof / random.chisquare(dof, (resamples, 1))) if math.isfinite(dof) else 1

    fits, maxima = [], []
    for width in widths.tolist():
        fit = Fit(basis, y, weights, law, area / (2 * math.pi * width**2))
        scales = (width ** np.array([1, 1, 2, 2, 2]))[:, None]
        noises = on_grid[1:].astype(np.float32) @ fit.root.astype(np.float32) * scales[..., None].astype(np.float32)
        null = (shaper := _shaper(noises))(white @ noises.transpose(0, 2, 1))
        maxima.append([null.wald.max(axis=1), null.statistic.max(axis=1)])
        fits.append((on_grid[0] @ fit.coefficients, shaper(on_grid[1:] @ fit.coefficients * scales / noise)))
    laws = [rules.GRADIENT, rules.CURVATURE]
    found = rules.for_rows(laws, widths, threshold, significance, lambda: np.transpose(maxima, (1, 2, 0)))

    def spread(own: np.ndarray, fill: float = 0.0) -> np.ndarray:
        plane = np.full(plot.shape, fill, float)
        plane[tested] = own
        return plane

    canvas = Canvas.whole(plot.shape, unit=unit * noise, least_level=1.0)
    relief = Relief(canvas, widths, found, Options(min_contrast=min_contrast, planes=True))
    for row, (smooth, s) in enumerate(fits):
        dy, dx, dyy, dxy, dxx, wald = map(spread, (s.dy, s.dx, s.dyy, s.dxy, s.dxx, s.wald))
        shape = Shape(dy, dx, dyy, dxy, dxx, wald, spread(s.sd, 1))
        relief.add(row, spread(smooth / noise, np.nan), shape.rows, tested, echoes=_echoes(shape, float(widths[row])))
    estimated = "constant" if math.isfinite(dof) else "local"
    info = {"noise": "given" if errors else estimated if family == "gaussian" else family, "knots": len(knots)}
    picture = spread(fits[0][0] / noise, np.nan)
    result = relief.finished("scattered", picture, threshold=threshold, significance=significance, **info)
    return plot.label(result, points, y * unit)
