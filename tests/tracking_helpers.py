"""Inputs for the tests of `track`: the real disk as sunpy rotates it, and products with planted labels."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import sunpy.map
from astropy import units as u
from astropy.coordinates import SkyCoord
from helpers import BANDS, NOMINAL, disk_images, small_images, stack_of
from scipy.ndimage import map_coordinates
from sunpy.coordinates import Helioprojective, get_earth, propagate_with_solar_surface

import solarseg_cli
from solarseg_cli.products.preview import make_preview
from solarseg_cli.sky import Grid, Viewpoint

START = datetime(2014, 1, 1)
RADIUS = 696 * u.Mm
FIELD = Grid.north_up((200, 200), (99.5, 99.5), 10.0)
K = 3  # planted labels are 2, 3 and the saturated 4, on a ground of 1


def _header(time, band):
    frame = Helioprojective(observer=get_earth(time), obstime=time, rsun=RADIUS)
    centre, scale = SkyCoord(0 * u.arcsec, 0 * u.arcsec, frame=frame), [2.4, 2.4] * u.arcsec / u.pix
    details = {"wavelength": band * u.AA, "exposure": NOMINAL[band] * u.s, "telescope": "SDO/AIA"}
    return sunpy.map.make_fitswcs_header((1024, 1024), centre, scale=scale, **details)


def rotated_disks(days):
    """For each day, six maps of the 2014 disk after sunpy's differential rotation; NaN where it was not in view."""
    stack = stack_of(disk_images())
    first = sunpy.map.Map(stack[0], _header(START, 94))
    for day in days:
        time = START + timedelta(days=day)
        places = sunpy.map.all_coordinates_from_map(sunpy.map.Map(stack[0], _header(time, 94)))
        with propagate_with_solar_surface():
            earlier = SkyCoord(places.make_3d()).transform_to(first.coordinate_frame)
        seen, (x, y) = earlier.is_visible(), np.nan_to_num(first.wcs.world_to_pixel(earlier))
        planes = [np.where(seen, map_coordinates(plane, (y, x), order=1), np.nan) for plane in stack]
        yield [sunpy.map.Map(plane, _header(time, band)) for plane, band in zip(planes, BANDS, strict=True)]


@cache
def _template():
    return solarseg_cli.segment([sunpy.map.Map(*pair) for pair in small_images().values()], k=K)


def painted(hours, spots):
    """Each spot is (label, degrees west at hour 0, latitude, radius in degrees), and turns at Howard's rate."""
    rows, columns = np.indices(FIELD.shape)
    x, y = ((at - 99.5) * 10 / 960 for at in (columns, rows))
    with np.errstate(invalid="ignore"):
        west, latitude = np.arctan2(x, np.sqrt(1 - x * x - y * y)), np.arcsin(y)
    squared = np.sin(latitude) ** 2
    west -= (2.894 - 0.428 * squared - 0.370 * squared**2 - 0.206) * 1e-6 * 3600 * hours  # less January's Earth
    labels = np.isfinite(west).astype(np.int16)
    for label, *place in spots:
        lon, lat, radius = np.radians(place)
        cosine = np.sin(latitude) * np.sin(lat) + np.cos(latitude) * np.cos(lat) * np.cos(west - lon)
        labels[cosine > np.cos(radius)] = label
    return labels


def planted(hours, spots=(), *, labels=None, gains=None, recipe=""):
    """A segmentation whose pixels are 100 DN/s times their label, times each band's gain."""
    labels = painted(hours, spots) if labels is None else labels
    template, gains = _template(), np.ones(6) if gains is None else np.asarray(gains)
    rows = K + (labels == K + 1).any()
    label, npix = np.arange(1, rows + 1, dtype=np.int16), np.bincount(labels.ravel(), minlength=K + 2)[1 : rows + 1]
    segments = {name: np.resize(column, rows) for name, column in template.segments.items()}
    segments |= {"label": label, "npix": npix, "saturated": label > K}
    counts = 100 * gains * template.bands["exposure"]
    for band, per_pixel in zip(BANDS, counts, strict=True):
        segments[f"counts_{band}"], segments[f"error_{band}"] = per_pixel * label * npix, np.sqrt(npix)
        segments[f"phi_{band}"] = np.full(rows, per_pixel / counts.sum())
    return replace(
        template,
        labels=labels,
        grid=FIELD,
        viewpoint=Viewpoint(START + timedelta(hours=hours), 960.0, 1.4955e11, 0.0, 0.0, None),
        segments=segments,
        preview=make_preview(np.float32(counts[:, None, None] * labels), np.array(BANDS)),
        provenance=replace(template.provenance, recipe=f"{hours}{recipe}"),
    )


def saved(product, folder="products"):
    Path(folder).mkdir(exist_ok=True)
    path = Path(folder) / f"seg_{product.viewpoint.time:%Y%m%d_%H%M%S}.fits"
    product.save(path, overwrite=True)
    return path
