"""Between the sky and the solar surface, in plain arithmetic: sunpy's frames are slow to import and to run.

A surface point is (west, north, front) in solar radii. North runs along the Sun's axis, and front lies in the
equator, under the observer's meridian.
"""

import math
from datetime import datetime, timedelta

import numpy as np

from solarseg_cli.sky import Grid, Viewpoint

Points = tuple[np.ndarray, np.ndarray, np.ndarray]

RADIANS_PER_ARCSEC = math.radians(1 / 3600)
SOLAR_RADIUS_MM = 696.0  # RSUN_REF, which AIA's RSUN_OBS rests on
MOST_FORESHORTENING = 16  # SPoCA leaves pixels beyond this out of a deprojected area
LIGHT_M_PER_DAY = 299_792_458 * 86_400
# The Sun's pole in the ICRS and its prime meridian, from the IAU's rotational elements, as sunpy has them.
POLE_RA_DEG, POLE_DEC_DEG = 286.13, 63.87
MERIDIAN_AT_J2000_DEG, CARRINGTON_DEG_PER_DAY = 84.176, 14.1844
J2000_JD = 2451545.0
J2000 = datetime(2000, 1, 1, 12) - timedelta(seconds=69)  # TT - UTC has been 66 to 69 s while SDO has flown


def _distance(view: Viewpoint) -> float:
    """In solar radii."""
    return 1 / math.sin(view.limb_arcsec * RADIANS_PER_ARCSEC)


def _tilt(view: Viewpoint) -> tuple[float, float]:
    return math.cos(math.radians(view.latitude_deg)), math.sin(math.radians(view.latitude_deg))


def transformed(matrix: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points under a 3 x 3 affine matrix, in their own precision."""
    (a, b, c), (d, e, f) = matrix[:2].tolist()
    return a * x + (b * y + c), d * x + (e * y + f)


def on_surface(x_arcsec: np.ndarray, y_arcsec: np.ndarray, view: Viewpoint) -> Points:
    """Where lines of sight meet the Sun; NaN for those that miss it."""
    x, y, distance = x_arcsec * RADIANS_PER_ARCSEC, y_arcsec * RADIANS_PER_ARCSEC, _distance(view)
    squared = x * x + y * y
    with np.errstate(invalid="ignore"):
        towards = (distance * squared + np.sqrt(1 - squared * (distance**2 - 1))) / (1 + squared)
    depth, (cos, sin) = distance - towards, _tilt(view)
    up = y * depth
    return x * depth, up * cos + towards * sin, towards * cos - up * sin


def on_sky(points: Points, view: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
    """Helioprojective arcsec; NaN on the far side."""
    (west, north, front), (cos, sin), distance = points, _tilt(view), _distance(view)
    towards = north * sin + front * cos
    depth = np.where(towards * distance >= 1, distance - towards, np.nan) * RADIANS_PER_ARCSEC
    return west / depth, (north * cos - front * sin) / depth


def heliographic(x_arcsec: np.ndarray, y_arcsec: np.ndarray, view: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
    """Degrees west of the observer's meridian, and of latitude; NaN off the disk."""
    west, north, front = on_surface(x_arcsec, y_arcsec, view)
    return np.degrees(np.arctan2(west, front)), np.degrees(np.arcsin(north.clip(-1, 1)))


def sidereal_longitude(view: Viewpoint) -> float:
    """The observer's, in degrees along the solar equator from a fixed direction."""
    import erfa

    earth = erfa.epv00(J2000_JD, (view.time - J2000) / timedelta(days=1))[0]["p"]
    ra, dec = math.radians(POLE_RA_DEG), math.radians(POLE_DEC_DEG)
    node = np.array([-math.sin(ra), math.cos(ra), 0])
    ahead = np.cross(erfa.s2c(ra, dec), node)
    return math.degrees(math.atan2(earth @ ahead, earth @ node)) + (view.stonyhurst_deg or 0)


def carrington_longitude(view: Viewpoint) -> float:
    """The observer's, in degrees: as its header says, or else of the surface as it was when the light left."""
    if view.carrington_deg is not None:
        return view.carrington_deg
    days = (view.time - J2000) / timedelta(days=1) - (view.distance_m - 1e6 * SOLAR_RADIUS_MM) / LIGHT_M_PER_DAY
    return (sidereal_longitude(view) - MERIDIAN_AT_J2000_DEG - CARRINGTON_DEG_PER_DAY * days) % 360


def pixel_area_mm2(grid: Grid, view: Viewpoint) -> float:
    return (SOLAR_RADIUS_MM * grid.scale / view.limb_arcsec) ** 2


def foreshortening(grid: Grid, view: Viewpoint) -> np.ndarray:
    """1 / mu for each pixel, as float32; 0 off the disk and on its very edge."""
    x, y = (
        (((np.arange(size) - centre) * grid.scale / view.limb_arcsec) ** 2).astype(np.float32)
        for size, centre in zip(grid.shape[::-1], grid.sun_centre, strict=True)
    )
    squared = (1 - y)[:, None] - x
    squared[squared < MOST_FORESHORTENING**-2] = np.inf
    return np.reciprocal(np.sqrt(squared, out=squared), out=squared)
