"""From a study to its product."""

import logging

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.settings import Settings
from solarseg_cli.pipeline.tune.study import Study
from solarseg_cli.products.tuning import Observed, Tuning
from solarseg_cli.progress import progress
from solarseg_cli.times import iso
from solarseg_cli.tuning.search import Search
from solarseg_cli.tuning.simulation import Simulator

log = logging.getLogger("solarseg_cli")


def run_study(study: Study, like_names: list[str]) -> Tuning:
    settings, matrix, like, observed = study.settings, study.matrix, None, None
    bands = {"band": np.array(list(study.exposures)), "exposure": np.array(list(study.exposures.values()))}
    if study.like:
        from solarseg_cli.pipeline.tune.likeness import measure

        like, measured = measure(study.like, study.degradation_table)
        bands |= measured
        matrix = matrix * bands["sensitivity"][:, None]
        time = study.like.images.time
        observed = Observed(iso(time) if time else "", float(like.brightness[0]), float(like.brightness[-1]))

    simulator = Simulator(matrix, settings.prior, settings.pixels, settings.k, like)
    try:
        simulator.require_counts()
    except BadInputError as error:
        raise BadInputError(f"{settings.response}: {error}" if settings.response else str(error)) from None
    search = Search(simulator, np.array(settings.betas), np.array(settings.gammas), settings.images, settings.seed)
    with progress(settings.images * len(settings.simulations), "image") as advance:
        tables = [search.table(name, (Settings.beta, Settings.gamma), advance) for name in settings.simulations]
    grid = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}

    tuning = Tuning(grid, bands, observed, study.provenance(like_names))
    for name, value, axis in (("beta", tuning.beta, settings.betas), ("gamma", tuning.gamma, settings.gammas)):
        if len(axis) > 2 and value in (axis[0], axis[-1]) and value > 0:
            log.warning("the best %s is at the edge of the grid; widen --%ss to see beyond it", name, name)
    return tuning
