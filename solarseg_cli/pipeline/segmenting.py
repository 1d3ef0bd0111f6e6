"""From smoothed pixels to a segmentation."""

from datetime import datetime

import numpy as np

from solarseg_cli.aia import instrument, noise
from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.plan import Job
from solarseg_cli.pipeline.settings import Settings
from solarseg_cli.pipeline.smoothing import Prepared, prepare
from solarseg_cli.products.segmentation import Origin, Segmentation
from solarseg_cli.products.store import Columns
from solarseg_cli.segmentation.model import Model, Scene, draw_points, fit
from solarseg_cli.segmentation.smoothing import variance_kept
from solarseg_cli.segmentation.sums import sum_by_label
from solarseg_cli.segmentation.transform import Transform
from solarseg_cli.threads import alongside, in_parallel


def transform_of(settings: Settings) -> Transform:
    return Transform(settings.beta, settings.gamma, settings.metric)


def _log_temperatures(settings: Settings) -> np.ndarray:
    return np.array([instrument.CHANNELS[band].log_temperature for band in sorted(settings.bands)])


def scene_of(job: Job, prepared: Prepared, reference: datetime | None) -> Scene:
    """In DN at nominal exposures and at the sensitivity of ``reference``."""
    scales = prepared.observation.nominal_scales * job.sensitivity_scales(reference)
    return Scene(prepared.smoothed_rows, prepared.usable, scales)


def fit_model(points: np.ndarray, settings: Settings, name: str) -> Model:
    try:
        return fit(
            points,
            transform_of(settings),
            settings.k,
            _log_temperatures(settings),
            starts=settings.starts,
            seed=settings.seed,
        )
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from None


def _segments(observation: Observation, labels: np.ndarray, model: Model, settings: Settings, rows: int) -> Columns:
    """The SEGMENTS table. A row beyond the model's is the saturated pixels'."""
    sums, k = sum_by_label(observation.counts, labels, rows), len(model.centres)
    bands = observation.bands
    centres, warmth = np.full((rows, len(bands["band"])), np.nan), np.full(rows, np.nan)
    centres[:k], warmth[:k] = model.centres, model.warmth(_log_temperatures(settings))
    nominal = sums.counts * observation.nominal_scales
    variances = [
        noise.variance_of_sum(band, sums.positive_counts[:, i], sums.pixels, bands["binned"][i])
        for i, band in enumerate(bands["band"])
    ]
    with np.errstate(invalid="ignore", divide="ignore"):  # under --model a segment can be empty
        per_band = {
            "counts": sums.counts,
            "error": np.sqrt(variances).T,
            "rate": sums.counts / sums.pixels[:, None] / bands["exposure"],
            "phi": nominal / nominal.sum(axis=1, keepdims=True),
            "centre": centres,
        }
    label = np.arange(1, rows + 1, dtype=np.int16)
    columns = {"label": label, "npix": sums.pixels, "saturated": label > k, "logt_proxy": warmth}
    for quantity, values in per_band.items():
        columns |= {f"{quantity}_{band}": values[:, i] for i, band in enumerate(bands["band"])}
    return columns


def _confidence(job: Job, observation: Observation, scene: Scene, model: Model, labels: np.ndarray) -> np.ndarray:
    from solarseg_cli.segmentation.confidence import label_confidence

    chances = np.full(labels.shape, np.nan, np.float32)
    kept, bands = variance_kept(job.settings.sigma_px(observation.grid.scale)), observation.bands

    def fill(strip: np.ndarray) -> None:
        window = slice(strip[0], strip[-1] + 1)
        selected = scene.selected[window]
        counts = scene.rows(strip)[:, selected]
        per_band = zip(bands["band"], counts.clip(0), bands["binned"], strict=True)
        errors = np.sqrt([kept * noise.variance_of_sum(band, values, 1, binned) for band, values, binned in per_band])
        counts, errors = (np.ascontiguousarray(values.T * scene.scales, np.float32) for values in (counts, errors))
        own = labels[window][selected] - 1
        chances[window][selected] = label_confidence(counts, errors, own, model.transform, model.centres).round(2)

    in_parallel(fill, scene.strips(np.arange(len(labels))))
    return chances


def label_set(job: Job, prepared: Prepared, model: Model, origin: Origin | None) -> Segmentation:
    """Label a set with a model. With no ``origin``, the model was fitted to this very set."""
    observation, (rows, columns), k = prepared.observation, prepared.window, len(model.centres)
    scene = scene_of(job, prepared, origin.time if origin else None)
    labels, objective = model.assign(scene)
    if prepared.saturated is not None:
        labels[prepared.saturated] = k + 1
    return Segmentation(
        np.ascontiguousarray(labels[rows, columns]),
        observation.grid.window(rows, columns),
        observation.viewpoint,
        _segments(observation, labels, model, job.settings, k + (prepared.saturated is not None)),
        observation.bands,
        objective,
        origin or Origin(job.images.time, objective),
        prepared.preview,
        job.provenance(),
        _confidence(job, observation, scene, model, labels)[rows, columns] if job.settings.confidence else None,
    )


def draw_set(job: Job, reference: datetime | None, pixels: int) -> np.ndarray:
    """One set's share of the points that a series is fitted to."""
    return draw_points(scene_of(job, prepare(job), reference), transform_of(job.settings), pixels)


def segment_set(job: Job) -> Segmentation:
    prepared, transform, stored = prepare(job), transform_of(job.settings), job.plan.model
    earlier = Model(transform, np.array(stored.centres, np.float32)) if stored else None
    if stored and earlier and not job.settings.refit:
        return label_set(job, prepared, earlier, Origin(stored.time, stored.objective))
    points = draw_points(scene_of(job, prepared, None), transform)
    name = job.images.name
    if prepared.saturated is not None:
        name += f" ({np.count_nonzero(prepared.saturated):,} pixels are saturated)"
    with alongside(lambda: prepared.preview):  # parts of the fit use only one core
        model = fit_model(points, job.settings, name)
    return label_set(job, prepared, model.numbered_like(earlier, points) if earlier else model, None)
