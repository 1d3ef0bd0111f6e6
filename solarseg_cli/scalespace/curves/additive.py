"""SiZer for additive models, after González-Manteiga et al. (2008) and Martínez-Miranda (2005)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace import checks, scatter
from solarseg_cli.scalespace.binning import bin_pairs
from solarseg_cli.scalespace.curves.backfitting import LINE, Model, Term, cross_validated
from solarseg_cli.scalespace.grids import Options, Plan, make_plan
from solarseg_cli.scalespace.linear import LocalPolynomial
from solarseg_cli.scalespace.maps import shown
from solarseg_cli.scalespace.noise import pooled
from solarseg_cli.scalespace.resampling import Resampled, flips, require_room
from solarseg_cli.scalespace.result import BY_DERIVATIVE, MIN_ESS, SLOPE, Axis, ScaleSpace, legend_of, stack
from solarseg_cli.threads import spans

TESTS = ("components", "significance", "linear", "additivity", "interaction")
LOCATIONS, RESAMPLES = 101, 500
MAX_COVARIATES, MAX_POINTS = 8, 100_000


@dataclass(frozen=True)
class Question:
    """What is mapped against what. ``mapped`` is linear in the response; ``null`` is the fit that noise is added to."""

    name: str
    against: np.ndarray
    mapped: Callable[[np.ndarray], np.ndarray]
    null: np.ndarray
    derivative: int = 1


def _unit(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / np.ptp(values)


def _questions(test: str, x: np.ndarray, y: np.ndarray, names: Sequence[str], model: Model) -> Iterator[Question]:
    def residuals(of: Model) -> Callable[[np.ndarray], np.ndarray]:
        return lambda sets: sets - of.fitted(sets)

    def partial(j: int) -> Callable[[np.ndarray], np.ndarray]:
        return lambda sets: (
            sets - sets.mean(axis=0) - sum(one for k, one in enumerate(model.components(sets)) if k != j)
        )

    def gain(product: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        wider = Model([*model.terms, Term.of(_unit(product))], [*model.pilots, 5])
        return lambda sets: wider.fitted(sets) - model.fitted(sets)

    if test in ("additivity", "interaction"):
        for j, k in combinations(range(len(names)), 2):
            product = (x[:, j] - x[:, j].mean()) * (x[:, k] - x[:, k].mean())
            mapped = residuals(model) if test == "additivity" else gain(product)
            yield Question(f"{names[j]} * {names[k]}", product, mapped, model.fitted(y))
        return
    for j, name in enumerate(names):
        if test == "components":
            yield Question(name, x[:, j], partial(j), model.fitted(y) - model.components(y)[j])
            continue
        smaller = model.changed(j, LINE if test == "linear" else None)
        for derivative, word in ((1, "slope"), (2, "curvature")):
            yield Question(f"{name} {word}", x[:, j], residuals(smaller), smaller.fitted(y), derivative)


def _resampled(question: Question, y: np.ndarray, noise: np.ndarray, plan: Plan) -> tuple[Resampled, LocalPolynomial]:
    """Every question gets the same signs, so that their maxima can be taken together."""
    data = bin_pairs(_unit(question.against), question.mapped(y), plan)
    fit, random = LocalPolynomial(data, plan.bandwidths, question.derivative), plan.random()
    shares = data.lattice.matrix(data.x)
    sums = [shares @ data.y[:, None]]
    for part in spans(plan.resamples, (1 << 21) // len(y)):
        signs = flips(random, (len(y), part.stop - part.start))
        sums.append(shares @ question.mapped(question.null[:, None] + noise[:, None] * signs))
    cells = np.array([fit.weights(row) for row in range(len(plan.bandwidths))]) @ np.hstack(sums)
    variances = pooled(data, plan.bandwidths, shares @ noise**2, np.ones(1)) + scatter.rounding(y) + 1e-12 * np.var(y)
    floor = np.sqrt(fit.variance(variances * data.counts))
    return Resampled.of(cells, fit.regular & (fit.ess >= MIN_ESS), floor), fit


def _best_bandwidths(fit: LocalPolynomial, noise: np.ndarray) -> np.ndarray:
    """At each place, that of the least mean squared error when the pilot fit is the truth and the noise is flipped."""
    data, level = fit.data, LocalPolynomial(fit.data, fit.bandwidths, 0)
    truth = bin_pairs(data.x, data.y - noise, Plan(level.at_grid(data.lattice.nodes), fit.bandwidths))
    smooths = LocalPolynomial(truth, fit.bandwidths, 0).estimate
    errors = (smooths - smooths[0]) ** 2 + level.variance(data.lattice.moments(data.x, noise)[2])
    return fit.bandwidths[np.argmin(np.where(np.isnan(errors), np.inf, errors), axis=0)]


def _in_own_units(found: ScaleSpace, result: Resampled, question: Question) -> ScaleSpace:
    start, span = question.against.min(), np.ptp(question.against)
    features = found.features | {key: start + span * found.features[key] for key in ("position", "start", "end")}
    features |= {key: span * found.features[key] for key in ("scale_min", "scale_max")}
    per_unit, ranges = span**-question.derivative, {"start": np.array([start]), "span": np.array([span])}
    scaled = replace(found, estimate=result.estimate * per_unit, sd=result.sd * per_unit, features=features)
    return scaled.with_table("ranges", ranges)


def additive(
    x: ArrayLike,
    y: ArrayLike,
    *,
    test: str = "components",
    names: Sequence[str] | None = None,
    local_bandwidth: bool = False,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Maps for y = c + sum of f_j(x_j), from a (point, covariate) array: its components, or what a model leaves.

    The grid and bandwidths are shares of each covariate's range; the features and slopes are in its own units.
    """
    checks.one_of("test", test, TESTS)
    if np.ndim(x) != 2 or not 2 <= np.shape(x)[1] <= MAX_COVARIATES or len(np.asarray(x)) > MAX_POINTS:
        raise BadInputError(
            f"an additive model takes 2 to {MAX_COVARIATES} covariates, and up to {MAX_POINTS:,} points"
        )
    _, y, x = scatter.ordered(np.asarray(x)[:, 0], y, x, least=15 * np.shape(x)[1])
    names = names or [f"x{j + 1}" for j in range(x.shape[1])]
    if not np.ptp(x, axis=0).all():
        raise BadInputError(f"the covariate {names[int(np.ptp(x, axis=0).argmin())]} is constant")
    defaults = Options(grid=options.get("grid") or (0, 1, LOCATIONS), resamples=options.get("resamples") or RESAMPLES)
    plan = make_plan(np.array([0, 1]), "bootstrap-global", 4 * LOCATIONS, **(options | defaults))
    require_room(plan)
    model = cross_validated([Term.of(_unit(column)) for column in x.T], y)
    residuals = y - model.fitted(y)
    noise = residuals * np.sqrt(len(y) / max(len(y) - 1.3 * model.dof, 1))
    questions = list(_questions(test, x, y, names, model))
    results, maps = [_resampled(question, y, noise, plan) for question in questions], []
    for question, (result, fit) in zip(questions, results, strict=True):
        found = result.judged(
            "additive",
            plan,
            [one for one, _ in results],
            legend=BY_DERIVATIVE[question.derivative],
            info={"points": len(y), "noise": "resampled", "test": test}
            | {"smooth_of": {"components": "partial residual", "interaction": "gain"}.get(test, "residual")},
            smooth=fit.smooth,
            ess=fit.ess,
            tables=shown(question.against, fit.data.y),
            arrays={"local_bandwidth": _best_bandwidths(fit, residuals)} if local_bandwidth else {},
        )
        maps.append(_in_own_units(found, result, question))
    return replace(
        stack(maps, Axis("term", np.array([question.name for question in questions]))),
        position=(Axis("share of range", plan.grid),),
        legend=legend_of("rise or convex", "fall or concave") if test in ("significance", "linear") else SLOPE,
    )
