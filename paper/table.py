"""Print the paper's figures beside ours, each with a verdict, as Markdown.

python paper/table.py GRID OPTIMA AGREEMENT paper|sample
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from solarseg_cli import read_product
from solarseg_cli.products.tuning import Tuning

ARI_TOLERANCE = 0.02
SAVING_TOLERANCE = 0.02  # our choice: about the scatter of a saving between seeds

Point = tuple[float, float]
Row = tuple[str, str, str, str]


class Published(NamedTuple):
    """Stein, van Dyk and Kashyap (2016), sections 4.2 and 4.3."""

    name: str
    optima: dict[str, Point]
    ari: float
    euclidean_ari: float
    savings: tuple[float, float, float]  # of risk, against Euclidean, the best gamma = 0 and the best beta = 1


PAPER = {
    "noiseless": Published("I", {"ari": (0.45, 0.38), "risk": (0.3, 0.5)}, 0.925, 0.08, (0.99, 0.45, 0.41)),
    "noisy": Published("II", {"ari": (0.22, 0.38), "risk": (0.45, 0.5)}, 0.73, 0.06, (0.89, 0.05, 0.09)),
}
ARI_LOST_IN_II = 0.03  # by taking Simulation I's optimum, section 4.2
HOLE_AGREEMENT = 0.91  # section 5


def verdict(ours: float, theirs: float, tolerance: float) -> str:
    return "reproduced" if abs(ours - theirs) <= tolerance else "**not reproduced**"


def at(tuning: Tuning, simulation: str, column: str, point: Point) -> float:
    return tuning.plane(simulation, column)[tuning.gammas == point[1], tuning.betas == point[0]].item()


def place(grid: Tuning, simulation: str, criterion: str, point: Point) -> str:
    """How far a point is from the level region, counting from the grid point nearest to it."""
    rows, columns = np.nonzero(grid.plane(simulation, f"{criterion}_level"))
    column, row = abs(grid.betas - point[0]).argmin(), abs(grid.gammas - point[1]).argmin()
    steps = np.maximum(abs(rows - row), abs(columns - column)).min()
    return ("in our level region", "next to our level region", "**not reproduced**")[min(steps, 2)]


def simulation_rows(grid: Tuning, optima: Tuning, simulation: str) -> Iterator[Row]:
    paper, baseline = PAPER[simulation], grid.euclidean(simulation)
    for criterion, name in (("ari", "ARI"), ("risk", "Bayes risk")):
        best, point = grid.best(simulation, criterion), paper.optima[criterion]
        ours = best["beta"], best["gamma"]
        yield f"best (β, γ) by {name}", str(point), str(ours), place(grid, simulation, criterion, point)
    own = [at(optima, simulation, column, paper.optima["ari"]) for column in ("ari", "ari_se")]
    for name, theirs, (ari, error) in (
        ("ARI at the paper's optimum", paper.ari, own),
        ("ARI of Euclidean k-means", paper.euclidean_ari, (baseline["ari"], baseline["ari_se"])),
    ):
        yield name, str(theirs), f"{ari:.3f} ± {error:.3f}", verdict(ari, theirs, ARI_TOLERANCE)
    if simulation == "noisy":
        lost = own[0] - at(optima, simulation, "ari", PAPER["noiseless"].optima["ari"])
        yield (
            "ARI lost at I's optimum",
            str(ARI_LOST_IN_II),
            f"{lost:.3f}",
            verdict(lost, ARI_LOST_IN_II, ARI_TOLERANCE),
        )

    risk, error = (at(optima, simulation, column, paper.optima["risk"]) for column in ("risk", "risk_se"))
    yield "Bayes risk at the paper's optimum", "-", f"{risk:.2e} ± {error:.1e}", "the paper prints none"
    risks = grid.plane(simulation, "risk")
    rivals = {
        "Euclidean": baseline["risk"],
        "the best γ = 0": risks[grid.gammas == 0].min(),
        "the best β = 1": risks[:, grid.betas == 1].min(),
    }
    for (name, rival), theirs in zip(rivals.items(), paper.savings, strict=True):
        saved = 1 - risk / rival
        yield f"risk saved against {name}", f"{theirs:.0%}", f"{saved:.1%}", verdict(saved, theirs, SAVING_TOLERANCE)
    hellinger = 1 - risk / at(grid, simulation, "risk", (0.5, 0))
    yield "risk saved against (0.5, 0), the Hellinger distance", "-", f"{hellinger:.1%}", "the paper prints none"


def main(grid_path: str, optima_path: str, agreement_path: str, data: str) -> None:
    grid, optima, agreement = map(read_product, (grid_path, optima_path, agreement_path))
    rows: list[Row] = [("Figure", "Paper", "Ours", "Verdict"), ("---", "---", "---", "---")]
    for simulation, paper in PAPER.items():
        rows += [(f"{paper.name}: {name}", *cells) for name, *cells in simulation_rows(grid, optima, simulation)]
    judged = verdict(agreement.ari, HOLE_AGREEMENT, ARI_TOLERANCE) if data == "paper" else "**not tested**: sample set"
    rows.append(("Hole: ARI between β = 0.3 and 0.5", str(HOLE_AGREEMENT), f"{agreement.ari:.3f}", judged))
    sys.stdout.reconfigure(encoding="utf-8")
    print(f"Stein, van Dyk and Kashyap (2016) beside solarseg: {'; '.join(grid.conditions())}.")
    print(f"Reproduced means within {ARI_TOLERANCE} for an ARI, and {SAVING_TOLERANCE * 100:g} points for a saving.\n")
    for row in rows:
        print("| " + " | ".join(row) + " |")


if __name__ == "__main__":
    main(*sys.argv[1:])
