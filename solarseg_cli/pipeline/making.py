"""From a job to its product. The compiled kernels load only here, so that a run with nothing to do stays quick."""

from importlib import import_module
from typing import Any

from solarseg_cli.pipeline.plan import Job
from solarseg_cli.products.store import Product


def make_product(job: Job) -> Product:
    from solarseg_cli.pipeline import segmenting, smoothing

    return smoothing.smooth_set(job) if job.plan.command == "smooth" else segmenting.segment_set(job)


def load_kernels() -> Any:
    return import_module("solarseg_cli.pipeline.segmenting")
