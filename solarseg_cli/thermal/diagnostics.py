"""Whether chains have converged (Gelman et al. 2013, sections 11.4 and 11.5). Arrays end in (chain, draw)."""

import numpy as np


def _halves(draws: np.ndarray) -> np.ndarray:
    """Each chain as two, so that a drift shows as disagreement."""
    half = draws.shape[-1] // 2
    return draws[..., : 2 * half].reshape(*draws.shape[:-2], -1, half)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within a chain, and of the whole distribution."""
    within = chains.var(axis=-1, ddof=1).mean(axis=-1)
    return within, within * (1 - 1 / chains.shape[-1]) + chains.mean(axis=-1).var(axis=-1, ddof=1)


def split_rhat(draws: np.ndarray) -> np.ndarray:
    within, whole = _variances(_halves(draws))
    return np.sqrt(whole / within)


def effective_size(draws: np.ndarray) -> np.ndarray:
    """Of all chains together, by Geyer's (1992) initial monotone sequence; at most the number of draws."""
    chains = _halves(draws)
    count, length = chains.shape[-2:]
    within, whole = _variances(chains)
    spectrum = np.fft.rfft(chains - chains.mean(axis=-1, keepdims=True), 2 * length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    covariance = np.fft.irfft(power)[..., : length // 2 * 2] / (length - 1)
    correlation = 1 - (within[..., None] - covariance) / whole[..., None]
    pairs = np.minimum.accumulate(correlation[..., ::2] + correlation[..., 1::2], axis=-1).clip(0)
    return count * length / np.maximum(2 * pairs.sum(axis=-1) - 1, 1)
