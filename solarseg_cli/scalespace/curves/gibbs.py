"""The posterior of a spline where it has no closed form (after Erästö and Holmström 2007)."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import cholesky, solve_triangular

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace.penalty import Posterior, SplineBasis

HYPERPRIOR = (0.5, 0.001)  # our choice, and vague: shape and rate, with x over its range and y over its deviation
SPLINES = 100  # the smoothest of the basis, which resolve a fiftieth of the range
BURN_IN = 300
CORRELATIONS = np.linspace(-0.5, 0.99, 150)
MAX_POINTS = 20_000


def _lag_products(columns: np.ndarray) -> np.ndarray:
    """The three matrices whose sum, times 1, -phi and phi², is (1 - phi²) times the AR(1) quadratic form."""
    lagged = columns[1:].T @ columns[:-1]
    return np.array([columns.T @ columns, lagged + lagged.T, columns[1:-1].T @ columns[1:-1]])


def _ar1_form(products: np.ndarray, phi: np.ndarray | float) -> np.ndarray:
    return (products[0] - phi * products[1] + phi**2 * products[2]) / (1 - phi**2)


def _given(form: np.ndarray, roughness: np.ndarray, precision: float) -> tuple[np.ndarray, np.ndarray, float]:
    """For a prior of that precision: the root of the posterior's, the whitened mean, and the log evidence."""
    root = cholesky(form[:-1, :-1] + np.diag(precision * roughness), check_finite=False)
    mean = solve_triangular(root, form[:-1, -1], trans="T", check_finite=False)
    return root, mean, (mean @ mean + (len(roughness) - 2) * np.log(precision)) / 2 - np.log(root.diagonal()).sum()


def gibbs_draws(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    basis: SplineBasis,
    start: Posterior,
    prior_variance: float,
    hyperprior: tuple[float, float],
    correlated: bool,
    x_error: float,
    random: np.random.Generator,
    count: int,
) -> tuple[np.ndarray, dict[str, float]]:
    """Coefficients of the smoothest splines, and the posterior means of the noise's parameters."""
    if len(x) > MAX_POINTS:
        raise BadInputError(f"{len(x):,} points; the Gibbs sampler takes {MAX_POINTS:,}")
    if len(hyperprior) != 2 or min(hyperprior) <= 0 or x_error < 0:
        raise UsageError("the hyperprior is a shape and a rate; these and the error of x must be positive")
    roughness, root = basis.roughness[:SPLINES], np.sqrt(weights)
    splines = CubicSpline(basis.knots, basis.values[:, :SPLINES], bc_type="natural")
    shape, rate = hyperprior[0], hyperprior[1] * (np.var(y) + prior_variance) / (x[-1] - x[0]) ** 3
    true_x, design, variance, phi = x, splines(x), start.noise_variance, 0.0
    precision, kept = start.penalty / variance, []
    products = _lag_products(root[:, None] * np.column_stack([design, y]))
    for _ in range(BURN_IN + count):
        form = _ar1_form(products, phi) / variance
        # The curve is integrated out of the step for its prior's precision, which otherwise hardly moves.
        trial = precision * np.exp(1.5 * random.standard_normal())
        here, there = _given(form, roughness, precision), _given(form, roughness, trial)
        if np.log(random.random()) < there[2] - here[2] + shape * np.log(trial / precision) - rate * (
            trial - precision
        ):
            precision, here = trial, there
        curve = solve_triangular(here[0], here[1] + random.standard_normal(len(roughness)), check_finite=False)
        residuals = root * (y - design @ curve)
        squares = _lag_products(residuals[:, None])[:, 0, 0]
        if correlated:  # with the variance integrated out, for the two are strongly linked
            totals = prior_variance + _ar1_form(squares, CORRELATIONS)
            odds = -((len(x) - 1) * np.log1p(-(CORRELATIONS**2)) + (len(x) + 1) * np.log(totals)) / 2
            phi = CORRELATIONS[np.argmax(odds + random.gumbel(size=len(odds)))]
        variance = float(prior_variance + _ar1_form(squares, phi)) / random.chisquare(1 + len(x))
        if x_error:  # a Metropolis step for each x, of a size drawn from a wide range
            shifted = true_x + x_error * random.standard_normal(len(x)) * 10 ** random.uniform(-1.5, 0.3, len(x))
            moved = splines(shifted)
            gain = (residuals**2 - weights * (y - moved @ curve) ** 2) / variance
            gain += ((true_x - x) ** 2 - (shifted - x) ** 2) / x_error**2
            accepted = np.log(random.random(len(x))) < gain / 2
            true_x, design = np.where(accepted, shifted, true_x), np.where(accepted[:, None], moved, design)
            columns = root[:, None] * np.column_stack([design, y])
            products[0] = columns.T @ columns
        kept.append([*curve, variance**0.5, phi])
    draws = np.array(kept[BURN_IN:])
    sd, phi = draws[:, -2:].mean(axis=0).tolist()
    return draws[:, :-2], {"sd": sd} | ({"phi": phi} if correlated else {})
