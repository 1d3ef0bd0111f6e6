"""The methods that take a sample of points: the rows of a table, or the colours of an observation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia.instrument import CHANNELS
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.settings import split_mask_file
from solarseg_cli.pipeline.sizer.images import sources, tables
from solarseg_cli.pipeline.sizer.images.colours import colour_settings, read_colours
from solarseg_cli.pipeline.sizer.images.framing import passed, refuse
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.pipeline.sizer.tabular import naming
from solarseg_cli.products import segmentation, store
from solarseg_cli.products.segmentation import Segmentation, read_segmentation
from solarseg_cli.scalespace.result import ScaleSpace

OF_OBSERVATIONS = ("mask", "cutout", "bands", "sigma", "beta", "gamma", "spacing")
LEAST_IN_CELLS = 0.9  # our choice: with fewer of these colours in their segments' cells, other colours made the cut


def _of_table(request: Request) -> ScaleSpace:
    refuse(request, OF_OBSERVATIONS, "is for an observation, and this is a table")
    table, keywords, groups = tables.one_table(request), passed(request), request.values.get("groups")
    names = tables.chosen_columns(request, table, [groups] if groups else [])
    rows = tables.varying_rows(table, names)
    if groups:
        keywords["groups"] = table.texts(groups)
        rows[keywords["groups"] == ""] = np.nan
    with naming(table.path):
        found = _analyse(request, rows, names, keywords)
    return found.noting(dropped=tables.dropped(rows))


def _analyse(request: Request, points: np.ndarray, names: list[str], keywords: dict[str, Any]) -> ScaleSpace:
    if request.method.name == "dimension":  # cutting a cloud into cells leaves its dimension as it is
        return load(request.method.function)(points, **passed(request))
    return load(request.method.function)(points, names=names, **keywords)


def _segments(request: Request) -> tuple[Segmentation | None, list[int]]:
    """The product and the labels of the first mask that names some."""
    for path, labels in (split_mask_file(mask) for mask in request.values.get("mask", ()) if Path(mask).is_absolute()):
        if labels and store.kind_of(scan(path)) == segmentation.KIND:
            return read_segmentation(path), labels
    return None, []


def _cells(centres: np.ndarray, labels: list[int], cosine: bool) -> Callable[[np.ndarray], np.ndarray]:
    def inside(points: np.ndarray) -> np.ndarray:
        points = points / np.linalg.norm(points, axis=1, keepdims=True) if cosine else points
        return np.isin((points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1) + 1, labels)

    return inside


def _neighbours_correlation(points: np.ndarray, kept: np.ndarray) -> float:
    """Between each point and the next along its row."""
    first = (np.cumsum(kept).reshape(kept.shape) - 1)[:, :-1][kept[:, :-1] & kept[:, 1:]]
    centred = points - points.mean(axis=0)
    return float((centred[first] * centred[first + 1]).mean() / (centred**2).mean()) if len(first) > 20 else 0.0


def _of_observation(request: Request, paths: list[Path]) -> ScaleSpace:
    refuse(request, ("columns", "groups"), "is for a table; segments differ in colour by their making")
    product, labels = _segments(request)
    colours = read_colours(request, paths, colour_settings(request, product))
    spacing, thinned = request.values.get("spacing", colours.independent_spacing), np.zeros_like(colours.chosen)
    lattice = np.s_[spacing // 2 :: spacing, spacing // 2 :: spacing]
    thinned[lattice] = colours.chosen[lattice]
    if not thinned.any():
        raise BadInputError(f"{paths[0]}: the mask holds none of the pixels that lie {spacing} apart")
    bands = colours.observation.bands["band"].tolist()
    order = np.argsort([CHANNELS[band].log_temperature for band in bands])
    points, cosine = colours.at(thinned)[:, order].astype(float), colours.settings.metric == "cosine"
    if cosine:  # from the unit sphere to the plane that touches it, in which a Gaussian can lie
        middle = points.mean(axis=0)
        points /= (points @ middle)[:, None] / np.linalg.norm(middle)

    keywords, remarks = passed(request), [f"the points are the colours of pixels {spacing} apart"]
    if product and product.bands["band"].tolist() == bands:
        inside = _cells(product.centres[:, order].astype(float), labels, cosine)
        if (own := inside(points)).mean() >= LEAST_IN_CELLS:
            keywords["inside"], points = inside, points[own]
            thinned[thinned] = own
            remarks += ["the test allows for the cuts that k-means made"] * (request.method.name != "dimension")
    if (alike := _neighbours_correlation(points, thinned[lattice])) > 0.2:
        remarks.append(
            f"their noise is independent, but the Sun's structure still correlates neighbours by {alike:.2f}: "
            "the result is about this image, and a wider --spacing says more of the population"
        )
    with naming(paths[0]):
        found = _analyse(request, points, [f"colour_{bands[k]}" for k in order], keywords)
    return found.noting(
        spacing=spacing, neighbour_correlation=alike, remarks=[*remarks, *found.info.get("remarks", ())]
    )


def run_sample(request: Request) -> ScaleSpace:
    (paths,) = sources.paths_of(request)
    return _of_observation(request, paths) if sources.is_aia(request, paths[:1]) else _of_table(request)
