"""--like: a real observation's pixels as ``segment`` sees them, smoothed and in DN at nominal exposures."""

from pathlib import Path

import numpy as np

from solarseg_cli.aia import noise
from solarseg_cli.aia.degradation import read_degradation_table
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.plan import Job
from solarseg_cli.pipeline.segmenting import scene_of
from solarseg_cli.pipeline.smoothing import prepare
from solarseg_cli.products.store import Columns
from solarseg_cli.segmentation.model import draw_points
from solarseg_cli.segmentation.smoothing import REACH
from solarseg_cli.segmentation.transform import Transform
from solarseg_cli.tuning.simulation import Likeness

SAMPLED_PIXELS = 100_000
QUANTILES = np.linspace(0.001, 0.999, 500)  # without the very ends, which single odd pixels would set


def kept_variance(sigma_px: float) -> float:
    """The share of independent pixels' variance that a Gaussian leaves: its sum of squared weights."""
    offsets = np.arange(-round(REACH * sigma_px), round(REACH * sigma_px) + 1)
    weights = np.exp(-0.5 * (offsets / max(sigma_px, 1e-3)) ** 2)
    return float(np.square(weights / weights.sum()).sum() ** 2)


def measure(job: Job, degradation_table: Path | None) -> tuple[Likeness, Columns]:
    """The likeness, and the columns of the product's BANDS table."""
    prepared = prepare(job)
    observation, time = prepared.observation, job.images.time
    totals = draw_points(scene_of(job, prepared, None), Transform(1, 0, "euclidean"), SAMPLED_PIXELS).sum(axis=0)
    if not (totals > 0).any():
        raise BadInputError(f"{job.images.name}: no selected pixel has counts without being saturated")

    bands, sensitivity = observation.bands, np.ones(len(observation.counts))
    if degradation_table and time:
        table = read_degradation_table(degradation_table)
        sensitivity = np.array([table.sensitivity(band, time) for band in bands["band"]])
    signal, pixel = np.eye(2)  # one DN in no pixel, and one pixel with no DN
    per_dn, in_the_dark = np.transpose(
        [noise.variance_of_sum(band, signal, pixel, n) for band, n in zip(bands["band"], bands["binned"], strict=True)]
    )
    kept, scales = kept_variance(job.settings.sigma_px(observation.grid.scale)), observation.nominal_scales
    like = Likeness(
        np.quantile(totals[totals > 0], QUANTILES), kept * per_dn * scales, np.sqrt(kept * in_the_dark) * scales
    )
    columns = {"exposure": bands["exposure"], "sensitivity": sensitivity}
    return like, columns | {"dn_per_photon": like.dn_per_photon, "noise_floor": like.floor_dn}
