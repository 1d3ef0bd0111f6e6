"""The sensitivity that each band has lost, from SolarSoft's response table."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from solarseg_cli.digests import reading
from solarseg_cli.errors import BadInputError

YEAR = timedelta(days=365.25)
RECENT_YEARS = 5  # our choice: the loss over these last years of the table tells how fast it may go on
LEAST_DRIFT_PER_YEAR = 0.01  # our choice, for a band that the table holds steady


class Epoch(NamedTuple):
    version: int
    start: datetime
    stop: datetime
    area_cm2: float
    drift: tuple[float, ...]  # coefficients of days, days^2 and days^3 since the start


@dataclass(frozen=True)
class DegradationTable:
    path: Path
    epochs: dict[str, list[Epoch]]  # by filter, such as 171_THIN, in the file's order

    def _newest(self, band: int) -> list[Epoch]:
        listed = self.epochs.get(f"{band}_THIN")
        if not listed:
            raise BadInputError(f"{self.path}: the table has no rows for band {band}")
        return [epoch for epoch in listed if epoch.version == max(other.version for other in listed)]

    def sensitivity(self, band: int, time: datetime) -> float:
        """Relative to the start of the mission. Outside the table its nearest end is held."""
        epochs = self._newest(band)
        epoch = next((epoch for epoch in reversed(epochs) if epoch.start <= time), epochs[0])
        days = (min(max(time, epoch.start), epoch.stop) - epoch.start) / timedelta(days=1)
        drift = 1 + sum(coefficient * days**power for power, coefficient in enumerate(epoch.drift, 1))
        if not all(0 < factor < math.inf for factor in (epoch.area_cm2, epochs[0].area_cm2, drift)):
            raise BadInputError(f"{self.path}: the table gives band {band} no positive area on {time:%Y-%m-%d}")
        return epoch.area_cm2 / epochs[0].area_cm2 * drift

    def last_change(self, band: int) -> datetime:
        """From here on the table only holds a value: 2020-06-01 in version 10, whose last rows run to 2030."""
        return max(epoch.stop if any(epoch.drift) else epoch.start for epoch in self._newest(band))

    def held_years(self, band: int, time: datetime) -> float:
        return max((time - self.last_change(band)) / YEAR, 0.0)

    def unknown_drift(self, band: int, time: datetime) -> float:
        """How far the logarithm of a held sensitivity may be off: its recent rate of change, times the time held."""
        end = self.last_change(band)
        change = math.log(self.sensitivity(band, end - RECENT_YEARS * YEAR) / self.sensitivity(band, end))
        return max(abs(change) / RECENT_YEARS, LEAST_DRIFT_PER_YEAR) * self.held_years(band, time)


def read_degradation_table(path: Path) -> DegradationTable:
    epochs: dict[str, list[Epoch]] = {}
    with reading(path):
        text = path.read_text("utf-8-sig", "replace")
    try:
        names, *lines = (line.split() for line in text.splitlines() if line.strip())
        for row in (dict(zip(names, line, strict=True)) for line in lines):
            start, stop = (datetime.fromisoformat(row[key].removesuffix("Z")) for key in ("T_START", "T_STOP"))
            drift = tuple(float(row[f"EFFA_P{power}"]) for power in (1, 2, 3))
            epoch = Epoch(int(row["VER_NUM"]), start, stop, float(row["EFF_AREA"]), drift)
            epochs.setdefault(row["WAVE_STR"], []).append(epoch)
    except (KeyError, ValueError):
        raise BadInputError(f"{path}: this is not a whole AIA response table from SolarSoft") from None
    return DegradationTable(path, epochs)
