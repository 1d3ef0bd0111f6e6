"""Timing whole processes side by side."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BASELINES = ROOT / "benchmarks" / "baselines"
DISK = ROOT / "sample_data" / "disk-2014-01-01"
WORK = ROOT / "build" / "bench"
OUT = WORK / "out"  # emptied before each timed run


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float
    stdout: str

    @property
    def objective(self) -> float:
        printed = json.loads(self.stdout)
        return printed["objective"] if isinstance(printed, dict) else printed

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:.0f} MB"


def solarseg(*arguments: object) -> list[str]:
    return [str(Path(sys.executable).with_name("solarseg")), *map(str, arguments)]


def baseline(name: str, files: Path) -> list[str]:
    return [sys.executable, str(BASELINES / name), str(OUT / "peer.fits"), *map(str, sorted(files.glob("*.fits")))]


def once(command: list[str], **environment: str) -> Timing:
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir(parents=True)
    with tempfile.TemporaryFile("w+") as stdout:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=stdout, env=os.environ | environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        stdout.seek(0)
        return Timing(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), stdout.read())


def side_by_side(*commands: list[str], rounds: int = 7) -> list[Timing]:
    """Medians over rounds in which the commands take turns, after one untimed round."""
    runs = [[once(command) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Timing(statistics.median(run.seconds for run in own), max(run.peak_mb for run in own), own[-1].stdout)
        for own in zip(*runs, strict=True)
    ]


def level1_set() -> Path:
    """A full-size stand-in, made once."""
    folder = WORK / "level1"
    if len(list(folder.glob("*.fits"))) < 6:
        once(
            [
                sys.executable,
                str(BASELINES / "make_level1.py"),
                "--seed",
                "7",
                str(folder),
                *map(str, sorted(DISK.iterdir())),
            ]
        )
    return folder


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
