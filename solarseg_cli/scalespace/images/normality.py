"""Multinormality, and equality of groups, by sums of neighbouring coordinates (after Hindberg 2012)."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, log_ndtr

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks, thresholds
from solarseg_cli.scalespace.images.clouds import column_names, complete_rows
from solarseg_cli.scalespace.images.truncation import Inside, normal_scores
from solarseg_cli.scalespace.result import UNDECIDED, UP, Axis, Columns, ScaleSpace
from solarseg_cli.threads import spans

LEGEND = {UP: "rejected", UNDECIDED: "undecided"}
RULES = ("global", "bonferroni", "fdr")
SIMULATIONS, TAIL = 5000, 100  # p-values below that of the hundredth largest follow the limiting law's tail
LARGEST_SIMULATED, MAX_COLUMNS, MAX_GROUPS, MAX_WIDTHS = 200, 2000, 50, 64
NORMAL_TAIL_RATE = 5.08  # half the inverse of the limit's largest eigenvalue, 0.0984 (Stephens 1976)


def normal_statistic(samples: np.ndarray) -> np.ndarray:
    """Anderson and Darling's along the last axis, with Stephens's factor, which makes its law nearly free of n."""
    n, z = samples.shape[-1], np.sort(samples - samples.mean(axis=-1, keepdims=True))
    z /= z.std(axis=-1, ddof=1, keepdims=True) + 1e-300
    weights = np.arange(1, 2 * n, 2) / n
    return (-n - log_ndtr(z) @ weights - log_ndtr(-z) @ weights[::-1]) * (1 + 0.75 / n + 2.25 / n**2)


def groups_statistic(ranked: np.ndarray, sizes: Sequence[int]) -> np.ndarray:
    """Scholz and Stephens's (1987), from the group of each value in rising order along the last axis."""
    n = ranked.shape[-1]
    j = np.arange(1.0, n)
    gaps = ((n * np.cumsum(ranked[..., :-1] == group, axis=-1) - j * size) for group, size in enumerate(sizes))
    return np.asarray(sum(gap**2 @ (1 / (j * (n - j))) / size for gap, size in zip(gaps, sizes, strict=True))) / n


@lru_cache(maxsize=32)
def _null(sizes: tuple[int, ...], seed: int) -> np.ndarray:
    """Sorted. One size is the test of normality."""
    random, parts = np.random.default_rng(seed), spans(SIMULATIONS, 100)
    if len(sizes) == 1:
        return np.sort([normal_statistic(random.normal(size=(100, sizes[0]))) for _ in parts], axis=None)
    groups = np.tile(np.repeat(np.arange(len(sizes), dtype=np.int8), sizes), (100, 1))
    return np.sort([groups_statistic(random.permuted(groups, axis=1), sizes) for _ in parts], axis=None)


def p_values(statistic: np.ndarray, sizes: Sequence[int], seed: int) -> np.ndarray:
    null = _null(tuple(min(size, LARGEST_SIMULATED) for size in sizes), seed)
    edge, dof = null[-TAIL], len(sizes) - 1
    beyond = np.maximum(statistic, edge)
    far = (
        chdtrc(dof, 2 * beyond - dof) / chdtrc(dof, 2 * edge - dof)
        if dof
        else np.exp(NORMAL_TAIL_RATE * (edge - beyond))
    )
    return np.where(statistic > edge, far * TAIL, SIMULATIONS - np.searchsorted(null, statistic)) / SIMULATIONS


def weights_for(width: int, columns: int) -> np.ndarray:
    """(coordinate, cell), cut off at the ends."""
    return np.maximum(1 - (2 * np.subtract.outer(np.arange(columns), np.arange(columns)) / (width + 1)) ** 2, 0)


