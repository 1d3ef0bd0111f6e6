"""The files of a series: when they are extended, kept, replaced or refused."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from solarseg_cli.atomic import remove_partials, require_writable
from solarseg_cli.errors import BadInputError, CannotWriteError, UsageError
from solarseg_cli.locks import lock_beside, locked
from solarseg_cli.pipeline.outputs import Outputs, shows
from solarseg_cli.pipeline.track.basis import changed_option
from solarseg_cli.pipeline.track.extending import IDENTITY_LENGTH
from solarseg_cli.pipeline.track.sources import KINDS, kind_in
from solarseg_cli.products.series import KIND, Series, product_path, read_series, text_paths
from solarseg_cli.products.store import OTHER_SUFFIXES


@dataclass(frozen=True)
class Destination:
    path: Path
    outputs: Outputs

    @classmethod
    def of(cls, output: str, inputs: Sequence[Path], protected: Sequence[Path], overwrite: bool) -> Self:
        path = Path(output)
        if (path.suffix.lower() in OTHER_SUFFIXES and not text_paths(path)) or output.endswith(("/", os.sep)):
            raise UsageError(f"{output}: -o is one file, ending in .fits, .ecsv or .csv")
        destination = cls(path, Outputs([*inputs, *protected], overwrite))
        for file in destination.files:
            require_writable(file, overwrite=True)
        if kind_in(destination.product) in KINDS:
            raise CannotWriteError(f"{path}: this is a product that track reads, and is never overwritten")
        return destination

    @property
    def product(self) -> Path:
        return product_path(self.path)

    @property
    def files(self) -> list[Path]:
        return [self.product, *text_paths(self.path).values()]

    def holds(self, path: Path) -> bool:
        """Whether an input is this series itself, as in products/*.fits."""
        return os.path.realpath(path) == os.path.realpath(self.product) and kind_in(path) == KIND

    @contextmanager
    def held(self) -> Iterator[None]:
        """For this run alone."""
        with locked(lock_beside(self.product), busy=f"{self.path}: another run is extending it"):
            for file in self.files:
                remove_partials(file)
            yield

    def earlier(self, given: Mapping[str, Any]) -> Series | None:
        """The series to extend. One that cannot be read is never replaced unasked: its products may be gone."""
        if self.outputs.overwrite or kind_in(self.product) != KIND:
            for file in self.files:
                if file.exists() and not self.holds(file):
                    self.outputs.claim(file)
            return None
        try:
            series = read_series(self.product)
        except BadInputError as error:
            raise BadInputError(f"{error}; restore it, or start afresh with --overwrite") from None
        if option := changed_option(series, given):
            raise CannotWriteError(f"{self.path}: it was made with {option}; --overwrite starts afresh")
        return series

    def deliver(self, series: Series, earlier_recipe: str, *, plot: bool) -> dict[str, Any]:
        recipe, figure = series.provenance.recipe, self.path.with_suffix(".png")
        ours = plot and shows(figure, recipe[:IDENTITY_LENGTH])  # drawn when the series was shorter
        draw = plot and replace(self.outputs, overwrite=self.outputs.overwrite or ours).needs_figure(figure, recipe)
        if written := earlier_recipe != recipe:
            series.save(self.path, overwrite=True)
        else:
            self._refresh(series)
        if draw:
            from solarseg_cli.pipeline.plotting import save_figure

            save_figure(series, figure)
        summary = {"output": str(self.path), "figure": str(figure) if plot else None, "written": written}
        return summary | {"files": [str(file) for file in self.files]}

    def _refresh(self, series: Series) -> None:
        """Text that is missing, or older than the product, was left by a run that was killed between the two."""
        for name, text in text_paths(self.path).items():
            if not text.exists() or text.stat().st_mtime_ns < self.product.stat().st_mtime_ns:
                series.write_text(name, text)
        for file in self.files:
            with suppress(OSError):  # a read-only file is up to date all the same
                os.utime(file)
