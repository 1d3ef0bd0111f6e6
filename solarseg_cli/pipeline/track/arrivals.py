"""Reading and measuring the segmentations that a series does not hold yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from solarseg_cli.errors import BadInputError
from solarseg_cli.pipeline.track.basis import Basis, MismatchError
from solarseg_cli.pipeline.track.measuring import Rows, measure
from solarseg_cli.pipeline.track.sources import Fail, Source, names_taken
from solarseg_cli.products import segmentation
from solarseg_cli.products.series import Series
from solarseg_cli.products.store import Columns
from solarseg_cli.progress import progress
from solarseg_cli.threads import in_parallel, spans

PRODUCTS_AT_ONCE = 16
Result = TypeVar("Result")


class Measured(NamedTuple):
    rows: Rows
    preview: Columns
    record: tuple[str, str]


@dataclass
class Arrivals:
    """Of the images, only the latest is kept, so that memory grows with the rows alone."""

    rows: dict[np.datetime64, Rows] = field(default_factory=dict)
    records: list[tuple[str, str]] = field(default_factory=list)
    latest: np.datetime64 | None = None
    latest_preview: Columns = field(default_factory=dict)

    def add(self, measured: Measured) -> None:
        self.rows[measured.rows.time] = measured.rows
        self.records.append(measured.record)
        if self.latest is None or measured.rows.time > self.latest:
            self.latest, self.latest_preview = measured.rows.time, measured.preview


def attempt(source: Source, work: Callable[[Source], Result]) -> Result | BadInputError | None:
    """None for a product that was pruned after its folder was listed."""
    try:
        return work(source)
    except BadInputError as error:
        return None if source.pruned else error


def _measured(basis: Basis, source: Source) -> Measured:
    product = source.read()
    if product.viewpoint is None:
        raise BadInputError(f"{source}: it was made from plain arrays, and has no time or solar coordinates")
    basis.require_shared(product, str(source))
    try:
        rows = measure(product, product.viewpoint, basis.choice)
    except BadInputError as error:
        raise BadInputError(f"{source}: {error}") from None
    return Measured(rows, product.preview, source.record())


def _first_basis(sources: Sequence[Source], given: Mapping[str, Any]) -> Basis | BadInputError | None:
    outcome = None
    for source in sources:
        outcome = attempt(source, lambda one: Basis.of_product(one.read(), str(one), given)) or outcome
        if isinstance(outcome, Basis):
            break
    return outcome


def gather(
    earlier: Series | None,
    name: str,
    sources: Sequence[Source],
    given: Mapping[str, Any],
    fail: Fail,
) -> tuple[Basis | None, Arrivals]:
    """A product that was made anew, under the name and for the time of an earlier one, takes its place."""
    held = dict(zip(earlier.times, earlier.products["recipe"].tolist(), strict=True)) if earlier else {}
    taken, taken_names = set(held.values()), names_taken(earlier)
    present = {source.recipe: source for source in sources}
    new = [source for source in sources if source.kind == segmentation.KIND and source.recipe not in taken]
    basis, arrivals = Basis.of_series(earlier, name) if earlier else _first_basis(new, given), Arrivals()
    if isinstance(basis, BadInputError):
        fail(basis)
    if not isinstance(basis, Basis):
        return None, arrivals

    strays: list[MismatchError] = []

    def take(source: Source, outcome: Measured | BadInputError) -> None:
        if isinstance(outcome, MismatchError) and not earlier:  # nothing tells which of the two was meant
            raise outcome
        if isinstance(outcome, MismatchError):
            strays.append(outcome)
        elif isinstance(outcome, BadInputError):
            fail(outcome)
        elif (rival := held.get(outcome.rows.time)) is None or (
            rival not in present and outcome.record[0] in taken_names
        ):
            held[outcome.rows.time] = source.recipe
            arrivals.add(outcome)
        elif rival != source.recipe:
            other = present.get(rival, f"a product in {name}")
            fail(BadInputError(f"{source}: it has the same time as {other}, {outcome.rows.time}"))

    with progress(len(new), "product") as advance:
        for span in spans(len(new), PRODUCTS_AT_ONCE):
            outcomes = in_parallel(partial(attempt, work=partial(_measured, basis)), new[span])
            for source, outcome in zip(new[span], outcomes, strict=True):
                if outcome:
                    take(source, outcome)
            advance(len(outcomes))
    if strays and not arrivals.rows and taken.isdisjoint(present):  # another series altogether
        raise MismatchError(f"{strays[0]}, or start afresh with --overwrite")
    for stray in strays:
        fail(stray)
    return basis, arrivals
