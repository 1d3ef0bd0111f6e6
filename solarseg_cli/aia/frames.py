"""One band's image: what its header says, and whether it can be used."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from solarseg_cli.aia import instrument
from solarseg_cli.aia.noise import binned_pixels
from solarseg_cli.errors import BadInputError, UnusableFrameError
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.fitsfiles.hdus import Hdu
from solarseg_cli.products import wcs
from solarseg_cli.sky import Grid

# A sunpy map with no BUNIT, divided by its exposure, is in 1/s.
COUNT_UNIT = re.compile(r"(dn|adu|ct|counts?|1|)(/pix(el)?)?(?P<rate>/s(ec(ond)?)?|\.?s\^?\(?-1\)?)?(/pix(el)?|pix-1)?")


def band_of(cards: Cards) -> int | None:
    """The wavelength in angstrom, or None if the header is not one of AIA's images."""
    instruments = f"{cards.text('TELESCOP')} {cards.text('INSTRUME')}".upper()
    if instruments.strip() and "AIA" not in instruments and "SDO" not in instruments:
        return None
    wavelength = cards.number("WAVELNTH")
    if wavelength is None:
        return None
    return round(wavelength * (10 if cards.text("WAVEUNIT").lower() == "nm" else 1))


def require_image_size(sides: Sequence[int], name: object) -> None:
    if not 0 < min(sides) <= max(sides) <= (limit := instrument.MAX_IMAGE_SIDE_PX):
        raise BadInputError(f"{name}: the image is {sides[-1]} x {sides[-2]}; sides run from 1 to {limit}")


def saturation_dn(cards: Cards, scale_arcsec: float, brightest: float) -> float:
    """A binned pixel can hide saturated ones. DATAMAX, which describes the unbinned frame, tells if there are any."""
    hiding = (
        binned_pixels(scale_arcsec) > 1 and max(cards.number_or("DATAMAX", 0), brightest) > instrument.SATURATION_DN
    )
    return instrument.BINNED_SATURATION_DN if hiding else instrument.SATURATION_DN


@dataclass(frozen=True, eq=False)
class Frame:
    """Found but not yet read. ``plane`` is (axis, index) where the source is a cube."""

    band: int
    cards: Cards
    source: Hdu | np.ndarray
    plane: tuple[int, int] | None = None

    @property
    def name(self) -> str:
        return self.cards.owner

    @cached_property
    def time(self) -> datetime | None:
        return wcs.read_time(self.cards)

    @property
    def shape(self) -> tuple[int, int]:
        sides = [side for axis, side in enumerate(self.source.shape) if not self.plane or axis != self.plane[0]]
        require_image_size(sides, self.name)
        return sides[-2], sides[-1]

    @property
    def grid(self) -> Grid | None:
        """None only for a cube with no coordinates, whose planes are taken as aligned."""
        grid = wcs.read_grid(self.cards, self.shape)
        if grid is None and not self.plane:
            raise BadInputError(f"{self.name}: the header has no helioprojective coordinates (CTYPE1, CDELT1)")
        return grid

    @property
    def quality(self) -> int:
        return int(self.cards.number_or("QUALITY", 0)) & 0xFFFFFFFF

    @property
    def holds_rates(self) -> bool:
        """Whether the pixels have been divided by the exposure."""
        unit = self.cards.text("BUNIT", "PIXLUNIT")
        spelt = COUNT_UNIT.fullmatch(unit.lower().replace(" ", ""))
        if unit and not spelt:
            raise BadInputError(f"{self.name}: the pixels are in {unit!r}; they must be DN or DN/s")
        # SSWIDL's aia_prep, /normalize leaves the unit, sets EXPTIME to 1 and says so in the history.
        normalised = self.cards.number("EXPTIME") == 1 and "normaliz" in self.cards.text("HISTORY").lower()
        return bool(spelt and spelt["rate"]) or normalised

    @property
    def exposure_s(self) -> float:
        """The true exposure, which sets the noise and the level of saturation even for pixels in DN/s."""
        stated = self.cards.number("EXPTIME", "XPOSURE")
        if self.holds_rates and stated in (1, None):
            commanded_ms = self.cards.number("AIMGSHCE")
            return commanded_ms / 1000 if commanded_ms else instrument.CHANNELS[self.band].nominal_exposure_s
        return self.cards.required("EXPTIME", "XPOSURE")

    def require_light(self, brightest: float) -> None:
        if not brightest > 0:
            raise UnusableFrameError(f"{self.name}: band {self.band} is dark or blank: no pixel is above 0")

    def require_usable(self, ignored_bits: tuple[int, ...] = ()) -> None:
        if faults := instrument.quality_faults(self.quality, ignored_bits):
            raise UnusableFrameError(f"{self.name}: QUALITY says: {', '.join(faults)}")
        if self.cards.text("IMG_TYPE").upper() not in ("", "LIGHT"):
            raise UnusableFrameError(f"{self.name}: this is a {self.cards.text('IMG_TYPE').lower()} frame (IMG_TYPE)")
        if self.cards.text("ACS_ECLP").upper() == "YES" and 13 not in ignored_bits:
            raise UnusableFrameError(f"{self.name}: the frame was taken in eclipse (ACS_ECLP)")
        if self.exposure_s <= 0:
            raise UnusableFrameError(f"{self.name}: the exposure is {self.exposure_s:g} s (EXPTIME)")
        if not instrument.EXPOSURE_RANGE_S[0] <= self.exposure_s <= instrument.EXPOSURE_RANGE_S[1]:
            raise BadInputError(f"{self.name}: an exposure of {self.exposure_s:g} s is not one of AIA's (EXPTIME)")
