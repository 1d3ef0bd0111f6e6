"""How well two labellings of the same pixels agree."""

import numpy as np

from solarseg_cli.threads import in_parallel, spans

PIXELS_PER_TASK = 1 << 20


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Entry (i, j) counts the pixels with label i + 1 in ``first`` and j + 1 in ``second``."""
    rows, columns = int(first.max()) + 1, int(second.max()) + 1
    first, second = first.ravel(), second.ravel()

    def count(span: slice) -> np.ndarray:
        return np.bincount(first[span].astype(np.intp) * columns + second[span], minlength=rows * columns)

    return np.sum(in_parallel(count, spans(first.size, PIXELS_PER_TASK)), axis=0).reshape(rows, columns)[1:, 1:]


def adjusted_rand_indices(tables: np.ndarray) -> np.ndarray:
    """Hubert and Arabie (1985), from tables of overlaps along the first two axes."""
    tables = tables.astype(float)
    rows, columns = tables.sum(axis=1), tables.sum(axis=0)
    n = rows.sum(axis=0)

    def pairs(counts: np.ndarray) -> np.ndarray:
        """Twice the pairs of pixels that share a cell."""
        return np.einsum("i...,i...->...", counts, counts) - n

    in_first, in_second, in_both = (
        pairs(rows),
        pairs(columns),
        pairs(tables.reshape(len(rows) * len(columns), *n.shape)),
    )
    by_chance = in_first * in_second / np.maximum(n * (n - 1), 1)
    room = (in_first + in_second) / 2 - by_chance
    return np.divide(in_both - by_chance, room, out=np.ones_like(room), where=room != 0)


def adjusted_rand_index(table: np.ndarray) -> float:
    return float(adjusted_rand_indices(table))


def best_relabelling(table: np.ndarray) -> np.ndarray:
    """Indexed by a label of the second labelling: its partner in the first, or 0 if it has none."""
    from scipy.optimize import linear_sum_assignment

    partners = np.zeros(table.shape[1] + 1, np.int16)
    rows, columns = linear_sum_assignment(table, maximize=True)
    partners[columns + 1] = rows + 1
    return partners
