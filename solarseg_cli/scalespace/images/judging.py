"""The credibility rules of ``credibility``, for draws that are too many to hold.

A band takes one pass over them if their deviations are known. Any rule takes at most two.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.progress import progress
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.layers import signs_beyond
from solarseg_cli.scalespace.images.posteriors import Draws
from solarseg_cli.scalespace.thresholds import upper_quantile

RULES = ("band", "band-row", "joint", "pointwise")
DRAWS, FEWEST_DRAWS = 200, 20
# Our choices. The largest of many cells varies little, so on a large image few draws fix a band's width: 40 to 3 %.
BAND_PIXELS, BEYOND_BAND = DRAWS * 256**2, 2  # pixels times draws; and the fewest draws that are to leave the band


@dataclass(frozen=True)
class View:
    """One row of a map: a linear function from coefficients to a lattice, and the cells of that which count."""

    of: Callable[[np.ndarray], np.ndarray]
    tested: np.ndarray
    sd: np.ndarray | None = None  # if it is known without the draws


class Tally:
    """What the rules need to know of one row's draws."""

    def __init__(self, view: View, mean: np.ndarray, count: int, rules: Sequence[str]) -> None:
        self.view, self.count = view, count
        self.by_band = any(rule.startswith("band") for rule in rules)
        self.by_sign, self.by_joint = not set(rules) <= {"band", "band-row"}, "joint" in rules
        if view.sd is None:
            self._sum, self._squares = np.zeros((2, *view.tested.shape), np.float32)
        if self.by_sign:
            self._edge = -view.of(mean[None])[0].astype(np.float32)  # a deviation above this is a positive draw
            self._above = np.zeros(view.tested.shape, np.int32)
        self.maxima: list[np.ndarray] = []
        self._first_wrong: list[np.ndarray] = []

    def first_pass(self, batch: np.ndarray) -> None:
        fields = self.view.of(batch)
        if self.view.sd is None:
            self._sum += fields.sum(axis=0)
            self._squares += np.einsum("dij,dij->ij", fields, fields)
        if self.by_sign:
            self._above += (fields > self._edge).view(np.uint8).sum(axis=0, dtype=np.uint16)

    def turn(self) -> None:
        if self.view.sd is None:
            self._centre = self._sum / self.count
            self.sd = np.sqrt(np.maximum(self._squares - self._sum * self._centre, 1e-36) / (self.count - 1))
            del self._sum, self._squares
        else:
            self.sd = self.view.sd
        self._weights = self.view.tested / self.sd
        if self.by_sign:
            self._positive = 2 * self._above >= self.count
            self._sure = np.where(self.view.tested, np.maximum(self._above, self.count - self._above), 0)
        if self.by_joint:
            order = np.argsort(-self._sure.ravel("F"), kind="stable")  # ties by column, as in mrbsizeR
            places = np.empty(order.size, np.int32)
            places[order] = np.arange(order.size, 0, -1)
            self._priority = np.ascontiguousarray(places.reshape(self._sure.shape, order="F"))

    def second_pass(self, batch: np.ndarray) -> None:
        fields = self.view.of(batch)
        if self.by_joint:
            self._first_wrong.append((((fields > self._edge) != self._positive) * self._priority).max(axis=(1, 2)))
        if self.by_band:
            if self.view.sd is None:
                fields -= self._centre
            fields *= self._weights
            self.maxima.append(np.maximum(fields.max(axis=(1, 2)), -fields.min(axis=(1, 2))))

    def by_signs(self, rule: str, credibility: float) -> np.ndarray:
        needed = math.ceil(credibility * self.count - 1e-9)
        chosen = self._sure >= needed
        if rule == "joint":
            chosen &= self._priority > np.sort(np.concatenate(self._first_wrong))[needed - 1]
        return (np.where(self._positive, 1, -1) * chosen).astype(np.int8)


def _left_out(width: float, count: int) -> float:
    """A draw's distance from the mean in deviations, had it been left out of both. The truth is such a draw."""
    room = (count - 1) ** 2 - count * width**2
    return width * math.sqrt(count * (count - 2) / room) if room > 0 else math.inf


@dataclass(frozen=True)
class Judging:
    """What was asked for. The first rule gives the classes."""

    rules: tuple[str, ...]
    credibility: float
    draws: int | None

    @classmethod
    def checked(cls, rule: str | Sequence[str], credibility: float, draws: int | None) -> Self:
        rules = (rule,) if isinstance(rule, str) else tuple(dict.fromkeys(rule))
        for one in rules or (None,):
            checks.one_of("rule", one, RULES)
        checks.share("credibility", credibility)
        fewest = max(math.ceil(1 / (1 - credibility) - 1 - 1e-9) * ("band" in rules), FEWEST_DRAWS)
        if draws is not None and draws < fewest:
            raise UsageError(f"a credibility of {credibility:g} needs at least {fewest} draws, not {draws}")
        return cls(rules, credibility, draws)

    def count(self, draws: Draws) -> int:
        few = self.rules == ("band",) and draws.spread is not None
        usual = min(BAND_PIXELS // draws.mean.size, DRAWS) if few else DRAWS
        return self.draws or max(usual, math.ceil(BEYOND_BAND / (1 - self.credibility) - 1e-9))


class Verdicts:
    def __init__(self, draws: Draws, views: Sequence[View], asked: Judging) -> None:
        self.credibility, self.count, self.estimated = asked.credibility, asked.count(draws), draws.spread is None
        self.rows = [Tally(view, draws.mean, self.count, asked.rules) for view in views]
        first, second = self.estimated or self.rows[0].by_sign, asked.rules != ("pointwise",)
        with progress((first + second) * self.count, "draw") as advance:

            def run(step: Callable[[Tally, np.ndarray], None]) -> None:
                for batch in draws.deviations(self.count):
                    for row in self.rows:
                        step(row, batch)
                    advance(len(batch))

            if first:
                run(Tally.first_pass)
            for row in self.rows:
                row.turn()
            if second:
                run(Tally.second_pass)

    def band_widths(self, rule: str) -> np.ndarray:
        maxima = np.array([np.concatenate(row.maxima) for row in self.rows], float)
        if rule == "band-row":
            return np.quantile(maxima, self.credibility, axis=1)
        whole = float(upper_quantile(maxima.max(axis=0), 1 - self.credibility))
        return np.full(len(self.rows), _left_out(whole, self.count) if self.estimated else whole)

    def classes(self, rule: str, row: int, mean: np.ndarray) -> np.ndarray:
        """On the lattice of the row's exact mean."""
        cells = mean.shape[0], mean.shape[1]
        if not rule.startswith("band"):
            return cosines.resized(self.rows[row].by_signs(rule, self.credibility), cells)
        return signs_beyond(mean, float(self.band_widths(rule)[row]) * cosines.resized(self.rows[row].sd, cells))
