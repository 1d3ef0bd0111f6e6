"""From posterior draws to classes (Erästö and Holmström 2005). Draws are (draw, cell...), judged all together."""

import numpy as np
from scipy.special import ndtr, ndtri

from solarseg_cli.scalespace import checks

RULES = ("band", "joint", "pointwise")


def largest_departures(departures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (draw, cell) departures from the mean: each cell's deviation, and each draw's largest in those units."""
    size = np.abs(departures)
    unit = size.max(axis=0)  # squares of single precision have little range
    size /= np.where(unit > 0, unit, 1)
    sd = np.sqrt(np.einsum("ij,ij->j", size, size) / (len(size) - 1))
    size /= np.where(sd > 0, sd, 1)
    return sd * unit, size.max(axis=1)


def band_width(draws: np.ndarray, credibility: float) -> float:
    """In standard deviations: the band about the mean that holds that share of the draws whole."""
    cells = draws.reshape(len(draws), -1)
    return float(np.quantile(largest_departures(cells - cells.mean(axis=0))[1], credibility))


def _joint(right: np.ndarray, credibility: float) -> np.ndarray:
    """The cells, taken from the surest down, whose signs enough draws all have at once."""
    order = np.argsort(-right.sum(axis=0), kind="stable")
    ranked = right[:, order]
    first_wrong = np.where(ranked.all(axis=1), len(order), ranked.argmin(axis=1))
    needed = int(np.ceil(credibility * len(right) - 1e-9))
    chosen = np.zeros(len(order), bool)
    chosen[order[: np.sort(first_wrong)[-needed]]] = True
    return chosen


def credible(draws: np.ndarray, rule: str = "band", credibility: float = 0.95) -> np.ndarray:
    """+1, -1 or 0 for each cell."""
    checks.one_of("rule", rule, RULES)
    checks.share("credibility", credibility)
    cells = draws.reshape(len(draws), -1)
    if rule == "band":
        mean = cells.mean(axis=0)
        sign, chosen = np.sign(mean), np.abs(mean) > band_width(cells, credibility) * cells.std(axis=0, ddof=1)
    else:
        above, below = cells > 0, cells < 0
        sign = np.where(above.sum(axis=0) >= below.sum(axis=0), 1, -1)
        right = np.where(sign > 0, above, below)
        chosen = _joint(right, credibility) if rule == "joint" else right.mean(axis=0) >= credibility
    return (sign * chosen).astype(np.int8).reshape(draws.shape[1:])


def credible_scores(z: np.ndarray, rule: str, credibility: float) -> np.ndarray:
    """The same for a Gaussian posterior, from each cell's mean over its deviation, by Bonferroni's bound."""
    wrong = ndtr(-np.abs(z))
    if rule == "joint":
        order, chosen = np.argsort(wrong), np.empty(len(z), bool)
        chosen[order] = wrong[order].cumsum() <= 1 - credibility
    else:
        chosen = np.abs(z) > -ndtri((1 - credibility) / (2 * len(z) if rule == "band" else 1))
    return (np.sign(z) * chosen).astype(np.int8)
