"""The settings of ``dem``, checked in one place for the command line, config files and the Python API."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.pipeline import parsing
from solarseg_cli.pipeline.parsing import bounded, items, number, squeezed
from solarseg_cli.thermal.inference import LOGT, bins_within
from solarseg_cli.thermal.model import SmoothnessPrior

# The response is scaled to EVE, which SolarSoft's error table puts at 1 to 10 %; the degradation fits add 5 %.
DEFAULT_FLOOR = 0.1


@dataclass(frozen=True)
class DemSettings:
    """Named as the long options are. Text values are in the one spelling that the parsers below give."""

    floor: str = str(DEFAULT_FLOOR)
    logt_range: str = "5.7:7"  # outside flares, AIA gives only upper limits beyond these
    prior_amplitude: float = SmoothnessPrior.amplitude
    prior_length: float = SmoothnessPrior.length_dex
    seed: int = 0
    corrected: bool = False
    degradation_table: str | None = None

    @property
    def prior(self) -> SmoothnessPrior:
        return SmoothnessPrior(self.prior_amplitude, self.prior_length)

    @property
    def limits(self) -> tuple[float, float]:
        low, high = map(float, self.logt_range.split(":"))
        return low, high

    def floor_of(self, band: int) -> float:
        floors = _floors(self.floor)
        return floors.get(band, floors[None])

    def as_options(self) -> dict[str, Any]:
        return parsing.as_options(self)


def _floors(value: Any) -> dict[int | None, float]:
    """By band; under None, for the others."""
    if isinstance(value, Mapping):
        value = [f"{band}={share}" for band, share in value.items()]
    floors: dict[int | None, float] = {}
    for item in items(re.sub(r"\s*([=%])\s*(?=[\d.]|$|,)", r"\1", value) if isinstance(value, str) else value):
        name, _, share = squeezed(item).rpartition("=")
        band = int(number(name)) if name else None
        if band in floors or band not in (None, *BANDS):
            raise ValueError(f"takes one share for all bands, and BAND=SHARE for any of {', '.join(map(str, BANDS))}")
        floors[band] = number(share[:-1]) / 100 if share.endswith("%") else number(share)
        if not 0.01 <= floors[band] <= 1:
            raise ValueError("must be a share from 0.01 to 1, such as 0.2 or 20%")
    return {None: DEFAULT_FLOOR} | floors


def _floor(value: Any) -> str:
    floors = sorted(_floors(value).items(), key=lambda pair: pair[0] or 0)
    return ",".join(f"{band}={share:.12g}" if band else f"{share:.12g}" for band, share in floors)


def _logt_range(value: Any) -> str:
    ends = [number(end) for end in items(value.replace(":", " ") if isinstance(value, str) else value)]
    if len(ends) != 2 or ends[0] < LOGT[0] or ends[1] > LOGT[-1] or bins_within((ends[0], ends[1])).sum() < 3:
        raise ValueError(f"must be LOW:HIGH within {LOGT[0]:g}:{LOGT[-1]:g}, and hold three bins of 0.05 or more")
    return f"{ends[0]:.12g}:{ends[1]:.12g}"


PARSERS: dict[str, parsing.Parser] = {
    "floor": _floor,
    "logt_range": _logt_range,
    "prior_amplitude": bounded(least=0.5, most=8),  # far above this, shapes overflow float32
    "prior_length": bounded(least=0.05, most=1),
    "seed": parsing.seed,
    "corrected": parsing.flag,
    "degradation_table": parsing.file_path,
}


def dem_settings(options: Mapping[str, Any]) -> DemSettings:
    return DemSettings(**parsing.all_parsed(options, PARSERS))
