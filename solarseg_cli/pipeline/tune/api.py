"""``tune`` in the Python API."""

from typing import Any

from solarseg_cli.pipeline.tune.running import run_study
from solarseg_cli.pipeline.tune.study import make_study, split_settings
from solarseg_cli.products.tuning import Tuning


def tune(*, like: Any = None, **settings: Any) -> Tuning:
    """Choose (beta, gamma) by simulation. With no arguments, this is the paper's study.

    Parameters
    ----------
    like
        An observation to tune for: a time, paths, sunpy maps or a `Cube`, as `segment` takes them.
    **settings
        The options of ``solarseg tune``: ``images``, ``pixels``, ``k``, ``betas``, ``gammas``, ``simulation``,
        ``criterion``, ``bands``, ``exposure``, ``response``, ``seed`` and the five ``prior_*``. With ``like``, also
        ``sigma``, ``mask``, ``cutout``, ``ignore_quality``, ``degradation_table`` and those of ``solarseg fetch``.
    """
    chosen, reading = split_settings(settings, like=like is not None)
    if like is None:
        return run_study(make_study(chosen, None), [])
    from solarseg_cli.pipeline.api import job_of

    with job_of("segment", like, None, None, reading) as job:
        return run_study(make_study(chosen, job), [job.images.name])
