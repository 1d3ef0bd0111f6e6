"""``classify``: from a labelled table to new rows, or from a segmentation to the pixels of another observation."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.pipeline.sizer.images import sources, tables
from solarseg_cli.pipeline.sizer.images.colours import Colours, colour_settings, read_colours
from solarseg_cli.pipeline.sizer.images.framing import passed, refuse, sky_cards
from solarseg_cli.pipeline.sizer.images.pictures import Picture
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.pipeline.sizer.tabular import naming, read_tables
from solarseg_cli.products.segmentation import Segmentation, read_segmentation
from solarseg_cli.scalespace.images.classifier import classify
from solarseg_cli.scalespace.images.voting import Classifier
from solarseg_cli.scalespace.result import SPARSE, UNDECIDED, UP, Axis, ScaleSpace

LEGEND = {UP: "sure of its label", UNDECIDED: "unsure", SPARSE: "not labelled"}
PER_SEGMENT, PAIRS = (150, 1000), 1e8  # training pixels: as many as keep their pairs with the new ones to that


def _of_tables(request: Request) -> ScaleSpace:
    refuse(request, ("mask", "cutout"), "is for an observation, and this is a table")
    read = read_tables(request)
    column = request.values.get("groups") or read[0].lookup("label") or read[0].lookup("group") or "label"
    labels = read[0].texts(column)
    names, known = tables.chosen_columns(request, read[0], [column]), labels != ""
    points, queries = tables.varying_rows(read[0], names), tables.rows_of(read[-1], names)
    asked = np.isfinite(queries).all(axis=1) & (True if len(read) == 2 else ~known)
    if not asked.any():
        raise BadInputError(f"{read[-1].path}: there is no complete row" + " without a label" * (len(read) == 1))
    with naming(read[0].path):
        found = classify(points[known], labels[known], queries[asked], **passed(request))
    rows = np.flatnonzero(asked) + 1
    mapped, features = Axis("row", rows[found.extra[0].values - 1]), found.features | {"row": rows}
    return replace(found, extra=(mapped,), features=features).noting(dropped=tables.dropped(queries))


def _trained(request: Request, product: Segmentation, colours: Colours, name: Path, most: int) -> Classifier:
    seen = colours.observation
    offset = product.grid.offset_in(seen.grid)
    if offset is None or (seen.viewpoint and product.viewpoint and seen.viewpoint.time != product.viewpoint.time):
        raise BadInputError(f"{request.values['groups']}: it was not made from {name}, which must come first")
    labels = np.zeros(seen.grid.shape, np.int16)
    part = labels[offset[1] :, offset[0] :][: len(product.labels), : product.labels.shape[1]]
    if min(offset) < 0 or part.shape != product.labels.shape:
        raise BadInputError(f"{request.values['groups']}: it covers more than {name} does")
    part[:] = product.labels
    labels *= colours.good & (labels <= product.k)
    random, taken, sizes = np.random.default_rng(request.values["seed"]), np.zeros(labels.shape, bool), []
    for label in range(1, product.k + 1):
        if len(own := np.flatnonzero(labels == label)) > 1:
            taken.reshape(-1)[random.choice(own, min(len(own), most), replace=False)] = True
            sizes.append(len(own))
    with naming(request.values["groups"]):
        return Classifier(
            colours.at(taken), labels[taken], request.values["base"], request.values["seed"], sizes, one_unit=True
        )


def _of_observations(request: Request, inputs: list[list[Path]]) -> ScaleSpace:
    if "groups" not in request.values:
        raise UsageError("classify needs --groups, the segmentation of the first input")
    product = read_segmentation(Path(request.values["groups"]).expanduser())
    settings = colour_settings(request, product)
    new = read_colours(request, inputs[-1], settings)
    old = new if len(inputs) == 1 else read_colours(request, inputs[0], replace(settings, mask=(), cutout=None))
    sources.require_same_sensitivity(
        old.observation, new.observation, inputs[-1][0], "segment --model corrects for that"
    )
    model = _trained(
        request, product, old, inputs[0][0], int(np.clip(PAIRS / np.count_nonzero(new.chosen), *PER_SEGMENT))
    )
    chosen, _, posterior, evidence = model.predict(new.at(new.chosen))
    inside = new.chosen[new.window][None]
    labels, classes = np.zeros(inside.shape, np.int16), np.full(inside.shape, SPARSE, np.int8)
    labels[inside], classes[inside] = model.labels[chosen], evidence >= 1 - request.values["significance"]
    support = np.full(inside.shape, np.nan, np.float32)
    support[inside] = posterior
    counts = {"label": model.labels, "npix": np.bincount(chosen, minlength=len(model.labels))}
    counts["sure"] = np.bincount(chosen, classes[inside], len(model.labels)) / np.maximum(counts["npix"], 1)
    return ScaleSpace(
        "classify",
        classes,
        Axis("all scales", np.ones(1)),
        tuple(Axis(name, np.arange(float(size)), "pixel") for name, size in zip("yx", inside.shape[1:], strict=True)),
        estimate=support,
        legend=LEGEND,
        features={"kind": np.full(len(model.labels), "segment")} | counts,
        info={"points": sum(map(len, model.groups)), "base": model.base, "k": product.k},
        arrays={"labels": labels},
        cards=sky_cards(Picture("", labels, new.observation, cards={"TELESCOP": "SDO/AIA"}), new.window),
    )


def run_classify(request: Request) -> ScaleSpace:
    inputs = sources.paths_of(request)
    return _of_observations(request, inputs) if sources.is_aia(request, inputs[0]) else _of_tables(request)
