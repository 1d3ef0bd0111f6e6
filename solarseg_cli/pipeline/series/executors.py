"""Running one function over many sets, here or on a Dask cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

from solarseg_cli import __version__
from solarseg_cli.errors import ArchiveError, SolarsegError, UsageError
from solarseg_cli.threads import thread_count

log = logging.getLogger(__name__)

Runner = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # like map

SETS_AT_ONCE = 2  # one is read or written while the other is computed; a full-size one takes 0.9 GB
DASK_QUEUE = 4096  # tasks that the scheduler knows of at a time
CONNECT_S = 10


def _in_order(
    submit: Callable[..., Any],
    result: Callable[[Any], Any],
    ahead: int,
    work: Callable[[Any], Any],
    tasks: Iterable[Any],
) -> Iterator[Any]:
    """Only so many tasks are out at a time, so that memory does not grow with their number."""
    futures: deque[Any] = deque()
    for task in tasks:
        futures.append(submit(work, task))
        if len(futures) >= ahead:
            yield result(futures.popleft())
    while futures:
        yield result(futures.popleft())


@contextmanager
def local_runner(at_once: int = SETS_AT_ONCE) -> Iterator[Runner]:
    pool = ThreadPoolExecutor(min(at_once, thread_count()))
    try:
        yield partial(_in_order, pool.submit, lambda future: future.result(), 4 * at_once)
    finally:
        pool.shutdown(cancel_futures=True)


def _require_our_version(client: Any, address: str) -> None:
    """Without solarseg, a worker would die on each task; with another version, it would write other products."""
    question = (resolve_name, "solarseg_cli:__version__")
    with suppress(ImportError, AttributeError):
        if {client.run_on_scheduler(*question), *client.run(*question).values()} == {__version__}:
            return
    raise UsageError(f"{address}: the scheduler and every worker need solarseg {__version__}")


@contextmanager
def dask_runner(address: str) -> Iterator[Runner]:
    """A task that keeps killing its workers gives an error as its result."""
    try:
        import distributed
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install 'solarseg[dask]'") from None

    def result(future: Any) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker:
            return SolarsegError(f"{address}: a set killed several workers in turn; a thread needs up to 1 GB")
        except CancelledError:
            raise ArchiveError(f"{address}: the connection to the Dask scheduler was lost") from None

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks for what we say in a line
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except OSError:
        raise ArchiveError(f"{address}: no Dask scheduler answers there") from None
    except (ValueError, TypeError) as error:  # the second is tls:// with no certificates in Dask's configuration
        raise UsageError(f"--scheduler {address}: {error}") from None
    with client:
        if not client.nthreads():
            log.info("%s has no workers yet; waiting for some", address)
            client.wait_for_workers(1)
        _require_our_version(client, address)
        yield partial(_in_order, partial(client.submit, pure=False), result, DASK_QUEUE)


def runner(scheduler: str | None) -> AbstractContextManager[Runner]:
    return dask_runner(scheduler) if scheduler and scheduler != "local" else local_runner()
