"""--mask coronal-hole: from an observation to what the finder needs."""

from datetime import datetime

import cv2
import numpy as np

from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import NoDataError, UsageError
from solarseg_cli.segmentation.holes import BANDS, find_holes
from solarseg_cli.segmentation.smoothing import SmoothedBands
from solarseg_cli.sky import Viewpoint

PIXEL_ARCSEC = 2.4  # finer images are binned to this
SIGMA_ARCSEC = 6.0  # SPoCA's cleaning scale
LEAST_AREA_ARCSEC2 = 3000  # SPoCA's smallest hole
WHOLE_DISK_SHARE = 0.5  # a field with this much of the disk shows the quiet Sun's level by itself

# The quiet Sun of 2014-01-01 in 171, 193 and 211, in DN/s at the sensitivity of 2010.
TYPICAL_QUIET_RATES = np.array([135.0, 155.0, 45.0])
# From SolarSoft's V10 table. Straight lines between these are close enough for a bound, and need no download.
SENSITIVITY = {
    datetime(2010, 5, 1): (1.0, 1.0, 1.0),
    datetime(2014, 1, 1): (0.88, 0.89, 0.83),
    datetime(2020, 6, 1): (0.74, 0.49, 0.40),
}


def _typical_rates(time: datetime) -> np.ndarray:
    days = [date.toordinal() for date in SENSITIVITY]
    return TYPICAL_QUIET_RATES * [
        np.interp(time.toordinal(), days, band) for band in np.transpose([*SENSITIVITY.values()])
    ]


def hole_mask(observation: Observation, view: Viewpoint, name: str) -> np.ndarray:
    held, grid = observation.bands["band"].tolist(), observation.grid
    if not set(BANDS) <= set(held):
        raise UsageError("--mask coronal-hole needs the bands 171, 193 and 211")
    rows, block = [held.index(band) for band in BANDS], max(round(PIXEL_ARCSEC / grid.scale), 1)
    size, scale = [max(side // block, 1) for side in grid.shape[::-1]], grid.scale * block
    rates = np.stack([cv2.resize(observation.counts[row], size, interpolation=cv2.INTER_AREA) for row in rows])
    rates /= observation.bands["exposure"][rows, None, None]
    smoothed = SmoothedBands(rates, np.isfinite(rates).all(axis=0), SIGMA_ARCSEC / scale).rows(np.arange(size[1]))
    disk = grid.within(view.limb_arcsec)
    on_disk = cv2.resize(disk.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
    whole = np.count_nonzero(on_disk) * scale**2 >= WHOLE_DISK_SHARE * np.pi * view.limb_arcsec**2
    holes = find_holes(smoothed, on_disk, None if whole else _typical_rates(view.time), LEAST_AREA_ARCSEC2 / scale**2)
    if not holes.any():
        raise NoDataError(f"{name}: there is no coronal hole here, so the mask is empty")
    return disk & (cv2.resize(holes * np.uint8(255), grid.shape[::-1], interpolation=cv2.INTER_LINEAR) > 127)
