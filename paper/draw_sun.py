"""Figures 1, 6 and 7: the six bands, the cutout's segments, and the segments inside the hole.

python paper/draw_sun.py NUMBER OUTPUT LABEL INPUT...
"""

import sys

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

import solarseg_cli
from solarseg_cli.figures.bands import bands_figure
from solarseg_cli.figures.disagreement import DIFFERENT, NOT_COMPARED
from solarseg_cli.figures.segments import label_colours
from solarseg_cli.figures.sun import draw_image, draw_limb


def heading(number: int, label: str, product) -> str:
    return f"Figure {number}. {label}: {product.viewpoint.time:%Y-%m-%d %H:%M} UTC"


def six_bands(label: str, *images: str) -> Figure:
    cube = solarseg_cli.smooth(images, sigma=0)
    return bands_figure(cube.counts, cube.bands["band"], cube.grid, cube.viewpoint, heading(1, label, cube))


def fields(label: str, *paths: str) -> Figure:
    figure, products = Figure((8, 14), layout="constrained"), list(map(solarseg_cli.read_product, paths))
    figure.suptitle(heading(6, label, products[0]))
    for axes, product in zip(figure.subplots(len(products)), products, strict=True):
        settings, k, colours = product.provenance.settings, product.k, label_colours(product.k)
        palette = ListedColormap(colours[:k]).with_extremes(under="black", over=colours[k])
        style = {"cmap": palette, "vmin": 0.5, "vmax": k + 0.5, "interpolation": "nearest"}
        drawn = draw_image(axes, product.labels, product.grid, product.viewpoint, **style)
        draw_limb(axes, product.viewpoint, "black")
        cosine = f"Cosine, β = {settings['beta']}, γ = {settings['gamma']}"
        axes.set_title(f"{cosine if settings['metric'] == 'cosine' else 'Euclidean, untransformed'}; k = {k}")
        figure.colorbar(drawn, label="Label, from cool to hot", ticks=range(5, k + 1, 5), shrink=0.9)
    return figure


def outline(axes: Axes, product, line: str) -> None:
    on_sky = Affine2D(product.grid.affine) + axes.transData
    for label in range(1, product.k):  # the last one's borders are the others'
        inside = np.ma.array(product.labels == label, float, mask=product.labels == 0)
        axes.contour(inside, [0.5], colors="black", linewidths=0.7, linestyles=line, transform=on_sky)


def hole(label: str, *paths: str) -> Figure:
    cube, first, second, comparison = map(solarseg_cli.read_product, paths)
    figure, sky = Figure((12, 9), layout="constrained"), (cube.grid, cube.viewpoint)
    axes, image = figure.subplots(), cube.counts[cube.bands["band"].tolist().index(171)]
    darkest, brightest = np.nanpercentile(image[first.labels > 0], (0.5, 99))
    draw_image(axes, np.clip(image, darkest, brightest) ** 0.5, *sky, cmap="gray", alpha=0.65)
    for product, line in ((first, "solid"), (second, "dotted")):
        outline(axes, product, line)
    palette = ListedColormap([NOT_COMPARED[:7], "none", DIFFERENT])
    draw_image(axes, comparison.disagreement, *sky, cmap=palette, vmin=-1.5, vmax=1.5, interpolation="nearest")
    verdict = f"{first.k} segments of the hole over AIA 171 Å; adjusted Rand index {comparison.ari:.2f}"
    axes.set(title=f"{heading(7, label, cube)}\n{verdict}", facecolor="white")
    keys = {
        f"β = {first.provenance.settings['beta']}": Line2D([], [], color="black"),
        f"β = {second.provenance.settings['beta']}": Line2D([], [], color="black", linestyle="dotted"),
        "labels differ": Patch(color=DIFFERENT),
        "masked": Patch(color=NOT_COMPARED[:7]),
    }
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys))
    return figure


if __name__ == "__main__":
    number, output, *arguments = sys.argv[1:]
    {"1": six_bands, "6": fields, "7": hole}[number](*arguments).savefig(output, dpi=120)
