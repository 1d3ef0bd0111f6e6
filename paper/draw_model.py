"""Figures 2 to 4: the temperature response, the prior and the two simulations.

python paper/draw_model.py NUMBER OUTPUT
"""

import sys
from itertools import combinations

import numpy as np
from matplotlib.figure import Figure

from solarseg_cli.aia.response import shipped_response
from solarseg_cli.tuning.prior import LOGT, Prior
from solarseg_cli.tuning.simulation import Simulator

RESPONSE = shipped_response()
MATRIX = RESPONSE.matrix(RESPONSE.bands, LOGT)
TEMPERATURE, SHARE = "log₁₀ T [K]", "Normalised DEM, θ"
BLACK, ORANGE, BLUE = "black", "#d55e00", "#0072b2"  # Okabe and Ito's, which colour-blind readers can tell apart


def responses() -> Figure:
    figure = Figure((8, 5), layout="constrained")
    axes = figure.subplots()
    for band, values, line in zip(RESPONSE.bands, MATRIX, ["-", "--"] * 3, strict=True):
        axes.semilogy(LOGT, values, line, label=f"{band} Å")
    axes.set(xlabel=TEMPERATURE, ylabel="Response [DN cm⁵ s⁻¹ pixel⁻¹]", title="Figure 2. AIA's temperature response")
    figure.legend(loc="outside right center")
    return figure


def prior_sample() -> Figure:
    figure = Figure((11, 7), layout="constrained")
    shapes = Prior().shapes(np.random.default_rng(0), 16).on()
    for axes, shape in zip(figure.subplots(4, 4, sharex=True).flat, shapes, strict=True):
        axes.plot(LOGT, shape, color=BLACK)
    figure.suptitle("Figure 3. DEMs drawn from the prior")
    figure.supxlabel(TEMPERATURE)
    figure.supylabel(SHARE)
    return figure


def clusters() -> Figure:
    figure = Figure((12, 7.5), layout="constrained")
    figure.suptitle("Figure 4. One image's clusters in Simulation I (blue) and II (black and orange)")
    above, below = figure.subfigures(2, 1)
    rng, simulator = np.random.default_rng(1), Simulator(MATRIX, Prior(), pixels=100, k=2)
    centres = simulator.prior.shapes(rng, 1, 2)
    pixels = simulator.scattered(centres, rng)
    for cluster, (axes, colour) in enumerate(zip(above.subplots(1, 2), (BLACK, ORANGE), strict=True)):
        axes.plot(LOGT, pixels.on()[0, simulator.truth == cluster].T, color=colour, alpha=0.3, linewidth=0.7)
        axes.plot(LOGT, centres.on()[0, cluster], color=BLUE, linewidth=2.5)
        axes.set(xlabel=TEMPERATURE, ylabel=SHARE, title=f"({'ab'[cluster]}) Cluster {cluster + 1}")

    below.suptitle("(c) Shares of the expected counts")
    noisy, noiseless = (c / c.sum(axis=1, keepdims=True) for c in (simulator.colours(s)[0] for s in (pixels, centres)))
    for axes, bands in zip(below.subplots(1, 3), combinations(("171", "193", "211"), 2), strict=True):
        columns = [RESPONSE.bands.index(band) for band in bands]
        axes.scatter(*noisy[:, columns].T, 14, np.array([BLACK, ORANGE])[simulator.truth])
        axes.scatter(*noiseless[:, columns].T, 110, BLUE, edgecolors="white")
        axes.set(xlabel=f"φ at {bands[0]} Å", ylabel=f"φ at {bands[1]} Å")
    return figure


if __name__ == "__main__":
    {"2": responses, "3": prior_sample, "4": clusters}[sys.argv[1]]().savefig(sys.argv[2], dpi=120)
