"""From a request to the keywords of a method for images, and from its map back to the sky."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.evolution import surface
from solarseg_cli.pipeline.masks import Window, chosen_pixels, cutout_window, read_masks
from solarseg_cli.pipeline.sizer.images.pictures import Picture, read_plain
from solarseg_cli.pipeline.sizer.images.sources import number_in
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.products import wcs
from solarseg_cli.products.cube import UNSELECTED
from solarseg_cli.scalespace.result import Columns, ScaleSpace
from solarseg_cli.sky import Grid, Viewpoint

LENGTHS = ("size", "scale", "scale_min", "scale_max")
SCALE_AXIS = {"CTYPE3": "SCALE", "CRPIX3": 1.0, "CRVAL3": 1.0, "CDELT3": 1.0}  # the row of SCALES


def passed(request: Request) -> dict[str, Any]:
    """The settings that reach the method's function as they are."""
    names = (option.keyword for option in request.method.options if option.role == "value")
    return {name: request.values[name] for name in names if name in request.values}


def refuse(request: Request, names: tuple[str, ...], cause: str) -> None:
    for name in names:
        if request.values.get(name.replace("-", "_")):
            raise UsageError(f"--{name} {cause}")


def _noise_name(request: Request, picture: Picture) -> str:
    values = request.values
    implied = "given" if "error" in values else "poisson" if values.keys() & {"gain", "read_noise"} else None
    usual = "instrument" if picture.detector and "noise_region" not in values else "auto"
    return values.get("noise") or implied or usual


def noise_keywords(request: Request, picture: Picture) -> dict[str, Any]:
    values, name = request.values, _noise_name(request, picture)
    if name != "poisson":
        refuse(request, ("gain", "read-noise"), f"is for poisson noise, not {name}")
    keywords = {"noise": name} | {key: values[key] for key in ("gain", "read_noise") if key in values}
    if name == "instrument":
        if not picture.detector:
            raise BadInputError(f"{picture.name}: the instrument's noise is known only for counts in AIA's six bands")
        keywords = {"noise": "poisson", "gain": picture.detector[0], "read_noise": picture.detector[1]}
    if "error" in values:
        stated = number_in(values["error"])
        keywords["error"] = read_plain(Path(values["error"]).expanduser()).image if stated is None else stated
    if "noise_region" in values:
        seen = picture.observation
        keywords["noise_region"] = cutout_window(values["noise_region"], seen.grid, bool(seen.viewpoint), picture.name)
    return keywords


def scene_keywords(request: Request, picture: Picture) -> dict[str, Any]:
    """All but the noise. As in ``segment``, masks choose after the smoothing, so their edges add nothing."""
    values, seen = request.values, picture.observation
    keywords = passed(request)
    if (masks := values.get("mask", ())) or seen.flags.max() >= UNSELECTED:
        chosen = chosen_pixels(masks, values.get("cutout"), seen, picture.name, read_masks(masks))[0]
        keywords["mask"] = chosen & (seen.flags < UNSELECTED)
    if "cutout" in values:
        keywords["window"] = cutout_window(values["cutout"], seen.grid, bool(seen.viewpoint), picture.name)
    if "bandwidths" in values:
        # A unit after the last number alone is that of all.
        widths, in_arcsec = np.array(values["bandwidths"]).T
        in_arcsec = np.ones_like(widths) if in_arcsec[-1] and not in_arcsec[:-1].any() else in_arcsec
        if in_arcsec.any() and not (seen.viewpoint or picture.band):
            raise BadInputError(f"{picture.name}: bandwidths in arcsec need solar coordinates, and this image has none")
        keywords["bandwidths"] = widths / np.where(in_arcsec, seen.grid.scale, 1)
    return keywords


def _on_sun(features: Columns, grid: Grid, view: Viewpoint) -> Columns:
    x, y = (grid.affine @ [features["x"], features["y"], np.ones(len(features["x"]))])[:2]
    west, north, front = surface.on_surface(x, y, view)
    longitude = np.degrees(np.arctan2(west, front)) + (view.stonyhurst_deg or 0)
    places = {"solar_x": x, "solar_y": y, "longitude": longitude, "latitude": np.degrees(np.arcsin(north.clip(-1, 1)))}
    sizes = {name: features[name] * grid.scale for name in LENGTHS} | {"area": features["area"] * grid.scale**2}
    return {"kind": features["kind"]} | places | features | sizes


def sky_cards(picture: Picture, window: Window | None) -> dict[str, Any]:
    grid, view = picture.observation.grid, picture.observation.viewpoint
    if view:
        cards = wcs.sky_cards(grid.window(*window) if window else grid, view)
        cards = {key: value[0] if isinstance(value, tuple) else value for key, value in cards.items()}
        own = {"WAVELNTH": picture.band, "WAVEUNIT": "angstrom"} if picture.band else {}
        return {"WCSAXES": 3} | cards | (own or {"TELESCOP": picture.cards.get("TELESCOP", "unknown")}) | SCALE_AXIS
    if not {"CRPIX1", "CRPIX2"} <= picture.cards.keys():
        return {}
    shifts = zip(("CRPIX2", "CRPIX1"), window or (), strict=False)
    return (
        {"WCSAXES": 3}
        | picture.cards
        | {key: float(picture.cards[key]) - part.start for key, part in shifts}
        | SCALE_AXIS
    )


def placed(found: ScaleSpace, request: Request, picture: Picture, window: Window | None, unit: str) -> ScaleSpace:
    """With the image's coordinates, and on the Sun with lengths in arcsec."""
    grid, view, length = picture.observation.grid, picture.observation.viewpoint, "pixel"
    if view:
        features, length = _on_sun(found.features, grid.window(*window) if window else grid, view), "arcsec"
        scale = replace(found.scale, values=found.scale.values * grid.scale, unit=length)
        found = replace(found, features=features, scale=scale)
    units = dict.fromkeys((*LENGTHS, "solar_x", "solar_y"), length) | {"x": "pixel", "y": "pixel", "amplitude": unit}
    units |= {"area": f"{length}2", "longitude": "deg", "latitude": "deg"}
    named = {"noise": "instrument"} if _noise_name(request, picture) == "instrument" else {}
    # An image of the map's own size gets its cards, which are for three axes.
    found = replace(found, arrays={name: one[None] if one.ndim == 2 else one for name, one in found.arrays.items()})
    return replace(found, cards=sky_cards(picture, window)).noting(units=units, band=picture.band, **named)
