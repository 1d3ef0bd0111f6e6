"""One product and its figure, from the decision to make them to the disk."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from solarseg_cli.pipeline.outputs import Outputs
from solarseg_cli.products.kinds import read_product
from solarseg_cli.products.store import Product

P = TypeVar("P", bound=Product)


@dataclass(frozen=True)
class Delivery(Generic[P]):
    path: Path
    product: P
    written: bool  # False if it was up to date
    figure: Path | None

    def summary(self) -> dict[str, Any]:
        return {"output": str(self.path), "figure": self.figure and str(self.figure), "written": self.written}


def deliver(make: Callable[[], P], recipe: str, path: Path, outputs: Outputs, *, plot: bool) -> Delivery[P]:
    """Both outputs are checked before any work, so that a refusal leaves nothing behind."""
    needed = outputs.needs_product(path, recipe)
    figure = path.with_suffix(".png") if plot else None
    figure_needed = figure and outputs.needs_figure(figure, recipe)
    product = make() if needed else read_product(path)
    if needed:
        product.save(path, overwrite=True)
    if figure and figure_needed:
        from solarseg_cli.pipeline.plotting import save_figure

        save_figure(product, figure)
    return Delivery(path, product, needed, figure)
