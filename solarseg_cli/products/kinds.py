"""Reading a product whose kind is not known beforehand."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.products import store

KINDS = ("segmentation", "cube", "comparison", "tuning", "dem", "series", "scalespace")


def read_product(path: str | os.PathLike[str]) -> Any:
    """Any file that solarseg wrote, with its checksums verified."""
    kind = store.kind_of(scan(Path(path)))
    if kind not in KINDS:
        cause = f"a {kind} product needs a newer solarseg" if kind else "this is not a solarseg product"
        raise BadInputError(f"{path}: {cause}")
    return resolve_name(f"solarseg_cli.products.{kind}:read_{kind}")(Path(path))
