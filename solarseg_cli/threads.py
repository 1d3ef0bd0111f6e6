"""Threads for work that releases the GIL.

Callers split their work by its size, never by the number of threads, so results do not depend on that number.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_DEFAULT_THREADS = 8  # our choice: past this, memory bandwidth is the limit and a shared machine suffers


def thread_count() -> int:
    """The first limit that the environment sets, or else the cores that this process may use."""
    for name in ("SOLARSEG_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        value = os.environ.get(name, "")
        if value.isdecimal() and int(value) > 0:
            return int(value)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_DEFAULT_THREADS)


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``work`` applied to each item, in the items' order."""
    tasks = list(items)
    workers = min(thread_count(), len(tasks))
    if workers <= 1:
        return [work(task) for task in tasks]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, tasks))
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def alongside(work: Callable[[], object]) -> Iterator[None]:
    """``work`` is done by the end of the block: during it, if there is a thread to spare."""
    with ThreadPoolExecutor(1) as pool:
        finish = pool.submit(work).result if thread_count() > 1 else work
        yield
        finish()


def spans(length: int, size: int) -> list[slice]:
    """``range(length)`` cut into slices of at most ``size``."""
    size = max(size, 1)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
