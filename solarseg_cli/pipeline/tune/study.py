"""A tuning run with everything settled: its bands, their exposures and their response."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia import instrument
from solarseg_cli.aia.response import Response, read_response, shipped_response
from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.archiving import ARCHIVE_PARSERS, degradation_table_path
from solarseg_cli.pipeline.plan import Job
from solarseg_cli.pipeline.tune.settings import MAX_BANDS, OBSERVING, TuneSettings, tune_settings
from solarseg_cli.products import store

log = logging.getLogger("solarseg_cli")

PAPER_EXPOSURE_S = 1.0  # the paper names none; this reproduces its scores, and the nominal ones do not


def split_settings(options: Mapping[str, Any], *, like: bool) -> tuple[TuneSettings, dict[str, Any]]:
    """Those of the simulation, and those with which ``segment`` would read the input of --like."""
    reading = {name: value for name, value in options.items() if name in (*OBSERVING, *ARCHIVE_PARSERS)}
    settings = tune_settings({name: value for name, value in options.items() if name not in reading})
    if like and settings.exposure:
        raise UsageError("--exposure cannot go with --like, which takes the exposures from its input")
    if not like and (idle := [name for name in ("sigma", "mask", "cutout") if reading.get(name)]):
        log.warning("--%s has no effect without --like", idle[0])
    return settings, reading | {"bands": settings.bands}


@dataclass(frozen=True)
class Study:
    settings: TuneSettings
    response: Response
    exposures: Mapping[str, float]  # seconds by band, in the response's order; with --like, the nominal ones
    like: Job | None
    degradation_table: Path | None

    @property
    def files(self) -> list[Path]:
        named = [self.response.path, self.degradation_table, *(self.like.plan.files if self.like else ())]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def matrix(self) -> np.ndarray:
        """A R of the paper's eq. 1, at the sensitivity of the response."""
        seconds = np.array(list(self.exposures.values()))
        return seconds[:, None] * self.response.matrix(list(self.exposures), self.settings.prior.logt)

    def recipe(self) -> str:
        """Files count by their content, not their names."""
        options = self.settings.as_options() | {"bands": self.exposures, "exposure": None, "response": None}
        files = [path and file_digest(path) for path in (self.response.path, self.degradation_table)]
        return digest(store.FORMAT_VERSION, "tune", options, files, self.like and self.like.recipe())

    def provenance(self, like: list[str]) -> store.Provenance:
        """``like`` is how to name that input again."""
        options, inputs = self.settings.as_options(), [(path.name, file_digest(path)) for path in self.files]
        if self.like is None:
            return store.Provenance("tune", options, inputs, self.recipe())
        options |= {"like": like, **self.like.settings.as_options(OBSERVING)}
        return store.Provenance("tune", options, self.like.images.checksums() + inputs, self.recipe(), self.like.marks)


def _exposures(bands: tuple[str, ...], given: tuple[float, ...] | str | None) -> dict[str, float]:
    if isinstance(given, str):
        nominal = {str(band): channel.nominal_exposure_s for band, channel in instrument.CHANNELS.items()}
        if unknown := [band for band in bands if band not in nominal]:
            raise UsageError(f"--exposure nominal: band {unknown[0]} is not AIA's; give the seconds")
        return {band: nominal[band] for band in bands}
    seconds = given or (PAPER_EXPOSURE_S,)
    if len(seconds) not in (1, len(bands)):
        raise UsageError(f"--exposure: give one time, or one for each of the bands {', '.join(bands)}")
    return dict(zip(bands, seconds * len(bands), strict=False))


def make_study(settings: TuneSettings, like: Job | None) -> Study:
    response = read_response(Path(settings.response)) if settings.response else shipped_response()
    bands = tuple(map(str, sorted(like.settings.bands))) if like else settings.bands or response.bands
    if not settings.response and (unknown := [band for band in bands if band not in response.bands]):
        raise UsageError(f"--bands: AIA has no band {unknown[0]} among {', '.join(response.bands)}; see --response")
    if len(bands) > MAX_BANDS:
        raise UsageError(f"{response.path}: it has {len(bands)} bands; choose at most {MAX_BANDS} with --bands")
    response.matrix(bands, response.logt)  # refuses a band that it lacks
    exposures = _exposures(bands, "nominal" if like else settings.exposure)
    table = None
    if like is None:
        exposures = {band: exposures[band] for band in response.bands if band in bands}
    elif like.images.time:
        table = degradation_table_path(like.settings.degradation_table, like.plan.archive)
    else:
        log.warning("%s: it has no date, so no lost sensitivity is allowed for", like.images.name)
    return Study(settings, response, exposures, like, table)
