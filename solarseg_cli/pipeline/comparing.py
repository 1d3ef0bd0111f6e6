"""Two segmentations to their comparison."""

from pathlib import Path

import numpy as np

from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import BadInputError
from solarseg_cli.products.comparison import NOT_COMPARED, Comparison
from solarseg_cli.products.segmentation import Segmentation, read_segmentation
from solarseg_cli.products.store import Provenance
from solarseg_cli.segmentation import matching


def compare_segmentations(*sources: Path | Segmentation) -> Comparison:
    a, b = (read_segmentation(source) if isinstance(source, Path) else source for source in sources)
    names = [str(source) if isinstance(source, Path) else name for source, name in zip(sources, "AB", strict=True)]
    if not a.grid.same_as(b.grid):
        sizes = [f"{s.grid.shape[1]} x {s.grid.shape[0]} pixels of {s.grid.scale:.3g} arcsec" for s in (a, b)]
        raise BadInputError(
            f"{names[1]} ({sizes[1]}) is not on the grid of {names[0]} ({sizes[0]}); "
            "segment both with the same field and --cutout"
        )
    table = matching.overlaps(a.labels, b.labels)
    if not table.any():
        raise BadInputError(f"{names[0]} and {names[1]} have no labelled pixel in common")
    partners = matching.best_relabelling(table)
    disagreement = (partners[b.labels] != a.labels).astype(np.int16)
    disagreement[(a.labels == 0) | (b.labels == 0)] = NOT_COMPARED
    columns = np.arange(table.shape[1])
    matches = {
        "label_b": (columns + 1).astype(np.int16),
        "label_a": partners[1:],
        "npix": table.sum(axis=0),
        "shared": np.where(partners[1:] > 0, table[partners[1:] - 1, columns], 0),
    }
    inputs = [(source.name, file_digest(source)) for source in sources if isinstance(source, Path)]
    provenance = Provenance("compare", {}, inputs, digest("compare", a.provenance.recipe, b.provenance.recipe))
    ari = matching.adjusted_rand_index(table)
    return Comparison(ari, disagreement, matches, a.grid, a.viewpoint, a.preview, provenance)
