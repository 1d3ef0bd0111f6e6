"""The LASSO's scale space: the signs of the coefficients over the penalty (after Pasanen et al. 2014)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace.credibility import credible
from solarseg_cli.scalespace.images.arguments import checked_widths
from solarseg_cli.scalespace.images.clouds import column_names, complete_rows
from solarseg_cli.scalespace.result import DOWN, UNDECIDED, UP, Axis, Columns, ScaleSpace

LEGEND = {UP: "positive", DOWN: "negative", UNDECIDED: "zero or undecided"}
MAX_SAMPLED, MAX_DRAWN, DRAWS = 500, 5e7, 500  # predictors, and numbers in all draws, for the Gibbs sampler
# Far below 1, the prior on the coefficients shrinks the estimate of the noise, and the flags cannot be believed.
BAYES_PENALTIES = np.sqrt(2) ** np.arange(-1, 6)


def _path(x: np.ndarray, y: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import lasso_path

    size = float(np.linalg.norm(y))
    return lasso_path(x, y / size, alphas=penalties / (2 * len(y) * size), tol=1e-8, max_iter=20_000)[1].T[::-1] * size


def _listed(classes: np.ndarray, estimate: np.ndarray, penalties: np.ndarray, names: Sequence[str]) -> Columns:
    """Each predictor and sign once, those that last to the largest penalty first."""
    found = [(sign, j, np.flatnonzero(classes[:, j] == sign)) for j in range(len(names)) for sign in (UP, DOWN)]
    found = sorted(
        (one for one in found if len(one[2])), key=lambda one: (-one[2][-1], -abs(estimate[one[2][-1], one[1]]))
    )
    return {
        "kind": np.array([LEGEND[sign] for sign, _, _ in found], str),
        "predictor": np.array([names[j] for _, j, _ in found], str),
        "coefficient": np.array([estimate[rows[0], j] for _, j, rows in found], float),
        "scale_min": np.array([penalties[rows[0]] for *_, rows in found], float),
        "scale_max": np.array([penalties[rows[-1]] for *_, rows in found], float),
    }


def lasso(
    x: ArrayLike,
    y: ArrayLike,
    *,
    names: Sequence[str] | None = None,
    penalties: ArrayLike | None = None,
    bayes: bool = False,
    rule: str = "band",
    credibility: float = 0.95,
    draws: int = DRAWS,
    seed: int = 0,
) -> ScaleSpace:
    """Which columns of x predict y. The penalty is on coefficients of centred columns of length 1.

    The plain map only describes; ``bayes`` tests. Estimates are per unit of each column as given.
    """
    names, (x, y) = column_names(names, x), complete_rows(x, y)
    if not np.ptp(y):
        raise BadInputError("y is constant")
    x, y = x - x.mean(axis=0), y - y.mean()
    x /= (lengths := np.linalg.norm(x, axis=0))
    largest = max(2 * float(np.abs(y @ x).max()), 1e-9 * float(np.linalg.norm(y)))
    usual = BAYES_PENALTIES if bayes else np.geomspace(largest / (1000 if len(y) > len(names) else 100), largest, 31)
    scales = usual if penalties is None else checked_widths(penalties, 1e-30, 1e100, "")
    info: dict[str, object] = {"points": len(y), "columns": names}
    if bayes:
        from solarseg_cli.scalespace.images.gibbs import sample

        if len(names) > MAX_SAMPLED or draws * len(scales) * len(names) > MAX_DRAWN:
            raise BadInputError(f"--bayes takes up to {MAX_SAMPLED} predictors, and {MAX_DRAWN:,.0f} drawn numbers")
        drawn = sample(x, y, scales, draws, seed)
        estimate, sd = drawn.mean(axis=0) / lengths, drawn.std(axis=0, ddof=1) / lengths
        rows = [drawn] if rule == "band" else np.split(drawn, len(scales), axis=1)
        classes = np.concatenate([credible(row, rule.removesuffix("-row"), credibility) for row in rows])
        info |= {"rule": rule, "credibility": credibility, "draws": draws}
    else:
        estimate, sd = _path(x, y, scales) / lengths, None
        classes = np.sign(np.where(np.abs(estimate * lengths) > 1e-12 * largest, estimate, 0)).astype(np.int8)
        info["remarks"] = ["this map describes the fit and tests nothing; --bayes does"]
    return ScaleSpace(
        "lasso",
        classes,
        Axis("penalty", scales, log=True),
        (Axis("predictor", np.arange(1.0, len(names) + 1)),),
        smooth=estimate * lengths / np.linalg.norm(y),
        estimate=estimate,
        sd=sd,
        legend=LEGEND,
        features=_listed(classes, estimate, scales, names),
        info=info,
    )