def _listed(classes: np.ndarray, p: np.ndarray, widths: np.ndarray, names: Sequence[str], kind: str) -> Columns:
    from scipy import ndimage

    labels, count = ndimage.label(classes)
    boxes, best = ndimage.find_objects(labels), ndimage.minimum_position(p, labels, range(1, count + 1))
    return {
        "kind": np.full(count, kind),
        "column": np.array([names[column] for _, column in best], str),
        "first": np.array([names[columns.start] for _, columns in boxes], str),
        "last": np.array([names[columns.stop - 1] for _, columns in boxes], str),
        "p": np.array([p[cell] for cell in best], float),
        "scale_min": np.array([widths[rows.start] for rows, _ in boxes], float),
        "scale_max": np.array([widths[rows.stop - 1] for rows, _ in boxes], float),
    }


def multinormal(
    points: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    windows: Sequence[int] | None = None,
    significance: float = 0.05,
    threshold: str = "global",
    inside: Inside | None = None,
    seed: int = 0,
) -> ScaleSpace:
    """Whether the rows, whose columns are in a meaningful order, are Gaussian; or with ``groups``, alike in all.

    If only rows for which ``inside`` holds could be in the sample, the null is a Gaussian that is cut off so.
    """
    checks.one_of("threshold", threshold, RULES)
    checks.share("significance", significance)
    names = column_names(names, points)
    codes = None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    points, *kept = complete_rows(points, *([] if codes is None else [codes]))
    count, random = points.shape[1], np.random.default_rng(seed)
    if count > MAX_COLUMNS:
        raise BadInputError(f"there are {count:,} columns; the limit is {MAX_COLUMNS:,}")
    usual = 2 * np.geomspace(1, (count + 1) // 2, int(math.log2(count) * 1.3) + 1).round() - 1
    scales = np.unique(usual if windows is None else windows).astype(int)
    if not len(scales) or len(scales) > MAX_WIDTHS or (scales % 2 == 0).any() or scales[0] < 1:
        raise UsageError(f"the windows must be up to {MAX_WIDTHS} odd numbers")
    centred, sizes = points - points.mean(axis=0), [len(points)]
    if kept:
        _, codes, counts = np.unique(kept[0], return_inverse=True, return_counts=True)
        if not 2 <= len(sizes := counts.tolist()) <= MAX_GROUPS or min(sizes) < 2:
            raise BadInputError(f"there must be 2 to {MAX_GROUPS} groups, each of two rows or more")
        order = random.permutation(len(points))  # so that ties fall at random
        sums = (weights_for(width, count) @ centred[order].T for width in scales)
        statistic = np.array([groups_statistic(codes[order][np.argsort(one, kind="stable")], sizes) for one in sums])
    elif inside is None:
        statistic = np.array([normal_statistic(weights_for(width, count) @ centred.T) for width in scales])
    else:
        scores = normal_scores(points, np.vstack([weights_for(width, count) for width in scales]), inside, random)
        statistic, sizes = normal_statistic(scores).reshape(len(scales), count), [scores.shape[1]]

    p = p_values(statistic, sizes, seed)
    levels = {
        "global": np.full(len(scales), significance / p.size),
        "bonferroni": np.full(len(scales), significance / count),
        "fdr": np.array([thresholds.step_up(row, significance) for row in p]),
    }
    flags = {rule: (p <= level[:, None]).astype(np.int8) for rule, level in levels.items()}
    return ScaleSpace(
        "multinormal",
        flags[threshold],
        Axis("width", scales.astype(float), "columns", log=True),
        (Axis("column", np.arange(1.0, count + 1)),),
        estimate=statistic,
        statistic=-np.log10(np.maximum(p, 1e-300)),
        threshold=-np.log10(levels[threshold]),
        legend=LEGEND,
        features=_listed(flags[threshold], p, scales, names, "groups differ" if kept else "not Gaussian"),
        info={"points": sum(sizes), "threshold": threshold, "significance": significance, "columns": names},
        arrays={"bonferroni": flags["bonferroni"], "fdr": flags["fdr"]},
    )
