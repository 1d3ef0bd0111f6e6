"""An input as one image, with what is known of its noise and its place on the sky."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia import instrument, noise
from solarseg_cli.aia.frames import Frame, band_of
from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import BadInputError, NotFitsError, UsageError
from solarseg_cli.fitsfiles.hdus import Hdu, choose_hdu, scan
from solarseg_cli.fitsfiles.opening import opened
from solarseg_cli.fitsfiles.pixels import read_pixels
from solarseg_cli.pipeline.sizer.images import sources
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.products import wcs
from solarseg_cli.products.cube import UNSELECTED
from solarseg_cli.scalespace.images.arguments import MAX_PIXELS
from solarseg_cli.scalespace.images.noise import excess_over
from solarseg_cli.sky import Grid

log = logging.getLogger(__name__)

WCS_CARD = re.compile(
    r"(CTYPE|CUNIT|CRPIX|CRVAL|CDELT|CROTA)[12]|(PC|CD)[12]_[12]|PV[12]_\d+|L(ON|AT)POLE|RADESYS|EQUINOX|TELESCOP"
)
TEXT_CARDS = ("CTYPE", "CUNIT", "RADESYS", "TELESCOP")  # the others hold numbers
FOR_TABLES = "an image is FITS or .npy, and s3 --points takes a table"
MOST_NEGATIVE = 0.05  # our choice: the share of pixels five deviations below zero, past which they are not counts
# A pixel's variance over the detector's: 0.5 to 0.85 in synoptic frames, whose pixels share some, and 1 in level 1.
USUAL_EXCESS, MOST_EXCESS = 0.75, 1.3  # more is a frame that was subsampled, summed, scaled or deconvolved


@dataclass(frozen=True)
class Picture:
    name: str
    image: np.ndarray  # NaN where missing or saturated; DN for AIA
    observation: Observation  # for its grid and masks; of any other image, it has no bands
    band: int | None = None
    exposure_s: float = 1.0
    detector: tuple[float, float] | None = None  # the gain and the read noise, if the values are AIA's counts
    cards: dict[str, Any] = field(default_factory=dict)  # another instrument's own coordinates
    unit: str = ""


def _detector(name: str, image: np.ndarray, band: int, binned: int) -> tuple[float, float] | None:
    """The gain and the read noise, unless the image belies its header.

    Resampling trades a pixel's variance for covariance with its neighbours, and keeps their sum. That sum sets the
    noise of a smooth, so the detector's own variance holds for resampled images too, or errs on the safe side.
    """
    dark, one = noise.variance_of_sum(band, np.arange(2.0), np.ones(2), binned).tolist()
    if np.mean(image[::7, ::7] < -5 * math.sqrt(dark)) > MOST_NEGATIVE:
        log.warning("%s: too many pixels are negative for counts, so the noise is estimated", name)
        return None
    factor = 1.0
    if (excess := excess_over(image, one - dark, math.sqrt(dark))) > MOST_EXCESS:
        factor = excess / USUAL_EXCESS
        log.warning("%s: it is noisier than AIA's counts, so their variance is multiplied by %.2g", name, factor)
    return factor * (one - dark), math.sqrt(factor * dark)


def of_band(name: str, observation: Observation, band: int) -> Picture:
    index = observation.bands["band"].tolist().index(band)
    image, binned = observation.counts[index], int(observation.bands["binned"][index])
    if observation.flags.any():
        image = np.where(observation.flags % UNSELECTED >> index & 1, np.float32("nan"), image)
    detector = _detector(name, image, band, binned)
    return Picture(name, image, observation, band, float(observation.bands["exposure"][index]), detector, unit="adu")


def _unplaced(name: str, image: np.ndarray) -> Picture:
    grid, nothing = Grid.north_up((image.shape[-2], image.shape[-1]), (0.0, 0.0), 1.0), np.zeros((1, 1), np.uint8)
    return Picture(name, image, Observation(image[None], nothing == 0, nothing, grid, None, {}))


def _require_small(path: Path, shape: Sequence[int]) -> None:
    """Before it is read."""
    if math.prod(shape) > MAX_PIXELS:
        raise BadInputError(f"{path}: the image has more than 8192² pixels")


def _image_hdu(path: Path, wanted: str | None) -> Hdu:
    hdus = [hdu for hdu in scan(path) if sum(side > 1 for side in hdu.shape) == 2]
    if not hdus:
        raise BadInputError(
            f"{path}: there is no 2-D image here (--band chooses that of an AIA cube, and s3 --points takes a table)"
        )
    chosen = choose_hdu(hdus, wanted, "image")
    _require_small(path, chosen.shape)
    return chosen


def _of_other_band(picture: Picture, frame: Frame) -> Picture:
    """Such as 304 or 1600, whose noise is not known here."""
    if frame.holds_rates:
        return replace(picture, band=frame.band)
    bad = (picture.image > instrument.SATURATION_DN) | (picture.image < instrument.MISSING_BELOW_DN)
    if (exposure := frame.exposure_s) <= 0:
        raise BadInputError(f"{picture.name}: the exposure is {exposure:g} s (EXPTIME)")
    return replace(
        picture, image=np.where(bad, np.nan, picture.image), band=frame.band, exposure_s=exposure, unit="adu"
    )


def read_plain(path: Path, wanted: str | None = None) -> Picture:
    """Any FITS or .npy image."""
    with opened(path) as file:
        is_npy = file.read(6) == b"\x93NUMPY"
    if is_npy:
        try:
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError, OSError) as error:
            raise BadInputError(f"{path}: cannot read the array ({error})") from None
        if array.ndim not in (2, 3):
            raise BadInputError(f"{path}: an image has two axes, and this array has {array.ndim}")
        _require_small(path, array.shape[-2:])
        return _unplaced(str(path), array)
    hdu = _image_hdu(path, wanted)
    double = hdu.cards.text("ZBITPIX", "BITPIX") in ("-64", "64")
    image = read_pixels(hdu, np.empty(hdu.shape) if double and not hdu.compressed else None).squeeze()
    picture, header = _unplaced(str(path), image), hdu.cards.header
    cards = {key: header[key] for key in header if WCS_CARD.fullmatch(key) and hdu.cards.text(key)}
    cards = {key: value for key, value in cards.items() if isinstance(value, str) == key.startswith(TEXT_CARDS)}
    with suppress(BadInputError):  # its coordinates are then kept, but not used
        grid, time = wcs.read_grid(hdu.cards, image.shape), wcs.read_time(hdu.cards)
        if grid and time and hdu.cards.text("CTYPE1"):
            placed = replace(picture.observation, grid=grid, viewpoint=wcs.read_viewpoint(hdu.cards, time))
            picture = replace(picture, observation=placed)
    picture = replace(picture, cards=cards, unit=hdu.cards.text("BUNIT"))
    if not wanted and "AIA" in hdu.cards.text("TELESCOP") + hdu.cards.text("INSTRUME") and (band := band_of(hdu.cards)):
        return _of_other_band(picture, Frame(band, hdu.cards, hdu))
    return picture


def read_picture(request: Request, paths: Sequence[Path]) -> Picture:
    if request.tables:
        raise UsageError(f"{min(request.tables)}: this is a table; {FOR_TABLES}")
    if not sources.is_aia(request, paths):
        if len(paths) > 1:
            raise UsageError(f"{request.method.name} takes one image, not {len(paths)}")
        try:
            return read_plain(paths[0], request.values.get("hdu"))
        except NotFitsError as error:
            raise NotFitsError(f"{error}; {FOR_TABLES}") from None
    observation = sources.observe(request, paths, [request.values["band"]] if "band" in request.values else None)
    held = observation.bands["band"].tolist()
    return of_band(str(paths[0]), observation, held[0] if len(held) == 1 else sources.asked_bands(request)[0])
