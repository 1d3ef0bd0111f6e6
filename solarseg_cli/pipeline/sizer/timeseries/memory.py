"""What the alarm remembers between runs: how far it has looked, and the rises that it may meet again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from solarseg_cli.atomic import require_writable, write_bytes
from solarseg_cli.digests import reading
from solarseg_cli.errors import BadInputError
from solarseg_cli.locks import lock_beside, locked
from solarseg_cli.scalespace.timeseries.rises import Rise

FORMAT = "solarseg alarm 1"
LATE_SAMPLES = 1024  # before the last one seen, among which others may still come late


@dataclass
class Memory:
    """Dates are seconds since 1970."""

    # For each choice of curves, its last times, and how many of the curves had a value then.
    seen: dict[str, dict[float, int]] = field(default_factory=dict)
    rises: dict[str, list[Rise]] = field(default_factory=dict)  # for each curve

    def last_seen(self, key: str) -> float | None:
        return max(self.seen.get(key, ()), default=None)

    def first_unseen(self, key: str, times: np.ndarray, counts: np.ndarray) -> float:
        """Of these times, in order, the first that has gained a value."""
        last, seen = self.last_seen(key), self.seen.get(key, {})
        start = 0 if last is None else max(int(np.searchsorted(times, last, "right")) - LATE_SAMPLES, 0)
        pairs = zip(times[start:], counts[start:], strict=True)
        return next((float(time) for time, count in pairs if count > seen.get(time, 0)), np.inf)

    def see(self, key: str, times: np.ndarray, counts: np.ndarray) -> None:
        if len(times):
            self.seen[key] = dict(zip(times[-LATE_SAMPLES:].tolist(), counts[-LATE_SAMPLES:].tolist(), strict=True))

    def forget(self, curve: str, before: float) -> None:
        if curve in self.rises:
            self.rises[curve] = [rise for rise in self.rises[curve] if rise.until >= before]

    def as_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1).encode()


def _read(path: Path) -> Memory:
    with reading(path):
        if not path.exists():
            return Memory()
        text = path.read_bytes()
    try:
        stored = json.loads(text)
        if stored["format"] != FORMAT:
            raise ValueError
        return Memory(
            {key: {float(x): int(count) for x, count in own.items()} for key, own in stored["seen"].items()},
            {
                curve: [Rise(**{key: float(value) for key, value in one.items()}) for one in rises]
                for curve, rises in stored["rises"].items()
            },
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        advice = "choose another --state, or delete it to start afresh and hear of every rise again"
        raise BadInputError(f"{path}: this is not the state of an alarm; {advice}") from None


@contextmanager
def remembering(path: Path) -> Iterator[Memory]:
    """Runs take turns. The memory is saved if the run succeeds and has changed it."""
    require_writable(path, overwrite=True)
    _read(path)  # before a lock is left beside a file that is not ours
    with locked(lock_beside(path)):
        memory = _read(path)
        before = memory.as_bytes()
        yield memory
        if (after := memory.as_bytes()) != before:
            write_bytes(path, after, sole_writer=True)
