"""Per-label sums of a stack of images."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from solarseg_cli.jit import summing_kernel
from solarseg_cli.threads import in_parallel, spans

ROWS_PER_TASK = 256


class Sums(NamedTuple):
    """Row i belongs to label i + 1."""

    pixels: np.ndarray  # (label,)
    counts: np.ndarray  # (label, band)
    positive_counts: np.ndarray  # (label, band): the same with negative pixels as 0, for the photon noise


@summing_kernel
def _add_rows(stack: np.ndarray, labels: np.ndarray, first: int, stop: int, totals: np.ndarray) -> None:
    """Labels of smoothed images come in runs, so each run is summed in registers and stored once."""
    bands, width = len(stack), labels.shape[1]
    edges = np.zeros(width + 1, np.uint64)
    for y in range(first, stop):
        row, runs = labels[y], 1
        for x in range(1, width):
            edges[uint64(runs)] = x
            runs += row[uint64(x)] != row[uint64(x - 1)]
        edges[runs] = width
        for run in range(runs):
            start, end = edges[run], edges[run + 1]
            label = row[start]
            if label > 0:
                totals[label - 1, 0] += end - start
                for band in range(bands):
                    plain = positive = 0.0
                    for x in range(start, end):
                        value = np.float64(stack[band, y, x])
                        plain += value
                        positive += value if value > 0 else 0.0
                    totals[label - 1, 1 + band] += plain
                    totals[label - 1, 1 + bands + band] += positive


def sum_by_label(stack: np.ndarray, labels: np.ndarray, highest_label: int) -> Sums:
    """Float64 sums of a (band, y, x) stack under labels 1 to ``highest_label``."""
    bands = len(stack)

    def add(rows: slice) -> np.ndarray:
        totals = np.zeros((highest_label, 1 + 2 * bands))
        _add_rows(stack, labels, rows.start, rows.stop, totals)
        return totals

    totals = np.sum(in_parallel(add, spans(len(labels), ROWS_PER_TASK)), axis=0)
    return Sums(totals[:, 0].astype(np.int64), totals[:, 1 : 1 + bands], totals[:, 1 + bands :])
