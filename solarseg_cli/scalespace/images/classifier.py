"""The multiscale classifier's predictions, and maps of the evidence behind them."""

import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.images.voting import SCALES, Classifier
from solarseg_cli.scalespace.result import DOWN, MIN_ESS, SPARSE, UNDECIDED, UP, Axis, ScaleSpace, signs

LEGEND = {UP: "for the chosen class", DOWN: "for its rival", UNDECIDED: "undecided", SPARSE: "too sparse"}
MAPPED = 12  # queries


def classify(
    points: ArrayLike,
    labels: ArrayLike,
    queries: ArrayLike,
    *,
    base: str = "kernel",
    significance: float = 0.05,
    seed: int = 0,
) -> ScaleSpace:
    """The class of each query, as its features, and maps of the evidence for twelve, from sure to unsure."""
    checks.share("significance", significance)
    model, queries = Classifier(points, labels, base, seed), np.asarray(queries, float)
    model.scaled(queries)
    chosen, rival, posterior, evidence = model.predict(queries)
    ranks = np.linspace(0, len(queries) - 1, min(MAPPED, len(queries))).round().astype(int)
    mapped = np.sort(np.argsort(evidence, kind="stable")[ranks])
    share, z, ess, error = np.stack([model.evidence_map(queries[q], chosen[q], rival[q]) for q in mapped], axis=1)
    # Unlike scales smooth even identical classes differently, so a cell counts only if it beats guessing.
    sizes = np.array([[len(model.groups[code]) for code in (chosen[q], rival[q])] for q in mapped]).sum(axis=1)
    guess = np.array([min(model.duel(*sorted((chosen[q], rival[q]))).priors) for q in mapped])
    sure = thresholds.quantile_for(z[0].size * len(set(zip(chosen[mapped], rival[mapped], strict=True))), significance)
    useful = error < (guess - sure * np.sqrt(guess * (1 - guess) / sizes))[:, None, None]
    limit = np.full(z.shape[:2], thresholds.quantile_for(len(queries) * z[0].size, significance))
    names, unit = model.labels.astype(str), "sd" if base == "kernel" else "neighbours"
    table = {
        "kind": np.full(len(queries), "prediction"),
        "row": np.arange(1, len(queries) + 1),
        "label": names[chosen],
        "rival": names[rival],
    }
    return ScaleSpace(
        "classify",
        signs(z * useful, limit, ess >= MIN_ESS),
        Axis("scale of the chosen class", SCALES[base], unit, log=True),
        (Axis("scale of its rival", SCALES[base], unit, log=True),),
        (Axis("row", mapped + 1),),
        estimate=share,
        statistic=z,
        ess=ess,
        threshold=limit,
        legend=LEGEND,
        info={"points": sum(map(len, model.groups)), "base": base, "significance": significance},
        arrays={"error_rate": error},
        features=table | {"posterior": posterior, "evidence": evidence},
    )
