"""Measure the false alarms and the power of the methods of `sizer`, and write the tables in docs/calibration.

python benchmarks/calibrate.py [--runs N] [--dry] [--missing] [--match TEXT] [FAMILY or METHOD...]

Only the rows of what is named are replaced. The exit status is 1 if a rate misses its limit.
"""

import argparse
import sys
import time
from pathlib import Path

import yardstick  # noqa: F401  (one thread)
from calibration import Case, cases_of, families
from timing import ROOT

HEAD = """# Calibration of `sizer`: {family}

`make calibrate` writes this table from seeded simulations (`benchmarks/calibration/{family}.py`). Options are the
defaults unless shown. A false alarm is a map of featureless data with any flag at all.

| Method | Data | Measure | Rate | Limit | Runs |
|---|---|---|---|---|---|
"""


def start_of(case: Case) -> str:
    return f"| `{case.method}` | {case.data} | {'found' if case.planted else 'false alarms'} |"


def is_done(line: str, case: Case, runs: int) -> bool:
    return line.startswith(start_of(case)) and int(line.split("|")[-2]) >= runs


def measure(case: Case, runs: int) -> str:
    start = time.process_time()
    rate = case.count(runs) / runs
    met = rate >= case.bound if case.planted else rate <= case.bound
    limit = f"{'≥' if case.planted else '≤'} {100 * case.bound:g} %" + ("" if met else " **missed**")
    row = f"{start_of(case)} {100 * rate:.1f} % | {limit} | {runs} |"
    print(f"{row} {time.process_time() - start:.0f} s", flush=True)
    return row


def page_of(family: str) -> Path:
    return ROOT / "docs" / "calibration" / f"{family}.md"


def rows_of(family: str) -> list[str]:
    return page_of(family).read_text("utf-8").splitlines() if page_of(family).exists() else []


def record(family: str, row: str) -> None:
    """At once, so that an interrupted run keeps what it has measured."""
    page, known = page_of(family), [row, *rows_of(family)]
    rows = (next((line for line in known if line.startswith(start_of(one))), None) for one in cases_of(family))
    page.parent.mkdir(exist_ok=True)
    page.write_text(HEAD.format(family=family) + "".join(f"{line}\n" for line in rows if line), "utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--dry", action="store_true", help="print the rows, and write nothing")
    parser.add_argument("--match", default="", help="only the rows whose method and data hold this text")
    parser.add_argument("--missing", action="store_true", help="only the rows that a table lacks, or has of fewer runs")
    given = parser.parse_args()
    chosen = [
        (family, case)
        for family in families()
        for case in cases_of(family)
        if (not given.names or {family, case.method.split()[0]} & set(given.names)) and given.match in case.name
    ]
    if not chosen:
        parser.error("no case has that name")
    missed = False
    for family, case in chosen:
        if given.missing and any(is_done(line, case, given.runs) for line in rows_of(family)):
            continue
        row = measure(case, given.runs)
        missed |= "missed" in row
        if not given.dry:
            record(family, row)
    sys.exit(missed)
