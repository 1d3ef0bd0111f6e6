"""The sets of a series that is given as files."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from solarseg_cli.aia.finding import Listing, find_images
from solarseg_cli.errors import BadInputError, NotFitsError
from solarseg_cli.pipeline.parsing import file_path
from solarseg_cli.pipeline.series.index import Index
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.pipeline.series.work import Series


def _thinned(listings: Sequence[Listing], every: timedelta) -> list[Listing]:
    """The first set of each interval."""
    firsts = {((one.time or datetime.min) - datetime.min) // every: one for one in reversed(listings)}
    return list(reversed(firsts.values()))


def local_sets(inputs: Sequence[str], series: Series, index: Index, tally: Tally) -> list[Listing]:
    """A damaged file counts as a failure, since it may be all that is left of a set."""
    holdings = find_images([Path(file_path(name)) for name in inputs], series.folder.path, index.known)
    index.list_files(holdings)
    listings, every = holdings.all_sets(series.bands), series.archive.options.every
    for error in holdings.unreadable:
        if error in holdings.refused or not isinstance(error, NotFitsError):
            tally.add(error)
    named: dict[Path, Listing] = {}
    for listing in _thinned(listings, every) if every else listings:
        if (first := named.setdefault(series.product_of(listing), listing)) is not listing:
            tally.add(BadInputError(f"{listing.name}: {first.name} has the same time"), listing.time)
    return list(named.values())
