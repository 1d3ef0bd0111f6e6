"""Reading a product whose kind is not known beforehand."""

import os
from collections.abc import Callable
from pathlib import Path

from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.products import comparison, cube, segmentation, store

Product = segmentation.Segmentation | cube.Cube | comparison.Comparison

READERS: dict[str, Callable[[Path], Product]] = {
    segmentation.KIND: segmentation.read_segmentation,
    cube.KIND: cube.read_cube,
    comparison.KIND: comparison.read_comparison,
}


def read_product(path: str | os.PathLike[str]) -> Product:
    """Any file that solarseg wrote, with its checksums verified."""
    kind = store.kind_of(scan(Path(path)))
    if kind not in READERS:
        cause = f"a {kind} product needs a newer solarseg" if kind else "this is not a solarseg product"
        raise BadInputError(f"{path}: {cause}")
    return READERS[kind](Path(path))
