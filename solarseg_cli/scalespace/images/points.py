"""S³ for the density of points in a plane (Godtliebsen, Marron and Chaudhuri 2002)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace.images import gaussian as g
from solarseg_cli.scalespace.images import limits as rules
from solarseg_cli.scalespace.images.arguments import MIN_WIDTH_PX, Options, ladder
from solarseg_cli.scalespace.images.clouds import binned, complete_rows, convolved, without_strays
from solarseg_cli.scalespace.images.layers import Canvas
from solarseg_cli.scalespace.images.plots import Limits, plot_over
from solarseg_cli.scalespace.images.relief import Relief
from solarseg_cli.scalespace.images.shapes import Shape
from solarseg_cli.scalespace.result import MIN_ESS, ScaleSpace

CELLS, MARGIN = 96, 0.05  # along the longer side; of the range, on each side


class _Density:
    """At one width, as a share of the points per cell."""

    def __init__(self, counts: np.ndarray, width: float) -> None:
        self.shares, self.total = counts / counts.sum(), counts.sum()
        self.down, self.across = (g.kernels(width, side - 1) for side in counts.shape)
        self.smooth = self.mean(g.LEVEL)
        self.ess = self.smooth * self.total / (self.down[0].max() * self.across[0].max())

    def mean(self, *orders: g.Order) -> np.ndarray:
        """Over the points, of the product of those derivatives of the kernel."""
        ys, xs = np.transpose(orders)
        return convolved(self.shares, [self.down[ys].prod(axis=0), self.across[xs].prod(axis=0)])

    def shape(self, steady: bool) -> Shape:
        """Few points can by chance give a variance that is far too small; ``steady`` keeps it above that of an even
        density."""
        means = {order: self.mean(order) for order in g.SHAPE_ORDERS}

        def variance(terms: g.Covariances) -> np.ndarray:
            own = sum(weight * (self.mean(a, b) - means[a] * means[b]) for (a, b), weight in terms.items())
            even = sum(
                weight * (self.down[a[0]] @ self.down[b[0]]) * (self.across[a[1]] @ self.across[b[1]])
                for (a, b), weight in terms.items()
            )
            return np.maximum(own, steady * even * self.smooth + 1e-60) / (self.total - 1)

        dy, dx, dyy, dxy, dxx = means.values()
        wald = dy**2 / variance({(g.DY, g.DY): 1}) + dx**2 / variance({(g.DX, g.DX): 1})
        return Shape(dy, dx, dyy, dxy, dxx, wald, np.sqrt(variance(g.HESSIAN_SCALE)))


def s3_points(
    points: ArrayLike,
    *,
    bandwidths: ArrayLike | None = None,
    cells: tuple[int, ...] | None = None,
    limits: Limits | None = None,
    significance: float = 0.05,
    threshold: str = "field",
    min_contrast: float = 0.0,
    planes: bool | None = None,
) -> ScaleSpace:
    """The classes of ``s3`` for the density of (x, y) rows. Bandwidths are in the unit of x, and planes per cell."""
    (points,) = complete_rows(points)
    points, remarks = without_strays(points) if limits is None else (points, [])
    plot = plot_over(points, CELLS, MARGIN, cells, limits)
    widths = ladder(2, 0.26 * max(plot.shape)) if bandwidths is None else plot.widths(bandwidths, MIN_WIDTH_PX)
    counts = binned(points[:, ::-1], [plot.y, plot.x])
    blocks = np.zeros(len(widths))
    for row, width in enumerate(widths.tolist()):
        ess = _Density(counts, width).ess
        if (tested := ess[ess >= MIN_ESS]).size:
            published = tested.size / tested.mean()
            blocks[row] = published if threshold == "blocks" else tested.size / (2 * math.pi * width**2)
    found = rules.for_rows([rules.GRADIENT, rules.CURVATURE], blocks, threshold, significance)
    relief = Relief(Canvas.whole(plot.shape), widths, found, Options(min_contrast=min_contrast, planes=planes))
    for row, width in enumerate(widths.tolist()):
        density = _Density(counts, width)
        relief.add(row, density.smooth, density.shape(threshold.startswith("field")).rows, density.ess >= MIN_ESS)
        relief.keep(row, ess=density.ess)
    info = {"threshold": threshold, "significance": significance, "remarks": remarks}
    return plot.label(relief.finished("s3", counts, **info), points)
