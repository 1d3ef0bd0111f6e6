"""The figures of segmentations, cubes and comparisons."""

import numpy as np
from matplotlib.figure import Figure

from solarseg_cli.figures.bands import bands_figure
from solarseg_cli.figures.disagreement import disagreement_figure
from solarseg_cli.figures.segments import segments_figure
from solarseg_cli.products.comparison import Comparison
from solarseg_cli.products.cube import Cube
from solarseg_cli.products.preview import preview_picture
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.times import iso


def figure_of(product: Segmentation | Cube | Comparison) -> Figure:
    settings, sky = product.provenance.settings, (product.grid, product.viewpoint)
    heading = f"SDO/AIA  {iso(product.viewpoint.time).replace('T', ' ')} UTC" if product.viewpoint else "SDO/AIA"
    if isinstance(product, Comparison):
        verdict = f"adjusted Rand index {product.ari:.3f}; {1 - product.agreement:.1%} of pixels differ"
        return disagreement_figure(
            product.disagreement, preview_picture(product.preview)[1], *sky, f"{heading}\n{verdict}"
        )
    sigma = settings["sigma"].replace("arcsec", "″") if "arcsec" in settings["sigma"] else f"{settings['sigma']} px"
    if isinstance(product, Segmentation):
        method = (
            "Euclidean" if settings["metric"] == "euclidean" else f"β = {settings['beta']}, γ = {settings['gamma']}"
        )
        title = f"{heading}     k = {product.k}, {method}, σ = {sigma}"
        profiles = np.asarray(product.per_band("phi"))
        return segments_figure(
            product.labels,
            product.k,
            profiles,
            product.bands["band"],
            preview_picture(product.preview),
            *sky,
            title,
            product.confidence,
        )
    return bands_figure(product.smoothed, product.bands["band"], *sky, f"{heading}     σ = {sigma}")
