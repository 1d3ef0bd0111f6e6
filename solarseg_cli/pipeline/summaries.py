"""Products as the plain data that --json prints."""

import math
from typing import Any

from solarseg_cli.pipeline.delivery import Delivery
from solarseg_cli.products.comparison import Comparison
from solarseg_cli.products.cube import Cube
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.products.store import Columns
from solarseg_cli.times import iso


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, map(_finite, row), strict=True)) for row in rows]


def describe(product: Segmentation | Cube | Comparison) -> dict[str, Any]:
    summary: dict[str, Any] = {"time": product.viewpoint and iso(product.viewpoint.time), "shape": product.grid.shape}
    if isinstance(product, Comparison):
        scores = {"ari": product.ari, "agreement": product.agreement, "pixels": product.pixels}
        return summary | scores | {"relabelling": product.relabelling, "matches": rows_of(product.matches)}
    summary |= {"bands": product.bands["band"].tolist(), "settings": product.provenance.settings}
    if isinstance(product, Segmentation):
        summary |= {"k": product.k, "objective": _finite(product.objective), "misfit": _finite(product.misfit)}
        summary |= {"model_id": product.model_id, "segments": rows_of(product.segments)}
    return summary


def summarise(delivery: Delivery[Any]) -> dict[str, Any]:
    return delivery.summary() | describe(delivery.product)
