"""The methods that compare two dates."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from solarseg_cli.aia.alignment import SCALE_TOLERANCE
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.pipeline.sizer.images import framing, single, sources
from solarseg_cli.pipeline.sizer.images.pictures import Picture, of_band, read_picture
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.pipeline.sizer.tabular import naming
from solarseg_cli.scalespace.images import gaps
from solarseg_cli.scalespace.result import ScaleSpace


def _aligned(picture: Picture, onto: Picture) -> np.ndarray:
    """An AIA frame on another's grid and at its time; any other image as it is.

    The interpolation is by cubic splines. A bilinear one would blur this frame and not the other, and every sharp
    feature would seem to have changed.
    """
    source, target = picture.observation, onto.observation
    if not (picture.band and onto.band and source.viewpoint and target.viewpoint):
        return picture.image
    if abs(source.grid.scale / target.grid.scale - 1) > SCALE_TOLERANCE:
        sizes = f"{source.grid.scale:.3g} arcsec, but those of {onto.name} are {target.grid.scale:.3g}"
        raise BadInputError(f"{picture.name}: its pixels are {sizes}")
    sources.require_same_sensitivity(target, source, picture.name, "--hdu compares two images as they are")
    if source.grid.same_as(target.grid) and source.viewpoint == target.viewpoint:
        return picture.image
    from scipy.ndimage import map_coordinates

    from solarseg_cli.evolution.rotation import source_pixels

    x, y = source_pixels(target.grid, target.viewpoint, source.grid, source.viewpoint)
    seen = (np.abs(x - (source.grid.shape[1] - 1) / 2) < source.grid.shape[1] / 2 - 0.25) & (
        np.abs(y - (source.grid.shape[0] - 1) / 2) < source.grid.shape[0] / 2 - 0.25
    )
    if not seen.any():
        raise BadInputError(f"{picture.name}: it shows no part of the Sun that {onto.name} does")
    places, good, moved = np.array([y[seen], x[seen]]), np.isfinite(picture.image), np.full(x.shape, np.nan, np.float32)
    values = map_coordinates(picture.image if good.all() else gaps.filled(picture.image, good), places, mode="mirror")
    if not good.all():
        values[map_coordinates(~good, places, np.float32, order=1, mode="nearest") > 0.02] = np.nan
    moved[seen] = values
    return moved


def _same_band(first: Picture, second: Picture) -> None:
    if first.band and second.band and first.band != second.band:
        raise BadInputError(f"{second.name}: this is band {second.band}, but {first.name} is band {first.band}")


def run_difference(request: Request) -> ScaleSpace:
    """The map is on the first frame's grid, at its time."""
    first, second = (read_picture(request, paths) for paths in sources.paths_of(request))
    _same_band(first, second)
    model = request.values["against_model"]
    if bool(first.band) != bool(second.band) and not (model and second.band):
        raise BadInputError(f"only one of {first.name} and {second.name} is an AIA frame; --hdu reads both as they are")
    frame = first if first.band or not second.band else second
    exposures = first.exposure_s if first.band else second.exposure_s, second.exposure_s
    images = first.image, _aligned(second, first)
    keywords = framing.scene_keywords(request, frame) | framing.noise_keywords(request, second if model else first)
    if second.band:
        images = images[0] / np.float32(exposures[0]), images[1] / np.float32(exposures[1])
        if "error" in keywords:  # in DN, like the frames
            rates = [time**-2 for time in exposures[model:]]
            keywords["error"] = keywords["error"] * math.sqrt(sum(rates) / len(rates))
    with naming(f"{first.name} and {second.name}"):
        found = load(request.method.function)(
            *images, exposures=(math.inf, exposures[1]) if model else exposures, **keywords
        )
    return framing.placed(found, request, frame, keywords.get("window"), "adu/s" if second.band else first.unit)


def _four(request: Request) -> Sequence[Picture]:
    """Bands a and b before, then after."""
    if len(inputs := sources.paths_of(request)) == 4:
        return [read_picture(request, paths) for paths in inputs]
    if len(bands := sources.asked_bands(request)) != 2:
        raise UsageError(f"--transform takes two bands, not {len(bands)}")
    dates = [(str(paths[0]), sources.observe(request, paths, bands)) for paths in inputs]
    return [of_band(name, observation, band) for name, observation in dates for band in bands]


def _run_transform(request: Request) -> ScaleSpace:
    framing.refuse(request, ("prior-weight", "against-model"), "does not go with --transform")
    pictures, images, noises = _four(request), [], []
    for before, after in zip(pictures[:2], pictures[2:], strict=True):
        _same_band(before, after)
    for picture in pictures:
        own = framing.noise_keywords(request, picture)
        noises.append(
            own | {key: own[key] / picture.exposure_s for key in own.keys() & {"gain", "read_noise", "error"}}
        )
        images.append(_aligned(picture, pictures[0]) / np.float32(picture.exposure_s))
    keywords = framing.scene_keywords(request, pictures[0])
    keywords.pop("prior_weight", None)
    with naming(f"{pictures[0].name} and {pictures[-1].name}"):
        found = load("scalespace.images:ibsizer_transform")(images, noises=noises, **keywords)
    return framing.placed(found, request, replace(pictures[0], unit=""), keywords.get("window"), "")


def run_ibsizer(request: Request) -> ScaleSpace:
    if "transform" in request.values:
        return _run_transform(request)
    framing.refuse(request, ("bands",), "is for --transform; --band chooses one")
    if len(request.inputs) == 2:
        return run_difference(request)
    framing.refuse(request, ("against-model",), "needs two inputs")
    return single.run_image(request)
