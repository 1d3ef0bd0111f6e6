"""The detector's noise (Boerner et al. 2012)."""

import numpy as np

from solarseg_cli.aia import instrument


def binned_pixels(scale_arcsec: float) -> int:
    """How many detector pixels one pixel is the mean of: 16 in the synoptic archives."""
    return max(round(scale_arcsec / instrument.PIXEL_ARCSEC), 1) ** 2


def variance_of_sum(band: int, positive_counts: np.ndarray, pixels: np.ndarray | int, binned: int) -> np.ndarray:
    """DN^2, for a sum over ``pixels`` whose positive values add up to ``positive_counts``."""
    channel = instrument.CHANNELS[band]
    read_variance = channel.read_noise_dn**2 + instrument.QUANTISATION_VARIANCE_DN2
    per_detector_pixel = channel.gain_dn_per_photon * positive_counts + read_variance * pixels
    return per_detector_pixel / binned + instrument.DARK_NOISE_DN**2 * pixels
