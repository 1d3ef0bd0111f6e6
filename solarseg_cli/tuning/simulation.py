"""Simulated images of known clusters (Stein, van Dyk and Kashyap 2016, section 4.1)."""

from dataclasses import dataclass

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.tuning.prior import Prior, Shapes

FEWEST_COUNTS = 1e-3  # expected in a typical pixel; below it the condition of a positive total makes all the data
MOST_COUNTS = 1e15  # numpy's Poisson sampler ends at 9e18


@dataclass(frozen=True)
class Images:
    counts: np.ndarray  # (band, image, pixel) float32
    phi: np.ndarray  # likewise: each pixel's expected counts as shares of their total (eq. 2)
    truth: np.ndarray  # (pixel,) int32: the cluster, the same in every image


@dataclass(frozen=True)
class Likeness:
    """What a real observation's pixels are like once they are smoothed. Arrays are per band, but for the first."""

    brightness: np.ndarray  # evenly spaced quantiles of a pixel's DN, summed over the bands
    dn_per_photon: np.ndarray  # what one photon adds to a smoothed pixel: shot variance is this times the signal
    floor_dn: np.ndarray  # the standard deviation with no light

    def totals(self, rng: np.random.Generator, *size: int) -> np.ndarray:
        return np.interp(rng.random(size), np.linspace(0, 1, len(self.brightness)), self.brightness)

    def record(self, expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Noisy DN for (..., band) expected DN."""
        photons = rng.poisson(expected / self.dn_per_photon)
        return photons * self.dn_per_photon + self.floor_dn * rng.standard_normal(expected.shape)


def positive_poisson(expected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Poisson counts, conditional on a positive total along the last axis.

    A pixel that came out empty is drawn again exactly: its first photon arrives at a time conditioned to lie
    within the exposure, and the rest of the exposure is Poisson as before.
    """
    counts = rng.poisson(expected)
    empty = ~counts.any(axis=-1)
    dim = expected[empty]
    total = dim.sum(axis=1, keepdims=True)
    remaining = np.maximum(1 + np.log1p(rng.random(total.shape) * np.expm1(-total)) / total, 0)
    counts[empty] = rng.multinomial(1, dim / total) + rng.poisson(dim * remaining)
    return counts


@dataclass(frozen=True)
class Simulator:
    response: np.ndarray  # (band, prior.logt): A R of eq. 1, in counts cm^5
    prior: Prior
    pixels: int
    k: int
    like: Likeness | None = None

    @property
    def truth(self) -> np.ndarray:
        return (np.arange(self.pixels) * self.k // self.pixels).astype(np.int32)

    def scattered(self, centres: Shapes, rng: np.random.Generator) -> Shapes:
        """Simulation II: from (image, cluster) shapes to (image, pixel) ones, in float32 as they are so many."""
        truth = self.truth
        peaks = rng.normal(centres.peaks[:, truth], self.prior.scatter[0])
        log_widths = rng.normal(centres.log_widths[:, truth], self.prior.scatter[1])
        return Shapes(*(part.astype(np.float32) for part in (centres.weights[:, truth], peaks, log_widths)))

    def colours(self, shapes: Shapes) -> np.ndarray:
        """(..., band) counts per unit of emission measure. No band total is 0, so that shares always exist."""
        shares, unit = shapes.on(self.prior.logt), self.response.max() or 1.0
        colours = shares.reshape(-1, shares.shape[-1]) @ (self.response.T / unit).astype(shares.dtype)
        return colours.reshape(*shares.shape[:-1], -1).astype(float) * unit + 1e-200

    def require_counts(self) -> None:
        """Judged on draws of its own, so that the verdict does not depend on the seed or the number of images."""
        rng = np.random.default_rng(0)
        totals = self.colours(self.prior.shapes(rng, 1000)).sum(axis=1) * self.prior.emission_measures(rng, 1000)
        if not (typical := np.median(totals)) >= FEWEST_COUNTS:
            raise BadInputError(
                f"the prior yields no counts with this response and exposure ({typical:.0e} in a typical pixel); "
                "the response must be in DN cm^5 s^-1 per pixel, and reach the prior's temperatures"
            )
        if self.like is None and (most := self.response.max() * 10 ** self.prior.log_em[1]) > MOST_COUNTS:
            raise BadInputError(
                f"the prior yields up to {most:.0e} counts in a pixel with this response and exposure, which no "
                "detector records; the response must be in DN cm^5 s^-1 per pixel"
            )

    def images(self, simulation: str, count: int, rng: np.random.Generator) -> Images:
        """``noiseless`` is the paper's Simulation I, and ``noisy`` its II.

        Equal generators give both simulations the same cluster centres and brightnesses.
        """
        centres = self.prior.shapes(rng, count, self.k)
        levels = (self.like.totals if self.like else self.prior.emission_measures)(rng, count, self.pixels)[..., None]
        if simulation == "noisy":
            colours = self.colours(self.scattered(centres, rng))
        else:
            colours = self.colours(centres)[:, self.truth]
        phi = colours / colours.sum(axis=-1, keepdims=True)
        counts = self.like.record(phi * levels, rng) if self.like else positive_poisson(colours * levels, rng)
        counts, phi = (np.ascontiguousarray(np.moveaxis(array, -1, 0), np.float32) for array in (counts, phi))
        return Images(counts, phi, self.truth)
