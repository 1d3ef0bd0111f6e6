"""From a job to its product. The compiled kernels load only here, so that a run with nothing to do stays quick."""

import threading
from importlib import import_module
from types import ModuleType

from solarseg_cli.pipeline.plan import Job
from solarseg_cli.products.store import Product

LOADING = threading.Lock()


def load_kernels() -> ModuleType:
    """Returns ``pipeline.segmenting``."""
    with LOADING:
        import_module("solarseg_cli.jit").skip_blas_probe()
        return import_module("solarseg_cli.pipeline.segmenting")


def make_product(job: Job) -> Product:
    load_kernels()
    from solarseg_cli.pipeline import segmenting, smoothing

    return smoothing.smooth_set(job) if job.plan.command == "smooth" else segmenting.segment_set(job)
