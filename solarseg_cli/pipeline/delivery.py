"""One product, with its figure and table, from the decision to make them to the disk."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from solarseg_cli.atomic import write_bytes
from solarseg_cli.errors import CannotWriteError
from solarseg_cli.pipeline.outputs import Outputs
from solarseg_cli.pipeline.series.folder import primary_cards
from solarseg_cli.products.kinds import read_product
from solarseg_cli.products.spreadsheet import as_csv
from solarseg_cli.products.store import Columns, Product

P = TypeVar("P", bound=Product)


@dataclass(frozen=True)
class Delivery(Generic[P]):
    path: Path
    product: P
    written: bool  # False if it was up to date
    figure: Path | None
    table: Path | None

    def summary(self) -> dict[str, Any]:
        beside = {name: path and str(path) for name, path in (("figure", self.figure), ("table", self.table))}
        return {"output": str(self.path), **beside, "written": self.written}


def deliver(
    make: Callable[[], P],
    recipe: str,
    path: Path,
    outputs: Outputs,
    *,
    plot: bool,
    rows: Callable[[P], Columns] | None = None,
) -> Delivery[P]:
    """All outputs are checked before any is written, so that a refusal leaves nothing behind.

    Where there are ``rows``, the path may name a CSV file for them, and the product goes beside that.
    """
    table = path if rows and path.suffix.lower() == ".csv" else None
    path = path.with_suffix(".fits") if table else path
    needed = outputs.needs_product(path, recipe)
    figure = path.with_suffix(".png") if plot else None
    figure_needed = figure and outputs.needs_figure(figure, recipe)
    product = make() if needed else read_product(path)
    if table and needed and path.exists() and primary_cards(path).get("PRODUCT") != product.kind:
        raise CannotWriteError(
            f"{path}: the product of {table.name} would replace this other file; choose another name"
        )
    text = as_csv(rows(product)) if rows and table else b""
    table_needed = table and outputs.needs_text(table, text)
    if needed:
        product.save(path, overwrite=True)
    if table and table_needed:
        write_bytes(table, text)
    if figure and figure_needed:
        from solarseg_cli.pipeline.plotting import save_figure

        save_figure(product, figure)
    return Delivery(path, product, needed, figure, table)
