"""The Python API."""

import logging
import os
from pathlib import Path
from typing import Any

from solarseg_cli.pipeline.dem.export import dn2dem_arguments
from solarseg_cli.pipeline.dem.fitting import faults_of, fit
from solarseg_cli.pipeline.dem.job import Plan
from solarseg_cli.products.dem import Dem
from solarseg_cli.products.segmentation import Segmentation

__all__ = ["dem", "dn2dem_arguments"]

log = logging.getLogger(__name__)


def dem(segmentation: str | os.PathLike[str] | Segmentation, **settings: Any) -> Dem:
    """Fit a DEM, with its uncertainty, to each segment.

    Parameters
    ----------
    segmentation
        A `Segmentation`, or the path of one.
    **settings
        The options of ``solarseg dem``: ``floor``, ``logt_range``, ``prior_amplitude``, ``prior_length``, ``seed``,
        ``corrected``, ``degradation_table``, ``data_dir`` and ``ssw_url``. ``floor`` may be a mapping by band.
    """
    job = Plan.of(settings).job(
        segmentation if isinstance(segmentation, Segmentation) else Path(segmentation).expanduser()
    )
    product = fit(job)
    for fault in faults_of(product):
        log.warning("%s: %s", job.name, fault)
    return product
