"""The shipped crontab against a loopback archive, under a moved clock: its disk, its time and its mail.

``months`` takes a set every 3 hours for 70 days, and ``day`` every set for 30 hours. Both meet an eclipse, a
brightening, an outage, a kill and a full disk.
"""

import errno
import os
import shutil
import signal
import sys
import time
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from timing import ROOT, WORK, heading, row

from solarseg_cli.archive import client

sys.path.insert(0, str(ROOT / "tests"))
from cron_helpers import START, Machine
from mock_archive import MockArchive

MINUTE = timedelta(minutes=1)
RUNS = {"months": (180 * MINUTE, 1440 * MINUTE, 70), "day": (3 * MINUTE, 30 * MINUTE, 60)}  # cadence, step, steps


def killed(machine: Machine) -> list[str]:
    """In the midst of its downloads."""
    moment = len(machine.archive.requests) + 25
    if not (child := os.fork()):
        machine.watch()
        os._exit(0)
    while len(machine.archive.requests) < moment:
        time.sleep(0.001)
    os.kill(child, signal.SIGKILL)
    return [f"(killed by signal {os.WTERMSIG(os.waitpid(child, 0)[1])})"]


def on_a_full_disk(machine: Machine) -> list[str]:
    with patch("os.fsync", side_effect=OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))):
        return machine.watch()


def in_an_outage(machine: Machine) -> list[str]:
    with patch.dict(machine.archive.faults, {"/": "hang-up"}):
        return machine.watch()


def soak(cadence: timedelta, step: timedelta, steps: int) -> None:
    shutil.rmtree(WORK / "soak", ignore_errors=True)
    machine = Machine(MockArchive(), WORK / "soak", cadence)
    machine.eclipses = [(START + n * step, START + n * step + 72 * MINUTE) for n in range(5, steps, 20)]
    machine.flares = [START + 40 * step]
    events = {12: killed, 30: killed, 33: on_a_full_disk} | dict.fromkeys(range(15, 20), in_an_outage)
    heading("Run", "CPU", "Files", "Data, kB", "Products, kB", "Series, kB", "The rest, kB", "Mail")
    with machine.running():
        for number in range(1, steps + 1):
            machine.wait(step)
            started = time.process_time()
            mail = events.get(number, Machine.watch)(machine)
            seconds = time.process_time() - started
            machine.tidy()
            usage = machine.disk()
            files = sum(count for count, _ in usage.values())
            sizes = [usage.pop(name)[1] // 1000 for name in ("nrt", "products", "series.fits")]
            if mail or number % 5 == 0:
                rest = sum(size for _, size in usage.values()) // 1000
                row(f"{machine.now:%m-%d %H:%M}", f"{seconds:.1f} s", files, *sizes, rest, "; ".join(mail))
    times = machine.times()
    slots = (times[0] + n * cadence for n in range((machine.published - times[0]) // cadence + 1))
    lost = sorted({slot for slot in slots if machine.is_good(slot)} - set(times))
    print(f"\nGood slots that the series lacks: {lost}. Partial files: {list(machine.home.rglob('.solarseg-part*'))}")


if __name__ == "__main__":
    client.FIRST_PAUSE_S = 0.001
    tables = Path(find_spec("aiapy").origin).parent / "tests" / "data"
    os.environ.setdefault("SOLARSEG_DEGRADATION_TABLE", str(next(tables.glob("aia_V*_response_table.txt"))))
    os.environ["no_proxy"] = "127.0.0.1"
    for name in sys.argv[1:] or RUNS:
        soak(*RUNS[name])
