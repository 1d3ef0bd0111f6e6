"""AIA's constants."""

from datetime import timedelta
from typing import NamedTuple


class Channel(NamedTuple):
    nominal_exposure_s: float  # outside flares, as in the archives' headers
    gain_dn_per_photon: float  # SolarSoft's aia_V3_error_table.txt
    read_noise_dn: float  # Boerner et al. (2012), as aiapy uses it
    log_temperature: float  # K, of the band's main coronal or flare ion (Lemen et al. 2012, table 1)


CHANNELS = {
    94: Channel(2.9, 1.975, 1.14, 6.8),
    131: Channel(2.9, 1.473, 1.18, 7.0),
    171: Channel(2.0, 1.122, 1.15, 5.8),
    193: Channel(2.0, 0.962, 1.20, 6.2),
    211: Channel(2.9, 0.880, 1.20, 6.3),
    335: Channel(2.9, 0.576, 1.18, 6.4),
}
BANDS = tuple(CHANNELS)  # angstrom

PIXEL_ARCSEC = 0.6  # a level-1.5 detector pixel
SATURATION_DN = 15_000  # counts above this never exceed NSATPIX in level-1 flare frames
BINNED_SATURATION_DN = 10_000  # our choice: in the sample flare, 4 x 4 means above it hold 97 % of saturated pixels
MISSING_BELOW_DN = -30_000  # level 1 marks lost pixels with -32768; real values reach about -1300
QUANTISATION_VARIANCE_DN2 = 1 / 12
DARK_NOISE_DN = 0.18  # the error of the subtracted dark (Boerner et al. 2012, as aiapy uses it)
MAX_SET_SPAN = timedelta(seconds=60)  # a set takes 12 s, or 24 s in a flare; synoptic slots are 120 s apart
EXPOSURE_RANGE_S = (1e-5, 20.0)  # our choice: flares go down to 0.005 s, and the usual longest is 2.9 s
MAX_IMAGE_SIDE_PX = 8192  # twice the detector

# The SDO data analysis guide, section 7.7.6, by way of aiapy.
QUALITY_BITS = {
    0: "no flat field",
    1: "no orbit data",
    2: "no ancillary science data",
    3: "no master pointing",
    4: "no limb fit",
    8: "some pixels missing",
    9: "over 1 % of pixels missing",
    10: "over 5 % of pixels missing",
    11: "over 25 % of pixels missing",
    12: "not in science pointing",
    13: "eclipse",
    14: "Sun not present",
    15: "safe mode",
    16: "dark frame",
    17: "image stabiliser loop open",
    18: "calibration frame",
    20: "focus out of range",
    21: "register flag",
    30: "quick-look",
    31: "no image",
}
HARMLESS_QUALITY_BITS = (2, 4, 8, 30)  # set on good frames; bit 30 on every near-real-time one


def quality_faults(quality: int, ignored: tuple[int, ...] = ()) -> list[str]:
    """What is wrong with a frame. JSOC writes QUALITY both signed and unsigned, which shifting takes alike."""
    bits = (bit for bit in range(32) if quality >> bit & 1 and bit not in (*HARMLESS_QUALITY_BITS, *ignored))
    return [f"{QUALITY_BITS.get(bit, 'unknown fault')} (bit {bit})" for bit in bits]
