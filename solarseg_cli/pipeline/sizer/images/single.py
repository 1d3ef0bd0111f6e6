"""The methods that take one image."""

from dataclasses import replace
from typing import Any

import numpy as np

from solarseg_cli.pipeline.sizer.images import framing
from solarseg_cli.pipeline.sizer.images.pictures import Picture, read_picture
from solarseg_cli.pipeline.sizer.images.sources import paths_of
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.pipeline.sizer.tabular import naming
from solarseg_cli.scalespace.result import ScaleSpace


def analyse(request: Request, picture: Picture, **more: Any) -> ScaleSpace:
    keywords = framing.scene_keywords(request, picture) | framing.noise_keywords(request, picture) | more
    with naming(picture.name):
        found = load(request.method.function)(picture.image, **keywords)
    return framing.placed(found, request, picture, keywords.get("window"), picture.unit)


def run_image(request: Request) -> ScaleSpace:
    return analyse(request, read_picture(request, paths_of(request)[0]))


def run_s3(request: Request) -> ScaleSpace:
    if request.values["points"]:
        return load("pipeline.sizer.images.tables:run_points")(request)
    framing.refuse(request, ("x", "y", "cells", "limits"), "is for --points")
    return run_image(request)


def run_mrbsizer(request: Request) -> ScaleSpace:
    picture = read_picture(request, paths_of(request)[0])
    if not request.values["sphere"]:
        framing.refuse(request, ("degree",), "is for --sphere")
        return analyse(request, picture)
    # A synoptic map in this projection has its rows evenly spaced in the sine of the latitude.
    sines = str(picture.cards.get("CTYPE2")).upper().endswith("CEA")
    found = analyse(request, picture, sine_latitude=sines)
    rows, columns = found.classes.shape[1:]
    north = (2 * found.features["y"] + 1) / rows - 1
    north = -north if float(picture.cards.get("CDELT2", 1)) < 0 else north
    longitude = (found.features["x"] + 0.5) * 360 / columns
    if {"CRPIX1", "CRVAL1", "CDELT1"} <= picture.cards.keys():
        first, value, step = (float(picture.cards[key]) for key in ("CRPIX1", "CRVAL1", "CDELT1"))
        # HMI and MDI give Carrington time, whose step is negative though the longitude rises. sunpy does the same.
        step = abs(step) if value > 360 else step
        longitude = (value + (found.features["x"] + 1 - first) * step) % 360
    places = {"longitude": longitude, "latitude": np.degrees(np.arcsin(north)) if sines else 90 * north}
    return replace(found, features=found.features | places)
