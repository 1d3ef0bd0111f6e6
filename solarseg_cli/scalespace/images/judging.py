"""The credibility rules of ``credibility``, for draws that are too many to hold: two passes over them suffice."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from solarseg_cli.errors import UsageError
from solarseg_cli.progress import progress
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines
from solarseg_cli.scalespace.images.posteriors import Draws
from solarseg_cli.scalespace.thresholds import upper_quantile

RULES = ("band", "band-row", "joint", "pointwise")


@dataclass(frozen=True)
class View:
    """One row of a map: a linear function from coefficients to a lattice, and the cells of that which count."""

    of: Callable[[np.ndarray], np.ndarray]
    tested: np.ndarray


class Tally:
    """What the rules need to know of one row's draws."""

    def __init__(self, view: View, draws: Draws, rules: Sequence[str]) -> None:
        self.view, self.count, self.mean = view, draws.count, view.of(draws.mean[None])[0]
        self.by_band = any(rule.startswith("band") for rule in rules)
        self.by_sign, self.by_joint = not set(rules) <= {"band", "band-row"}, "joint" in rules
        self._edge = -self.mean.astype(np.float32)  # a deviation above this is a positive draw
        self._sum, self._squares = np.zeros((2, *self.mean.shape), np.float32)
        self._above = np.zeros(self.mean.shape, np.int32)
        self.maxima: list[np.ndarray] = []
        self._first_wrong: list[np.ndarray] = []

    def first_pass(self, batch: np.ndarray) -> None:
        fields = self.view.of(batch)
        self._sum += fields.sum(axis=0)
        self._squares += np.einsum("dij,dij->ij", fields, fields)
        if self.by_sign:
            self._above += (fields > self._edge).view(np.uint8).sum(axis=0, dtype=np.uint16)

    def turn(self) -> None:
        self._centre = self._sum / self.count
        self.sd = np.sqrt(np.maximum(self._squares - self._sum * self._centre, 1e-36) / (self.count - 1))
        self._weights = self.view.tested / self.sd
        del self._sum, self._squares
        if self.by_sign:
            self._positive = 2 * self._above >= self.count
            self._sure = np.where(self.view.tested, np.maximum(self._above, self.count - self._above), 0)
            self._order = np.argsort(-self._sure.ravel("F"), kind="stable")  # ties by column, as in mrbsizeR
            places = np.empty(self._order.size, np.int32)
            places[self._order] = np.arange(self._order.size, 0, -1)
            self._priority = np.ascontiguousarray(places.reshape(self.mean.shape, order="F"))

    def second_pass(self, batch: np.ndarray) -> None:
        fields = self.view.of(batch)
        if self.by_joint:
            self._first_wrong.append((((fields > self._edge) != self._positive) * self._priority).max(axis=(1, 2)))
        if self.by_band:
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


class Verdicts:
    def __init__(self, draws: Draws, views: Sequence[View], rules: Sequence[str], credibility: float) -> None:
        for rule in rules:
            checks.one_of("rule", rule, RULES)
        checks.share("credibility", credibility)
        if "band" in rules and (draws.count + 1) * (1 - credibility) < 1 - 1e-9:
            raise UsageError(f"a credibility of {credibility:g} needs at least {1 / (1 - credibility):.0f} draws")
        self.credibility, self.count = credibility, draws.count
        self.rows = [Tally(view, draws, rules) for view in views]
        passes = [Tally.first_pass, *([Tally.second_pass] if set(rules) != {"pointwise"} else [])]
        with progress(len(passes) * draws.count, "draw") as advance:
            for step in passes:
                for batch in draws.deviations():
                    for row in self.rows:
                        step(row, batch)
                    advance(len(batch))
                for row in self.rows if step is Tally.first_pass else ():
                    row.turn()

    def band_widths(self, rule: str) -> np.ndarray:
        maxima = np.array([np.concatenate(row.maxima) for row in self.rows], float)
        if rule == "band-row":
            return np.quantile(maxima, self.credibility, axis=1)
        whole = float(upper_quantile(maxima.max(axis=0), 1 - self.credibility))
        return np.full(len(self.rows), _left_out(whole, self.count))

    def classes(self, rule: str, means: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Of each row, on the lattice of its exact mean."""
        widths = self.band_widths(rule) if rule.startswith("band") else None
        for index, (row, mean) in enumerate(zip(self.rows, means, strict=True)):
            cells = mean.shape[0], mean.shape[1]
            if widths is None:
                yield cosines.resized(row.by_signs(rule, self.credibility), cells)
            else:
                limit = widths[index] * cosines.resized(row.sd, cells)
                yield (mean > limit).view(np.int8) - (mean < -limit).view(np.int8)
