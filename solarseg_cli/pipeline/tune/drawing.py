"""The figure of a tuning product."""

from matplotlib.figure import Figure

from solarseg_cli.figures.scores import Panel, scores_figure
from solarseg_cli.products.tuning import CRITERIA, SIMULATIONS, Tuning


def figure_of(product: Tuning) -> Figure:
    panels = [
        [
            Panel(
                SIMULATIONS[simulation],
                criterion,
                product.plane(simulation, criterion),
                product.plane(simulation, f"{criterion}_level"),
                product.plane(simulation, f"{criterion}_best"),
                product.euclidean(simulation)[criterion],
            )
            for simulation in product.simulations
        ]
        for criterion in CRITERIA
    ]
    return scores_figure(product.betas, product.gammas, panels, "; ".join(product.conditions()))
