"""The settings of ``tune``, checked alike for the command line, config files and the Python API."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from solarseg_cli.aia.response import band_name
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline import parsing
from solarseg_cli.pipeline import settings as common
from solarseg_cli.pipeline.parsing import items, number, one_of, squeezed, whole
from solarseg_cli.tuning.prior import Prior

MAX_IMAGES = 10_000_000  # the errors are then 45 times below the paper's
MAX_PIXELS = 20_000  # an image of Simulation II then takes 12 MB
MAX_K = 50
MAX_BANDS = 32
MAX_GRID_POINTS = 10_000

Pair = tuple[float, float]


def _axis(one: Callable[[Any], float]) -> Callable[[Any], tuple[float, ...]]:
    """A list or START:STOP:N, as rising values that are each there once."""

    def parse(value: Any) -> tuple[float, ...]:
        if isinstance(value, str) and ":" in value:
            if len(parts := value.split(":")) != 3:
                raise ValueError("must be a list with commas, or START:STOP:N")
            count = whole(0, MAX_GRID_POINTS)(parts[2])
            value = [f"{point:.12g}" for point in np.linspace(one(parts[0]), one(parts[1]), count)]
        if not (values := sorted({abs(one(item)) for item in items(value)})):
            raise ValueError("has no values, so the grid is empty")
        return tuple(values)

    return parse


BETAS, GAMMAS = _axis(common.PARSERS["beta"]), _axis(common.PARSERS["gamma"])


@dataclass(frozen=True)
class TuneSettings:
    """Named as the long options are. The defaults are the paper's study."""

    images: int = 5000
    pixels: int = 100
    k: int = 2
    betas: tuple[float, ...] = BETAS("0.05:1:20")
    gammas: tuple[float, ...] = GAMMAS("0:1:9")
    simulation: str = "both"
    criterion: str = "risk"
    seed: int = 0
    bands: tuple[str, ...] | None = None  # all of the response's
    exposure: tuple[float, ...] | str | None = None  # 1 s, which reproduces the paper
    response: str | None = None
    prior_mixing: Pair = Prior.mixing
    prior_peak: Pair = Prior.peak
    prior_log_width: Pair = Prior.log_width
    prior_log_em: Pair = Prior.log_em
    prior_scatter: Pair = Prior.scatter

    @property
    def simulations(self) -> tuple[str, ...]:
        """The first decides the winner."""
        return ("noiseless", "noisy") if self.simulation == "both" else (self.simulation,)

    @property
    def prior(self) -> Prior:
        return Prior(*(getattr(self, f"prior_{field.name}") for field in fields(Prior)))

    def as_options(self) -> dict[str, Any]:
        return parsing.as_options(self)


def _bands(value: Any) -> tuple[str, ...]:
    names = tuple(band_name(item) for item in items(value))
    if len(names) < 2 or len(set(names)) < len(names):
        raise ValueError("must be two or more bands, each once")
    return names


def _exposure(value: Any) -> tuple[float, ...] | str:
    if squeezed(value) == "nominal":
        return "nominal"
    seconds = tuple(number(squeezed(item).removesuffix("s")) for item in items(value))
    if not seconds or not all(0 < one <= 1e6 for one in seconds):
        raise ValueError("must be seconds above 0 (and at most 1e6), or nominal")
    return seconds


def _pair(form: str, holds: Callable[[float, float], bool]) -> Callable[[Any], Pair]:
    def parse(value: Any) -> Pair:
        values = [number(item) for item in items(value)]
        if len(values) != 2 or not holds(*values):
            raise ValueError(f"must be {form}")
        return values[0], values[1]

    return parse


PARSERS: dict[str, parsing.Parser] = {
    "images": whole(2, MAX_IMAGES),
    "pixels": whole(3, MAX_PIXELS),
    "k": whole(2, MAX_K),
    "betas": BETAS,
    "gammas": GAMMAS,
    "simulation": one_of(noiseless=("i", "1"), noisy=("ii", "2"), both=("all",)),
    "criterion": one_of("ari", "risk"),
    "seed": parsing.seed,
    "bands": _bands,
    "exposure": _exposure,
    "response": parsing.file_path,
    "prior_mixing": _pair("A,B, each from 0.1 to 1e6", lambda a, b: 0.1 <= min(a, b) <= max(a, b) <= 1e6),
    "prior_peak": _pair("LOW,HIGH in log10 K, within 4 to 9", lambda low, high: 4 <= low <= high <= 9),
    "prior_log_width": _pair("MEAN,SD, within -7 to 3 and 0 to 2", lambda mean, sd: -7 <= mean <= 3 and 0 <= sd <= 2),
    "prior_log_em": _pair("LOW,HIGH in log10 cm^-5, within 0 to 60", lambda low, high: 0 <= low <= high <= 60),
    "prior_scatter": _pair("PEAK,WIDTH, each from 0 to 2", lambda a, b: 0 <= min(a, b) <= max(a, b) <= 2),
}
OBSERVING = ("sigma", "mask", "cutout", "ignore_quality", "degradation_table")  # how --like reads its input


def tune_settings(options: Mapping[str, Any]) -> TuneSettings:
    settings = TuneSettings(**parsing.all_parsed(options, PARSERS, ("like", *OBSERVING)))
    if (points := len(settings.betas) * len(settings.gammas)) > MAX_GRID_POINTS:
        raise UsageError(f"--betas and --gammas make {points:,} grid points; the limit is {MAX_GRID_POINTS:,}")
    if settings.pixels <= settings.k:
        raise UsageError(f"--pixels {settings.pixels}: must be more than -k, which is {settings.k}")
    return settings
