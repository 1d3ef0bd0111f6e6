"""The work on one set of a series, which is the same here and on a Dask worker.

numpy and astropy load only once there are files to work on, so that an idle cron run stays quick.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Union

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.archive.access import Archive, Wish
from solarseg_cli.digests import digest
from solarseg_cli.errors import SolarsegError
from solarseg_cli.pipeline.models import MODEL_FILE, StoredModel
from solarseg_cli.pipeline.outputs import Outputs, shows
from solarseg_cli.pipeline.series.folder import ProductFolder, primary_cards

if TYPE_CHECKING:
    from solarseg_cli.aia.finding import Listing
    from solarseg_cli.pipeline.plan import Job, Plan

Task = Union[Wish, "Listing"]


@dataclass(frozen=True)
class Outcome:
    path: Path
    written: bool
    source: str | None = None
    misfit: float | None = None


@dataclass(frozen=True)
class Series:
    """All that a worker needs. Paths are absolute."""

    folder: ProductFolder
    given: Mapping[str, Any]
    archive: Archive
    plot: bool
    overwrite: bool
    protected: Sequence[Path]
    model: StoredModel | None = None
    previous: Path | None = None  # under --refit, the product to match labels to; the first is matched to the model

    @property
    def bands(self) -> Sequence[int]:
        return tuple(self.given.get("bands", BANDS))

    @cached_property
    def identity(self) -> str:
        return self.model.series_identity if self.model else digest(self.given)

    @cached_property
    def plan(self) -> "Plan":
        from solarseg_cli.pipeline.masks import read_masks
        from solarseg_cli.pipeline.models import read_model
        from solarseg_cli.pipeline.plan import Plan

        plan = Plan(self.folder.command, self.given, self.archive.options, masks=read_masks(self.given.get("mask", ())))
        if self.previous:
            return replace(plan, model=read_model(str(self.previous)))
        if not self.model:
            return plan
        # By a relative name, so that products do not depend on where the folder is.
        given = self.given if self.given.get("refit") else {**self.given, "model": MODEL_FILE}
        return replace(plan, given=given, model=self.model, model_file=self.folder.model_file)

    def has_product(self, slot: datetime) -> bool:
        """Judged without the slot's files, which may have been pruned."""
        cards = primary_cards(self.folder.product(slot))
        return cards.get("SERIESID") == self.identity and self.archive.options.source in (None, cards.get("ARCHIVE"))

    def is_finished(self, slot: datetime) -> bool:
        path = self.folder.product(slot)
        return self.has_product(slot) and (
            not self.plot or shows(path.with_suffix(".png"), primary_cards(path)["RECIPE"])
        )

    def job(self, task: Task, *, unless_done: bool = False) -> tuple["Job | None", Path, Sequence[Path]]:
        """With the product's path and the input files. There is no job if the archive's slot is done."""
        marks, bits = {"SERIESID": self.identity}, self.given.get("ignore_quality", ())
        if not isinstance(task, Wish):
            (images := task.open(self.bands)).require_intact(self.bands, bits)
            return self.plan.job(images, marks), self.product_of(task), [one.path for one in task.sightings]
        found = self.archive.nearest(task, self.bands, bits, lambda slot: unless_done and self.has_product(slot))
        if not found.paths:
            return None, self.folder.product(found.slot), ()
        from solarseg_cli.aia.finding import find_images

        images = find_images(found.paths).only_set(self.bands)
        return self.plan.job(images, marks | found.marks), self.folder.product(found.slot), found.paths

    def product_of(self, listing: "Listing") -> Path:
        return self.folder.product(listing.time or listing.sightings[0].path.name.partition(".")[0])


def process(series: Series, task: Task) -> Outcome | SolarsegError:
    try:
        job, path, inputs = series.job(task, unless_done=True)
        recipe = job.recipe() if job else primary_cards(path)["RECIPE"]
        outputs = Outputs([*inputs, *series.protected, *(job.plan.files if job else ())], series.overwrite)
        needed = job is not None and outputs.needs_product(path, recipe)
        figure_needed = series.plot and outputs.needs_figure(path.with_suffix(".png"), recipe)
        product = None
        if job and needed:
            from solarseg_cli.pipeline.making import make_product

            product = make_product(job)
            product.save(path, overwrite=True)
        if figure_needed:
            from solarseg_cli.pipeline.plotting import save_figure
            from solarseg_cli.products.kinds import read_product

            save_figure(product or read_product(path), path.with_suffix(".png"))
        return Outcome(path, needed, job.marks.get("ARCHIVE") if job else None, getattr(product, "misfit", None))
    except SolarsegError as error:
        return error
