"""Timing calls in a unit that carries over between machines. Import this before numpy: it holds all to one thread."""

import os
import time
from collections.abc import Callable
from functools import cache

os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "SOLARSEG_THREADS"), "1"))


def cpu_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The best of so many calls."""
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


@cache
def yardstick() -> float:
    """Y, in seconds: numpy's rfft2 of 2048 x 2048 doubles, best of five."""
    import numpy as np

    image = np.random.default_rng(0).normal(size=(2048, 2048))
    return cpu_seconds(lambda: np.fft.rfft2(image), 5)


def in_yardsticks(work: Callable[[], object], rounds: int = 1) -> float:
    return cpu_seconds(work, rounds) / yardstick()
