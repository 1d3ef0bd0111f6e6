"""Jumps and kinks, where lines fitted to the left and to the right differ (after Müller and Wai 2004)."""

import math
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import scatter, thresholds
from solarseg_cli.scalespace.binning import Binned, bin_pairs
from solarseg_cli.scalespace.correlation import remark
from solarseg_cli.scalespace.curves.jumps import summits
from solarseg_cli.scalespace.features import Sighting, change_table
from solarseg_cli.scalespace.grids import Options, Plan, make_plan, up_to
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import BATCH_CELLS, judged_map, null_maxima, reciprocal, shown, standardised
from solarseg_cli.scalespace.noise import Draw
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import MIN_ESS, Axis, Columns, ScaleSpace, legend_of, stack
from solarseg_cli.scalespace.timeseries.rednoise import as_series, averaged, beside_steps
from solarseg_cli.scalespace.timeseries.variances import drawn_sums
from solarseg_cli.scalespace.timeseries.whiteness import is_correlated
from solarseg_cli.threads import spans

VARIANCE_DRAWS = 200  # of correlated noise


def _tree(found: ScaleSpace, kind: str) -> Columns:
    """Each stretch's summit, unless a stronger change within three bandwidths explains it as a side lobe."""
    estimate = np.asarray(found.estimate)
    heights, sightings = np.abs(np.nan_to_num(np.asarray(found.statistic))), []
    step = found.location[1] - found.location[0]
    for row, width in enumerate(found.scale.values):
        reach = math.ceil(3 * width / step)
        for sign in (1, -1):
            for first, at, last in summits(heights[row], found.classes[row] == sign):
                if heights[row, at] >= heights[row, max(at - reach, 0) : at + reach + 1].max():
                    sightings.append(Sighting(str(sign), row, first, last, at, heights[row, at], estimate[row, at]))
    return change_table(sightings, kind, found.location, found.scale.values)


def _without_echoes(found: ScaleSpace) -> Columns:
    """A jump also shows as kinks on both sides of it, and a kink as jumps: only the strongest of them is listed."""
    table = found.features
    distance = np.abs(table["position"] - table["position"][:, None])
    close = distance <= 3 * np.maximum(table["scale_min"], table["scale_min"][:, None])
    stronger = table["strength"] > table["strength"][:, None]
    finer = table["scale_min"] <= 1.5 * table["scale_min"][:, None]
    return {name: column[~(close & stronger & finer).any(axis=1)] for name, column in table.items()}


class Sides:
    """The fits to the right less those to the left. Arrays are (level or slope, bandwidth, location)."""

    def __init__(self, data: Binned, plan: Plan) -> None:
        self.data, self.plan = data, plan
        self.pairs = [[LocalPolynomial(data, plan.bandwidths, k, side) for side in (-1, 1)] for k in (0, 1)]
        left, right = self.pairs[0]
        self.ess = np.minimum(left.ess, right.ess)
        self.usable = left.regular & right.regular & (self.ess >= MIN_ESS)
        self.estimate = np.array([right.estimate - left.estimate for left, right in self.pairs])

    def sd(self, node_variances: np.ndarray) -> np.ndarray:
        return np.sqrt([left.variance(node_variances) + right.variance(node_variances) for left, right in self.pairs])

    def apply(self, sums: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """To (set, 1, node) sums. The level and the slope are of one fit."""
        before, after = (side.project(sums) for side in self.pairs[0])
        both = zip(self.pairs, factors, strict=True)
        return np.stack([right.combined(after, one) - left.combined(before, one) for (left, right), one in both], 1)

    def maxima(self, draw: Draw, sd: np.ndarray) -> np.ndarray:
        """(level or slope, set, bandwidth), of noise that gives those deviations."""
        factors = reciprocal(sd, self.usable)
        return null_maxima(self.plan, lambda *how: self.apply(draw(*how), factors))().swapaxes(0, 1)

    def red_null(self, draw: Draw, unit: float) -> tuple[np.ndarray, np.ndarray]:
        """The deviations and the maxima under any noise of about that size."""

        def single(random: np.random.Generator, count: int) -> np.ndarray:
            return (draw(random, count) / unit).astype(np.float32)

        drawn, ones = single(np.random.default_rng([self.plan.seed, 1]), VARIANCE_DRAWS), np.ones(2)
        batches = spans(len(drawn), BATCH_CELLS // self.ess.size)
        sd = np.sqrt(
            sum((self.apply(drawn[part], ones) ** 2).sum(axis=0, dtype=float) for part in batches) / len(drawn)
        )
        return unit * sd, self.maxima(single, sd)

    def white_maxima(self) -> np.ndarray:
        counts, plan = self.data.counts, self.plan
        roots = np.sqrt(counts).astype(np.float32)

        def draw(random: np.random.Generator, count: int) -> np.ndarray:
            return random.standard_normal((count, 1, len(roots)), np.float32) * roots

        key = "mutagram", counts.tobytes(), str(self.data.lattice), plan.bandwidths.tobytes(), plan.resamples, plan.seed
        return np.asarray(once(key, lambda: self.maxima(draw, self.sd(counts))))


def mutagram(
    x: ArrayLike, y: ArrayLike, *, noise: str | None = None, error: ArrayLike | None = None, **options: Unpack[Options]
) -> ScaleSpace:
    """Where lines fitted to the left and to the right differ: a map of jumps, and one of kinks."""
    x, y, *errors = scatter.ordered(x, y, error)
    variances, name = scatter.point_variances(x, y, noise, *errors)
    plan = up_to(make_plan(x, "simulate-global", **options), 0.25, options)
    if not (noise or errors) and is_correlated(x, y):
        model = beside_steps(series := averaged(as_series(x, y), plan.bandwidths[0]))
        sides = Sides(bin_pairs(series.x, series.y, plan), plan)
        sd, maxima = sides.red_null(drawn_sums(series, model, sides.data.lattice), model.parameters["sd"])
        dof, info = model.dof, model.info | {"remarks": [remark(name)]}
    else:
        sides = Sides(data := bin_pairs(x, y, plan), plan)
        sd = sides.sd(data.lattice.moments(x, variances + data.rounding, 1)[1])
        maxima, dof, info = sides.white_maxima(), scatter.freedom(len(x), name), {"noise": name}
    z = thresholds.normal_score(standardised(sides.estimate, sd, sides.usable), dof)
    smooth, legend, maps = LocalPolynomial(sides.data, plan.bandwidths).smooth, legend_of("upward", "downward"), []
    for k, kind in enumerate(("jump", "kink")):
        rule = thresholds.Multiplicity(
            simulate=partial(np.asarray, maxima.max(axis=0) if "global" in plan.threshold else maxima[k])
        )
        found = judged_map(
            "mutagram", plan, sides.estimate[k], sd[k], sides.usable, rule, statistic=z[k], legend=legend
        )
        maps.append(replace(found, features=_tree(found, kind), smooth=smooth, ess=sides.ess))
    found = stack(maps, Axis("change", np.array(["level", "slope"])))
    return replace(found, features=_without_echoes(found), tables=shown(x, y)).noting(points=len(x), **info)
