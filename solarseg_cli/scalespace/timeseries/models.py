"""Stationary Gaussian noise: its models, a weighted set of them, and draws from that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft


def white(count: int) -> np.ndarray:
    return np.eye(1, count)[0]


def ar1(phi: float, count: int) -> np.ndarray:
    """The autocorrelation at so many lags, as for the other models."""
    reach = min(count, 1 + int(-40 / np.log(max(abs(phi), 1e-9))))  # no slow subnormal numbers
    return np.pad(phi ** np.arange(reach), (0, count - reach))


def fgn(hurst: float, count: int) -> np.ndarray:
    """Fractional Gaussian noise."""
    return np.diff(np.abs(np.arange(-1.0, count + 1)) ** (2 * hurst), 2) / 2


def powerlaw(index: float, count: int) -> np.ndarray:
    """A spectrum of f^-index, flat below one cycle in the series."""
    length = 2 * fft.next_fast_len(2 * count, real=True)
    lags = fft.irfft(np.maximum(fft.rfftfreq(length), 1 / count) ** -index)[:count]
    return lags / lags[0]


def spectrum_of(autocovariance: np.ndarray, length: int | None = None) -> np.ndarray:
    """Along the last axis, at the frequencies of a real transform of that length: by default, twice the last lag."""
    if length is None:
        return fft.dct(autocovariance, 1)
    return 2 * fft.rfft(autocovariance, length).real - autocovariance[..., :1]


def positive(autocovariance: np.ndarray, count: int) -> np.ndarray:
    """An estimate, made a valid autocovariance by clipping its spectrum at zero."""
    length = 2 * fft.next_fast_len(max(count, len(autocovariance)), real=True)
    return fft.irfft(np.maximum(spectrum_of(autocovariance, length), 0))[:count]


@dataclass(frozen=True, eq=False)
class Noise:
    """Models with their probabilities, the likeliest first. Each is a sum of shapes, which many of them share."""

    name: str
    parameters: Mapping[str, Any]
    shapes: np.ndarray  # (shape, lag)
    amounts: np.ndarray = field(default_factory=lambda: np.ones((1, 1)))  # (model, shape)
    weights: np.ndarray = field(default_factory=lambda: np.ones(1))
    dof: float = np.inf  # of the estimated amplitude

    @property
    def info(self) -> dict[str, Any]:
        return {"noise": self.name, "noise_parameters": dict(self.parameters)}

    @property
    def autocovariance(self) -> np.ndarray:
        """Of the likeliest model."""
        return self.amounts[0] @ self.shapes

    @property
    def independent_share(self) -> float:
        """Independent points per point, as the mean of the series has them."""
        lags = self.autocovariance
        return float(min(lags[0] / max(2 * lags @ np.linspace(1, 0, len(lags), endpoint=False) - lags[0], 1e-300), 1))

    @cached_property
    def _spectra(self) -> np.ndarray:
        extra = fft.next_fast_len(self.shapes.shape[1], real=True) + 1 - self.shapes.shape[1]
        return np.maximum(spectrum_of(np.pad(self.shapes, ((0, 0), (0, extra)), "edge")), 0)

    def draw(self, random: np.random.Generator, count: int) -> np.ndarray:
        """(series, slot), each from a model drawn by its probability, by circulant embedding."""
        size = self._spectra.shape[1]
        models = random.choice(len(self.weights), count, p=self.weights)
        waves = random.standard_normal((count, 2 * size), np.float32).view(np.complex64)
        waves[:, [0, -1]] *= np.sqrt(2)
        spectra = self.amounts[models if len(self.weights) > 1 else [0]] @ self._spectra * (size - 1)
        unit = spectra.max() or 1.0  # single precision has little range
        waves *= np.sqrt((spectra / unit).astype(np.float32))
        return fft.irfft(waves)[:, : self.shapes.shape[1]] * np.sqrt(unit)
