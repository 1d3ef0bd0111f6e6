"""Grids and viewpoints, from and to header cards. astropy.wcs would add a quarter of a second to every run."""

import math
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.sky import Grid, Viewpoint
from solarseg_cli.times import parse_time

SOLAR_RADIUS_M = 6.96e8  # RSUN_REF in AIA's headers
ARCSEC_PER = {"arcsec": 1.0, "arcmin": 60.0, "deg": 3600.0, "rad": math.degrees(3600)}
SCALE_RANGE_ARCSEC = (0.01, 200.0)  # per pixel; anything outside is a damaged header
LIMB_RANGE_ARCSEC = (900.0, 1020.0)  # the Sun's radius from Earth runs from 944 to 977
DISTANCE_RANGE_M = (1.45e11, 1.54e11)  # Earth's orbit, with a margin
MAX_LATITUDE_DEG = 7.5  # the Sun's axis leans by 7.25
MJD_EPOCH = datetime(1858, 11, 17)


def read_time(cards: Cards) -> datetime | None:
    """The middle of the exposure if the header has it, since the start of one can lie in the day before."""
    text = cards.text("T_OBS", "DATE-OBS", "DATE_OBS", "DATE-AVG")
    try:
        return parse_time(text) if text else None
    except (ValueError, OverflowError) as error:
        raise BadInputError(f"{cards.owner}: cannot read the time {text!r} ({error})") from None


def _sky_axes(cards: Cards) -> tuple[int, int] | None:
    kinds = {axis: cards.text(f"CTYPE{axis}").upper().replace("_", "-") for axis in (1, 2, 3)}
    found = [
        next((axis for axis, kind in kinds.items() if kind.startswith(names)), None)
        for names in (("HPLN", "SOLAR-X", "SOLARX"), ("HPLT", "SOLAR-Y", "SOLARY"))
    ]
    if found[0] and found[1]:
        return found[0], found[1]
    unnamed = kinds[1] in ("", "ARCSEC") and kinds[2] in ("", "ARCSEC") and cards.text("CDELT1")
    return (1, 2) if unnamed else None


def _arcsec_per_unit(cards: Cards, axis: int) -> float:
    unit = cards.text(f"CUNIT{axis}").lower() or "arcsec"  # solar headers omit arcsec, though FITS says degrees
    for name, factor in ARCSEC_PER.items():
        if unit.startswith(name):
            return factor
    raise BadInputError(f"{cards.owner}: CUNIT{axis} is {unit!r}, not an angle")


def _matrix(cards: Cards, axes: tuple[int, int]) -> np.ndarray:
    """Units per pixel, by the precedence of the FITS standard: PC, then CD, then CROTA2."""

    def stated(prefix: str, diagonal: float) -> np.ndarray | None:
        if not any(cards.text(f"{prefix}{i}_{j}") for i in axes for j in axes):
            return None
        return np.array([[cards.number_or(f"{prefix}{i}_{j}", diagonal * (i == j)) for j in axes] for i in axes])

    rotation = stated("PC", 1)
    if rotation is None and (whole := stated("CD", 0)) is not None:
        return whole
    steps = np.diag([cards.required(f"CDELT{axis}") for axis in axes])
    if rotation is not None:
        return steps @ rotation
    roll = math.radians(cards.number(f"CROTA{axes[1]}", "CROTA") or 0)
    return np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]]) @ steps


def read_grid(cards: Cards, shape: tuple[int, ...]) -> Grid | None:
    """None if the header has no helioprojective coordinates."""
    axes = _sky_axes(cards)
    if axes is None:
        return None
    units = np.array([_arcsec_per_unit(cards, axis) for axis in axes])
    matrix = units[:, None] * _matrix(cards, axes)
    x, y = (cards.required(f"CRPIX{axis}") - 1 for axis in axes)
    if axes[0] > axes[1]:  # latitude runs along the rows
        matrix, (x, y) = matrix[:, ::-1], (y, x)
    longest, shortest = np.linalg.svd(matrix, compute_uv=False)
    if not SCALE_RANGE_ARCSEC[0] < shortest <= longest < min(SCALE_RANGE_ARCSEC[1], 1.001 * shortest):
        raise BadInputError(
            f"{cards.owner}: the header gives pixels of {longest:.4g} by {shortest:.4g} arcsec; "
            "they must be square and of a plausible size"
        )
    turn = 360 * 3600  # wcslib writes longitudes from 0 to 360 degrees
    origin = [math.remainder(cards.number_or(f"CRVAL{axis}", 0) * units[i], turn) for i, axis in enumerate(axes)]
    (a, b), (c, d) = matrix.tolist()
    return Grid((shape[0], shape[1]), (x, y), (origin[0], origin[1]), ((a, b), (c, d)))


