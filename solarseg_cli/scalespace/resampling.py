"""Null distributions by resampling."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.maps import judged_map, reciprocal, standardised
from solarseg_cli.scalespace.result import ScaleSpace
from solarseg_cli.scalespace.thresholds import Multiplicity

REMEMBERED = 32
MAX_REPLICATED_CELLS = 100_000_000
_known: dict[Hashable, Any] = {}


def forget() -> None:
    _known.clear()


def once(key: Hashable, compute: Callable[[], Any]) -> Any:
    """For a null distribution that depends only on the design and the settings, which ``key`` must spell out."""
    if (value := _known.get(key)) is None:
        if len(_known) >= REMEMBERED:
            forget()
        value = _known[key] = compute()
    return value


def flips(random: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Random signs, for the wild bootstrap."""
    return 2 * random.integers(2, size=shape, dtype=np.int8) - np.int8(1)


def require_room(plan: Plan) -> None:
    if plan.resamples * len(plan.grid) * len(plan.bandwidths) > MAX_REPLICATED_CELLS:
        raise UsageError(f"cells times resamples is past {MAX_REPLICATED_CELLS:,}; use a coarser grid or fewer")


@dataclass(frozen=True)
class Resampled:
    """An estimate, measured against its replicates under the null."""

    estimate: np.ndarray
    sd: np.ndarray
    statistic: np.ndarray
    usable: np.ndarray
    maxima: np.ndarray  # (replicate, row)

    @classmethod
    def of(cls, cells: np.ndarray, usable: np.ndarray, floor: np.ndarray | float = 0.0) -> "Resampled":
        """``cells`` is (row, location, 1 + replicate), the data's own first.

        ``floor`` is the least deviation to grant the estimate: a few small residuals must not make it look exact.
        """
        estimate, replicates = cells[..., 0], cells[..., 1:]
        mean = replicates.mean(axis=-1)
        replicates -= mean[..., None]
        sd = np.sqrt(np.einsum("...i,...i->...", replicates, replicates) / replicates.shape[-1])
        replicates *= reciprocal(sd, usable)[..., None]
        maxima = np.abs(replicates, out=replicates).max(axis=1).T
        sd = np.maximum(sd, floor)
        return cls(estimate.copy(), sd, standardised(estimate - mean, sd, usable), usable, maxima)

    def judged(self, method: str, plan: Plan, together: Sequence["Resampled"], **parts: Any) -> ScaleSpace:
        """The map. Under a global rule, the level holds over all of ``together``."""
        maxima = np.max([one.maxima for one in together], axis=0) if "global" in plan.threshold else self.maxima
        rule = Multiplicity(bootstrap=lambda: maxima)
        return judged_map(method, plan, self.estimate, self.sd, self.usable, rule, statistic=self.statistic, **parts)
