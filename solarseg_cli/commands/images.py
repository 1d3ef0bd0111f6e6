"""What ``segment`` and ``smooth`` share: one product, or a folder of them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from solarseg_cli.commands import options, report


def run(
    command: str,
    in_words: Callable[[dict[str, Any]], Iterable[str]],
    *,
    inputs: tuple[str, ...],
    output: str,
    scheduler: str | None,
    plot: bool,
    overwrite: bool,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    from solarseg_cli.pipeline.outputs import names_folder

    rules: dict[str, Any] = {"plot": plot, "overwrite": overwrite, "protected": options.config_files()}
    if names_folder(output):
        from solarseg_cli.pipeline.series.run import run_series

        summary = run_series(command, inputs, output, settings, scheduler=scheduler, **rules)
        report.show(summary, _series_in_words, as_json=as_json, quiet=quiet)
        report.finish(summary)
    else:
        from solarseg_cli.pipeline.runs import run_images

        report.show(run_images(command, inputs, output, settings, **rules), in_words, as_json=as_json, quiet=quiet)


def _series_in_words(summary: dict[str, Any]) -> Iterator[str]:
    for one in summary["products"]:
        if one["written"]:
            notes = [one["source"], one["misfit"] and f"misfit {one['misfit']:.2f}"]
            yield "  ".join(filter(None, [one["output"], *notes]))
    yield report.batch_line(summary | {"failed": [failure for failure in summary["failed"] if failure["time"]]})
