"""Scores over the (beta, gamma) grid, after Figure 5 of Stein, van Dyk and Kashyap (2016)."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from solarseg_cli.figures.sun import DOTS_PER_INCH

MARK_COLOUR = "#d55e00"  # Okabe and Ito's vermilion, which shows on every grey
STRETCH = 0.5  # spends most of the greys near the best score, where the choice is made


class Panel(NamedTuple):
    """The arrays are (gamma, beta)."""

    simulation: str
    criterion: str
    scores: np.ndarray
    level: np.ndarray
    best: np.ndarray
    euclidean: float


def _edges(centres: np.ndarray) -> np.ndarray:
    steps = np.diff(centres) if len(centres) > 1 else np.array([0.1])
    return np.concatenate([centres[:1] - steps[0] / 2, (centres[1:] + centres[:-1]) / 2, centres[-1:] + steps[-1] / 2])


def _draw(axes: Axes, betas: np.ndarray, gammas: np.ndarray, panel: Panel, letter: str) -> None:
    risk = panel.criterion == "risk"
    costs = np.log10(np.maximum(panel.scores, 1e-30)) if risk else -panel.scores
    norm = PowerNorm(STRETCH, costs.min(), max(costs.max(), costs.min() + 1e-3))
    mesh = axes.pcolormesh(_edges(betas), _edges(gammas), costs, cmap="gray_r", norm=norm, rasterized=True)
    ticks = norm.inverse(np.linspace(0, 1, 5)).tolist()
    bar = axes.figure.colorbar(mesh, label="log₁₀ Bayes risk" if risk else "Adjusted Rand index")
    bar.set_ticks(ticks, labels=[f"{tick if risk else -tick:.3f}".replace("-", "−") for tick in ticks])
    if not risk:
        bar.ax.invert_yaxis()

    x, y = np.meshgrid(betas, gammas)
    size = float(np.clip(120 / max(x.shape), 1, 4))
    axes.plot(x[panel.level], y[panel.level], "o", color=MARK_COLOUR, markersize=size, label="level with the best")
    axes.plot(x[panel.best], y[panel.best], "D", color=MARK_COLOUR, markeredgecolor="black", markersize=8, label="best")
    beta, gamma, score = (values[panel.best][0] for values in (x, y, panel.scores))
    form = ".2e" if risk else ".3f"
    verdict = f"{score:{form}} at ({beta:.4g}, {gamma:.4g}); Euclidean {panel.euclidean:{form}}"
    axes.set(xlabel="β", ylabel="γ")
    axes.set_title(f"({letter}) {panel.simulation}\n{verdict}", fontsize="medium")
    for axis, values in ((axes.xaxis, betas), (axes.yaxis, gammas)):
        if len(values) <= 5:
            axis.set_ticks(values)


def scores_figure(betas: np.ndarray, gammas: np.ndarray, panels: Sequence[Sequence[Panel]], title: str) -> Figure:
    """A row of panels for each criterion. Lighter is better."""
    columns = len(panels[0])
    figure = Figure((0.5 + 5.7 * columns, 0.8 + 4 * len(panels)), dpi=DOTS_PER_INCH, layout="constrained")
    figure.suptitle(textwrap.fill(title, 65 * columns), fontsize="medium", parse_math=False)
    all_axes = figure.subplots(len(panels), columns, squeeze=False).ravel()
    for axes, panel, letter in zip(all_axes, (panel for row in panels for panel in row), "abcd", strict=False):
        _draw(axes, betas, gammas, panel, letter)
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
