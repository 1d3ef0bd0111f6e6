"""What ``solarseg tune`` does, from its arguments to its summary."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from solarseg_cli.atomic import write_bytes
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.inputs import one_set
from solarseg_cli.pipeline.moments import names_times
from solarseg_cli.pipeline.outputs import FIGURE_MARK, Outputs
from solarseg_cli.pipeline.parsing import file_path
from solarseg_cli.pipeline.plan import make_plan
from solarseg_cli.pipeline.tune.study import Study, make_study, split_settings
from solarseg_cli.products.tuning import Tuning


def _make(study: Study, like: Sequence[str]) -> Tuning:
    """The compiled kernels load only here, so that a run with nothing to do stays quick."""
    from solarseg_cli.pipeline.tune.running import run_study

    return run_study(study, list(like if like and names_times(like) else map(file_path, like)))


def run_tune(
    output: Path, like: Sequence[str], options: Mapping[str, Any], *, plot: bool, overwrite: bool, protected: list[Path]
) -> dict[str, Any]:
    settings, reading = split_settings(options, like=bool(like))
    if output.suffix.lower() in (".yaml", ".yml") or not output.name or output.name == "..":
        raise UsageError(f"{output}: -o names the FITS product, such as tuned.fits; the YAML goes beside it")
    config = output.with_suffix(".yaml")
    with ExitStack() as stack:
        job, inputs = None, list(protected)
        if like:
            plan = make_plan("segment", reading)
            images, files = stack.enter_context(one_set(like, plan.bands, plan.archive, plan.ignored_bits))
            job, inputs = plan.job(images, files.marks), [*inputs, *files.paths]
        study = make_study(settings, job)
        recipe, outputs = study.recipe(), Outputs([*inputs, *study.files], overwrite)
        outputs.needs_product(output, recipe)  # so that a refusal names the product first
        config_needed = outputs.needs_figure(config, recipe)  # like a figure, it carries the recipe's mark
        delivery = deliver(lambda: _make(study, like), recipe, output, outputs, plot=plot)
    if config_needed:
        write_bytes(config, f"{delivery.product.to_yaml()}# {FIGURE_MARK.format(recipe)}\n".encode())
    return delivery.summary() | {"config": str(config)} | delivery.product.summary()
