"""Simulations that measure how often each method of `sizer` is wrong. Each module here has the CASES of one family."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules

import numpy as np
from scipy.stats import binom

FALSE_ALARMS, POWER = 0.08, 0.8  # the most and the least that a method may have
CHANCE = 0.001  # that a short run fails a method which just meets its limit


@dataclass(frozen=True)
class Case:
    """``trial`` draws one data set, and says whether the map had any flag (for a null) or found what was planted."""

    method: str  # its name, and any options that are not the defaults
    data: str  # in words, for the table
    trial: Callable[[np.random.Generator], object]
    planted: bool = False
    limit: float | None = None  # in place of FALSE_ALARMS or POWER
    quick: int = 20  # runs in the tests

    @property
    def name(self) -> str:
        return f"{self.method}: {self.data}"

    @property
    def bound(self) -> float:
        return (POWER if self.planted else FALSE_ALARMS) if self.limit is None else self.limit

    def count(self, runs: int) -> int:
        seed = zlib.crc32(self.name.encode())
        return sum(bool(self.trial(np.random.default_rng([seed, run]))) for run in range(runs))

    def plausible(self, count: int, runs: int) -> bool:
        """A one-sided binomial test of the bound."""
        return (binom.cdf(count, runs, self.bound) if self.planted else binom.sf(count - 1, runs, self.bound)) > CHANCE


def has(found, kind: str, near: float, within: float) -> bool:
    """Whether a curve's map lists such a feature."""
    return bool(np.any((found.features["kind"] == kind) & (np.abs(found.features["position"] - near) <= within)))


def families() -> list[str]:
    return [module.name for module in iter_modules(__path__)]


def cases_of(family: str) -> list[Case]:
    return import_module(f"{__name__}.{family}").CASES
