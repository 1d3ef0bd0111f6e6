"""The sensitivity that each band has lost, from SolarSoft's response table."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from solarseg_cli.errors import BadInputError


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

    def sensitivity(self, band: int, time: datetime) -> float:
        """Relative to the start of the mission. Outside the table its nearest end is held."""
        listed = self.epochs.get(f"{band}_THIN")
        if not listed:
            raise BadInputError(f"{self.path}: the table has no rows for band {band}")
        epochs = [epoch for epoch in listed if epoch.version == max(other.version for other in listed)]
        epoch = next((epoch for epoch in reversed(epochs) if epoch.start <= time), epochs[0])
        days = (min(max(time, epoch.start), epoch.stop) - epoch.start) / timedelta(days=1)
        drift = 1 + sum(coefficient * days**power for power, coefficient in enumerate(epoch.drift, 1))
        return epoch.area_cm2 / epochs[0].area_cm2 * drift


def read_degradation_table(path: Path) -> DegradationTable:
    epochs: dict[str, list[Epoch]] = {}
    try:
        names, *lines = (line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip())
        for row in (dict(zip(names, line, strict=True)) for line in lines):
            start, stop = (datetime.fromisoformat(row[key].removesuffix("Z")) for key in ("T_START", "T_STOP"))
            drift = tuple(float(row[f"EFFA_P{power}"]) for power in (1, 2, 3))
            epoch = Epoch(int(row["VER_NUM"]), start, stop, float(row["EFF_AREA"]), drift)
            epochs.setdefault(row["WAVE_STR"], []).append(epoch)
    except OSError as error:
        raise BadInputError(f"{path}: cannot read it ({error.strerror})") from None
    except (KeyError, ValueError):
        raise BadInputError(f"{path}: this is not a whole AIA response table from SolarSoft") from None
    return DegradationTable(path, epochs)
