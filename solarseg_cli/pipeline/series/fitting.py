"""One fit for a whole series, on pixels drawn across it."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from functools import partial
from itertools import pairwise

import numpy as np

from solarseg_cli.errors import NoDataError, SolarsegError
from solarseg_cli.pipeline import segmenting
from solarseg_cli.pipeline.models import StoredModel
from solarseg_cli.pipeline.series.executors import Runner
from solarseg_cli.pipeline.series.work import Series, Task
from solarseg_cli.pipeline.settings import Settings, checked

DRAWN_SETS = 8  # our choice: over a rotation, one each 45 degrees
DRAWN_PIXELS = 1_000_000  # in all, at least

Draw = tuple[np.ndarray, Settings]


def _draw(series: Series, reference: datetime | None, pixels: int, stretch: Sequence[Task]) -> Draw | SolarsegError:
    """From the first good set of a stretch, counting from its middle."""
    errors = []
    for task in (*stretch[len(stretch) // 2 :], *stretch[: len(stretch) // 2]):
        try:
            job, _, _ = series.job(task)
            assert job
            return segmenting.draw_set(job, reference, pixels), job.settings
        except SolarsegError as error:
            errors.append(error)
    return _most_telling(errors)


def _most_telling(errors: Sequence[SolarsegError]) -> SolarsegError:
    return min(errors, key=lambda error: isinstance(error, NoDataError))


def fit_series(series: Series, tasks: Sequence[Task], run: Runner) -> StoredModel:
    """The centres are in the units of the series' middle. Bad sets are left for the run itself to name."""
    count, reference = min(len(tasks), DRAWN_SETS), tasks[len(tasks) // 2].time
    stretches = [tasks[start:stop] for start, stop in pairwise(len(tasks) * i // count for i in range(count + 1))]
    results = list(run(partial(_draw, series, reference, DRAWN_PIXELS // max(count, 2)), stretches))
    draws = [result for result in results if not isinstance(result, SolarsegError)]
    if not draws:
        raise _most_telling(results)
    settings = draws[0][1]
    points = np.concatenate([points for points, own in draws if own.bands == settings.bands], axis=1)
    del draws, results
    model = segmenting.fit_model(points, settings, "the series")
    return StoredModel(model.centres.tolist(), reference, model.objective(points), checked(asdict(settings)))
