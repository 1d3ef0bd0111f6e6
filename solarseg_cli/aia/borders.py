"""The filler that registration leaves where an image was shifted off the detector.

JSOC and SSWIDL fill with 0 and aiapy with the image's minimum, and none of them marks those pixels as missing.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

MAX_DEPTH_ARCSEC = 40.0  # the bands' centres lie within 20 arcsec of the detector's, and the roll adds 3
MIN_LENGTH_PX = 32  # along the edge; noise does not repeat one value so often


def blank_filled_borders(image: np.ndarray, scale_arcsec: float) -> None:
    """Set such borders to NaN in place, with the next pixel in, which is part filler."""
    depth = int(MAX_DEPTH_ARCSEC / scale_arcsec) + 2
    if min(image.shape) < max(4 * depth, MIN_LENGTH_PX):
        return
    strips = [side[:depth] for side in (image, image[::-1], image.T, image.T[::-1])]
    for strip, filled in [(strip, _filled(strip)) for strip in strips]:
        strip[filled] = np.nan


def _filled(strip: np.ndarray) -> np.ndarray:
    """For a strip whose first row is the image's edge, where it holds filler."""
    runs = sliding_window_view(strip[0], MIN_LENGTH_PX)
    flat = (runs == runs[:, :1]).all(axis=1) & (runs[:, 0] <= 0)
    if not flat.any():
        return np.zeros(strip.shape, bool)
    # argmin is 0 also where the value goes on past the strip: that is a blank scene, or another edge's border.
    reach = np.argmin(strip == runs[flat.argmax(), 0], axis=0)
    reach *= np.convolve(flat, np.ones(MIN_LENGTH_PX, int)) > 0
    return np.arange(len(strip))[:, None] < reach + (reach > 0)
