"""Abrupt changes: after Kim and Marron (2006), and Müller and Wai (2004)."""

import math
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import scatter, thresholds
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.features import Sighting, chain_table, feature_table, link
from solarseg_cli.scalespace.grids import MAX_LOCATIONS, SCALES, Options, Plan, make_plan, up_to
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import judged_map, null_maxima, per_deviation, polynomial_map, shown, standardised
from solarseg_cli.scalespace.noise import NoiseModel, Spread, independent
from solarseg_cli.scalespace.resampling import once
from solarseg_cli.scalespace.result import MIN_ESS, Axis, Columns, ScaleSpace, legend_of, stack

FUNNEL_SPACINGS = np.geomspace(2, 8, 5)
NO_FUNNEL = "there are significant slopes, but none is certainly a step; regressogram finds smaller steps"
FUNNEL_EXPONENT = -0.7  # of the steepest slope against the bandwidth: -1 for a step, 0 for a ramp


def _known(variances: np.ndarray, name: str) -> NoiseModel:
    def model(fit: LocalPolynomial) -> Spread:
        spread = independent(fit, fit.data.lattice.moments(fit.data.x, variances + fit.data.rounding, 1)[1], name)
        return replace(spread, dof=scatter.freedom(len(variances), name))

    return model


def _summits(heights: np.ndarray, flagged: np.ndarray) -> list[tuple[int, int, int]]:
    """The first, highest and last cell of each flagged stretch."""
    cuts = np.flatnonzero(np.diff(flagged, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(first, first + int(heights[first:stop].argmax()), stop - 1) for first, stop in cuts]


def _funnels(fine: ScaleSpace) -> Columns:
    """Slopes that are significant in every row, and fall with the bandwidth as those of a step do."""
    estimate, statistic = np.asarray(fine.estimate), np.asarray(fine.statistic)
    widths, places, rows = fine.scale.values, fine.location, []
    for sign in (1, -1):
        slopes, flagged = sign * estimate, fine.classes == sign
        for first, at, last in _summits(slopes[0], flagged[0]):
            near = slice(max(at - 2, 0), at + 3)
            if flagged[:, at].all():
                steepest = np.nanmax(slopes[:, near], axis=1)
                if np.polyfit(np.log(widths), np.log(steepest), 1)[0] < FUNNEL_EXPONENT:
                    size = sign * math.sqrt(2 * math.pi) * np.mean(widths * steepest)
                    strength = np.abs(statistic[:, at]).max()
                    rows.append((("jump", *places[[at, first, last]], widths[0], widths[-1], strength), size))
    rows.sort(key=lambda row: row[0][1])
    return feature_table(row for row, _ in rows) | {"size": np.array([size for _, size in rows], float)}


def jump(
    x: ArrayLike, y: ArrayLike, *, noise: str | None = None, error: ArrayLike | None = None, **options: Unpack[Options]
) -> ScaleSpace:
    """The slope map on a linear axis of bandwidths, where a step makes a funnel. The features are the steps alone."""
    x, y, *errors = scatter.ordered(x, y, error)
    model, plan = _known(*scatter.point_variances(x, y, noise, *errors)), make_plan(x, **options)
    if options.get("bandwidths") is None:
        widths = np.linspace(plan.bandwidths[0], math.sqrt(plan.bandwidths[0] * plan.bandwidths[-1]), SCALES)
        plan = replace(plan, bandwidths=np.unique(widths))
    found = polynomial_map("jump", x, y, plan, model)
    inside = np.unique(x[(plan.grid[0] <= x) & (x <= plan.grid[-1])])
    places = np.linspace(plan.grid[0], plan.grid[-1], np.clip(len(inside), 3, MAX_LOCATIONS))
    detection = Plan(places, FUNNEL_SPACINGS * (places[1] - places[0]), plan.significance)
    features = _funnels(polynomial_map("jump", x, y, detection, model))
    if found.flagged.any() and not len(features["kind"]):
        found = found.noting(remarks=[NO_FUNNEL])
    return replace(found, scale=Axis("bandwidth", plan.bandwidths), features=features)


def _tree(found: ScaleSpace, kind: str) -> Columns:
    """Each stretch's summit, unless a stronger change within three bandwidths explains it as a side lobe."""
    estimate = np.asarray(found.estimate)
    heights, sightings = np.abs(np.nan_to_num(np.asarray(found.statistic))), []
    step = found.location[1] - found.location[0]
    for row, width in enumerate(found.scale.values):
        reach = math.ceil(3 * width / step)
        for sign in (1, -1):
            for first, at, last in _summits(heights[row], found.classes[row] == sign):
                if heights[row, at] >= heights[row, max(at - reach, 0) : at + reach + 1].max():
                    sightings.append(Sighting(f"{kind}{sign:+}", row, first, last, at, heights[row, at]))
    chains = sorted(link(sightings), key=lambda chain: chain[len(chain) // 5].at)
    sizes = [estimate[(one := chain[len(chain) // 5]).row, int(one.at)] for chain in chains]
    table = chain_table(chains, found.location, found.scale.values)
    return table | {"kind": np.full(len(chains), kind), "size": np.array(sizes, float)}


def _without_echoes(found: ScaleSpace) -> Columns:
    """A jump also shows as kinks on both sides of it, and a kink as jumps: only the strongest of them is listed."""
    table = found.features
    distance = np.abs(table["position"] - table["position"][:, None])
    close = distance <= 3 * np.maximum(table["scale_min"], table["scale_min"][:, None])
    stronger = table["strength"] > table["strength"][:, None]
    finer = table["scale_min"] <= 1.5 * table["scale_min"][:, None]
    return {name: column[~(close & stronger & finer).any(axis=1)] for name, column in table.items()}


def mutagram(
    x: ArrayLike, y: ArrayLike, *, noise: str | None = None, error: ArrayLike | None = None, **options: Unpack[Options]
) -> ScaleSpace:
    """Where lines fitted to the left and to the right differ: a map of jumps, and one of kinks."""
    x, y, *errors = scatter.ordered(x, y, error)
    variances, noise = scatter.point_variances(x, y, noise, *errors)
    plan = up_to(make_plan(x, "simulate-global", **options), 0.25, options)
    data = bin_pairs(x, y, plan)
    pairs = [[LocalPolynomial(data, plan.bandwidths, k, side) for side in (-1, 1)] for k in (0, 1)]
    left, right = pairs[0]
    ess, node_variances = np.minimum(left.ess, right.ess), data.lattice.moments(x, variances + data.rounding, 1)[1]
    usable = left.regular & right.regular & (ess >= MIN_ESS)

    def simulate() -> np.ndarray:
        sds = (np.sqrt(left.variance(data.counts) + right.variance(data.counts)) for left, right in pairs)
        factors, roots = [per_deviation(sd, usable) for sd in sds], np.sqrt(data.counts).astype(np.float32)

        def statistics(random: np.random.Generator, count: int) -> np.ndarray:
            sums = random.standard_normal((count, 1, data.lattice.size), np.float32) * roots
            before, after = (side.project(sums) for side in pairs[0])  # the level and the slope are of one fit
            both = zip(pairs, factors, strict=True)
            return np.stack([r.combined(after, factor) - le.combined(before, factor) for (le, r), factor in both], 1)

        return null_maxima(plan, statistics)().swapaxes(0, 1)

    key = "mutagram", data.counts.tobytes(), str(data.lattice), plan.bandwidths.tobytes(), plan.resamples, plan.seed
    smooth, maps = LocalPolynomial(data, plan.bandwidths).smooth, []
    for k, (kind, (left, right)) in enumerate(zip(("jump", "kink"), pairs, strict=True)):

        def maxima(k: int = k) -> np.ndarray:
            both = once(key, simulate)
            return both.max(axis=0) if "global" in plan.threshold else both[k]

        estimate = right.estimate - left.estimate
        sd = np.sqrt(left.variance(node_variances) + right.variance(node_variances))
        z = thresholds.normal_score(standardised(estimate, sd, usable), scatter.freedom(len(x), noise))
        info = {"points": len(x), "noise": noise}
        rule, legend = thresholds.Multiplicity(simulate=maxima), legend_of("upward", "downward")
        found = judged_map("mutagram", plan, estimate, sd, usable, rule, statistic=z, legend=legend, info=info)
        maps.append(replace(found, features=_tree(found, kind), smooth=smooth, ess=ess))
    found = stack(maps, Axis("change", np.array(["level", "slope"])))
    return replace(found, features=_without_echoes(found), tables=shown(x, y))
