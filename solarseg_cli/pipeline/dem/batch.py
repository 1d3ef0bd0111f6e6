"""Many products: which they are, and what their outputs are called."""

import re
from collections.abc import Sequence
from pathlib import Path

from solarseg_cli.aia.finding import IMAGE_NAME
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.series.tally import Tally
from solarseg_cli.products import segmentation, store, wcs
from solarseg_cli.times import STAMP

OUTPUT_NAME = re.compile(r"dem_\d{8}_\d{6}\.fits")


def _files_in(named: Path) -> list[Path]:
    if not named.is_dir():
        return [named]
    images = {path for path in named.glob("*") if IMAGE_NAME.fullmatch(path.name) and path.is_file()}
    return sorted(path for path in images if not OUTPUT_NAME.fullmatch(path.name))


def _identity(path: Path) -> tuple[str, str] | None:
    """A segmentation's time as it stands in a name, and its recipe; None for any other sound FITS file."""
    hdus = scan(path)
    if store.kind_of(hdus) != segmentation.KIND:
        return None
    time = wcs.read_time(hdus[1].cards) if len(hdus) > 1 else None
    return format(time, STAMP) if time else path.stem, hdus[0].cards.text("RECIPE")


def named_outputs(inputs: Sequence[Path], folder: Path, tally: Tally) -> list[tuple[Path, Path]]:
    """Each segmentation with its output. Other files in a folder are passed over, and copies count once."""
    taken: dict[str, tuple[Path, str]] = {}
    for named in inputs:
        found = False
        for path in _files_in(named):
            try:
                if identity := _identity(path):
                    found, (stamp, recipe) = True, identity
                    first, first_recipe = taken.setdefault(stamp, (path, recipe))
                    if recipe != first_recipe:
                        raise BadInputError(f"{path}: {first} has the same time; give each its own -o")
            except BadInputError as error:
                found = True
                tally.add(error)
        if not found:
            cause = "there is no segmentation here" if named.is_dir() else "this is not a solarseg segmentation"
            tally.add(BadInputError(f"{named}: {cause}"))
    return [(path, folder / f"dem_{stamp}.fits") for stamp, (path, _) in taken.items()]
