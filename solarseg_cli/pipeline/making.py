"""From a job to its product. The compiled kernels load only here, so that a run with nothing to do stays quick."""

from solarseg_cli.pipeline.plan import Job
from solarseg_cli.products.store import Product


def make_product(job: Job) -> Product:
    from solarseg_cli.pipeline import segmenting, smoothing

    return smoothing.smooth_set(job) if job.plan.command == "smooth" else segmenting.segment_set(job)
