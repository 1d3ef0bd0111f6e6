"""Time solarseg beside its peers, and print the tables of docs/speed.md.

python benchmarks/run.py [SECTION...]
"""

import compileall
import json
import subprocess
import sys
import tempfile

from timing import DISK, OUT, ROOT, WORK, Timing, baseline, heading, level1_set, once, row, side_by_side, solarseg


def against(work: str, ours: Timing, name: str, peer: Timing, target: str) -> None:
    objectives = f"{ours.objective * 1e4:.3f} / {peer.objective * 1e4:.3f}"
    row(work, ours, f"`{name}` {peer}", f"{peer.seconds / ours.seconds:.1f}", target, objectives)


def segment() -> None:
    heading("Work", "solarseg", "Peer", "Times faster", "Target", "Objective x 1e4, ours / peer's")
    for work, files, targets in (("6 x 4096² level 1", level1_set(), (2, 30)), ("6 x 1024² synoptic", DISK, ("-", 8))):
        command = solarseg("segment", files, "-o", OUT / "x.fits", "--json")
        ours, tuned = side_by_side(command, baseline("tuned_stack.py", files), rounds=9)
        against(work, ours, "tuned_stack.py", tuned, str(targets[0]))
        against(work, ours, "notebook.py", once(baseline("notebook.py", files)), str(targets[1]))
    printed = once([sys.executable, str(ROOT / "benchmarks/clustering.py"), str(level1_set())]).stdout
    seconds, objective, peer_seconds, peer_objective = json.loads(printed)
    peer, objectives = f"`KMeans(n_init=5)` {peer_seconds:.1f} s", f"{objective * 1e4:.3f} / {peer_objective * 1e4:.3f}"
    row("clustering 1026 x 1536, API", f"{seconds:.2f} s", peer, f"{peer_seconds / seconds:.0f}", 60, objectives)


def start() -> None:
    heading("Start-up", "Time", "Target")
    ours, click = side_by_side(solarseg("--help"), [sys.executable, "-c", "import click"], rounds=21)
    row("`solarseg --help`", f"{ours.seconds / click.seconds:.1f} times `import click`", "under 3")
    with tempfile.TemporaryDirectory() as empty:
        first = once(solarseg("segment", DISK, "-o", OUT / "x.fits", "-q"), NUMBA_CACHE_DIR=empty)
    row("first `segment` after installing, which compiles the kernels", f"{first.seconds:.1f} s", "-")


def commands() -> None:
    heading("Command", "6 x 1024²", "6 x 4096²")
    timings = []
    for files in (DISK, level1_set()):
        a, b, output = WORK / "a.fits", WORK / "b.fits", ("-o", OUT / "x.fits")
        once(solarseg("segment", files, "-o", a, "--overwrite"))
        once(solarseg("segment", files, "-o", b, "--beta", 0.5, "--overwrite"))
        works = {
            "`segment`": solarseg("segment", files, *output),
            "`segment -k 100`": solarseg("segment", files, "-k", 100, *output),
            "`segment --model`": solarseg("segment", files, "--model", a, *output),
            "`segment`, up to date": solarseg("segment", files, "-o", a),
            "`smooth --sigma 5`": solarseg("smooth", files, "--sigma", 5, *output),
            "`smooth --sigma 30`": solarseg("smooth", files, "--sigma", 30, *output),
            "`compare`": solarseg("compare", a, b, *output),
            "`plot`": solarseg("plot", a, "-o", OUT / "x.png"),
        }
        timings.append(side_by_side(*works.values(), rounds=3))
    for cells in zip(works, *timings, strict=True):
        row(*cells)


SECTIONS = {section.__name__: section for section in (segment, start, commands)}
SCRIPTS = {path.stem.removeprefix("bench_"): path for path in sorted(ROOT.glob("benchmarks/bench_*.py"))}

if __name__ == "__main__":
    compileall.compile_dir(ROOT / "solarseg_cli", quiet=1)  # pip has done this for the peers' libraries
    for name in sys.argv[1:] or [*SECTIONS, *SCRIPTS]:
        if name in SECTIONS:
            SECTIONS[name]()
        else:
            subprocess.run([sys.executable, SCRIPTS[name]], check=True)
