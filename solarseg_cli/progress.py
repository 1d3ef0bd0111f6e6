"""Progress bars: on stderr, on a terminal only, and never under -q."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("solarseg_cli")


@contextmanager
def progress(total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """Yields a function that advances the bar."""
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        yield lambda steps: None
        return
    from tqdm import tqdm

    with tqdm(total=total, unit=unit, unit_scale=unit == "B", leave=False, delay=0.3) as bar:
        yield bar.update
