"""``tune``: per clustering beside scikit-learn, on one thread each, and as a whole command."""

import sys

from timing import OUT, ROOT, heading, once, row, solarseg

CASES = (
    "",
    "--images 100",
    "--images 100 --betas 0.01:1:100 --gammas 0:1:50",
    "--images 100 --betas 0.1:1:10 --gammas 0.5 --pixels 2000 -k 10",
)

if __name__ == "__main__":
    one_thread = dict.fromkeys(("SOLARSEG_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    print(once([sys.executable, str(ROOT / "benchmarks/tuning_peer.py")], **one_thread).stdout, end="")
    heading("`tune`, the whole command", "Time and peak memory")
    for arguments in CASES:
        timing = once(solarseg("tune", "-o", OUT / "x.fits", "-q", *arguments.split()))
        row(f"`{arguments}`" if arguments else "the defaults: 1.8 million clusterings", timing)