def read_viewpoint(cards: Cards, time: datetime) -> Viewpoint:
    """What the header lacks is taken as seen from Earth, which SDO orbits at 0.03 % of the way to the Sun."""
    limb, distance = cards.number("RSUN_OBS"), cards.number("DSUN_OBS")
    # IDL's maps hold the true latitude in B0, and 0 in HGLT_OBS.
    latitude = cards.number("CRLT_OBS", "SOLAR_B0", "B0", "HGLT_OBS")
    if distance is None or latitude is None:
        from sunpy.coordinates import sun

        distance = sun.earth_distance(time).to_value("m") if distance is None else distance
        latitude = sun.B0(time).to_value("deg") if latitude is None else latitude
    if limb is None:
        limb = ARCSEC_PER["rad"] * math.asin(SOLAR_RADIUS_M / max(distance, SOLAR_RADIUS_M))
    if not LIMB_RANGE_ARCSEC[0] < limb < LIMB_RANGE_ARCSEC[1]:
        raise BadInputError(f"{cards.owner}: the header gives the Sun a radius of {limb:.4g} arcsec (RSUN_OBS)")
    stonyhurst, carrington = cards.number("HGLN_OBS"), cards.number("CRLN_OBS")
    if not DISTANCE_RANGE_M[0] < distance < DISTANCE_RANGE_M[1]:
        raise BadInputError(f"{cards.owner}: the header puts the Sun {distance:.4g} m away (DSUN_OBS)")
    if abs(latitude) > MAX_LATITUDE_DEG or max(abs(stonyhurst or 0), abs(carrington or 0)) > 360:
        raise BadInputError(f"{cards.owner}: the observer's latitude or longitude is impossible (CRLT_OBS, CRLN_OBS)")
    if stonyhurst is None and carrington is None:
        stonyhurst = 0.0
    return Viewpoint(time, limb, float(distance), float(latitude), stonyhurst, carrington)


def sky_cards(grid: Grid, view: Viewpoint | None) -> dict[str, Any]:
    """A fresh WCS. With no viewpoint the pixels have no place on the sky, and only their size is kept."""
    if view is None:
        return {"PIXSCALE": (grid.scale, "[arcsec] assumed size of a pixel")}
    cards: dict[str, Any] = {}
    for i, kind in enumerate(("HPLN-TAN", "HPLT-TAN")):
        cards |= {f"CTYPE{i + 1}": kind, f"CUNIT{i + 1}": "arcsec", f"CDELT{i + 1}": grid.scale}
        cards |= {f"CRPIX{i + 1}": grid.reference[i] + 1, f"CRVAL{i + 1}": grid.origin[i]}
        cards |= {f"PC{i + 1}_{j + 1}": grid.matrix[i][j] / grid.scale + 0.0 for j in (0, 1)}
    cards |= {
        "TELESCOP": "SDO/AIA",
        "TIMESYS": "UTC",
        "DATE-OBS": (view.time.isoformat(timespec="milliseconds"), "middle of the earliest exposure"),
        "MJD-OBS": (view.time - MJD_EPOCH) / timedelta(days=1),
        "RSUN_REF": (SOLAR_RADIUS_M, "[m]"),
        "RSUN_OBS": (view.limb_arcsec, "[arcsec]"),
        "DSUN_OBS": (view.distance_m, "[m]"),
    }
    for prefix, longitude in (("HG", view.stonyhurst_deg), ("CR", view.carrington_deg)):
        if longitude is not None:
            cards |= {f"{prefix}LN_OBS": (longitude, "[deg]"), f"{prefix}LT_OBS": (view.latitude_deg, "[deg]")}
    return cards


def read_sky(cards: Cards, shape: tuple[int, ...]) -> tuple[Grid, Viewpoint | None]:
    """The reverse of ``sky_cards``."""
    grid, time = read_grid(cards, shape), read_time(cards)
    if grid is None or time is None:
        return Grid.north_up((shape[0], shape[1]), (0.0, 0.0), cards.required("PIXSCALE")), None
    return grid, read_viewpoint(cards, time)
