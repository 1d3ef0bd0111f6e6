from pathlib import Path
from typing import Any

import click

from solarseg_cli.commands import options, report

EXAMPLE = """\b
Example:
  solarseg segment sample_data/disk-2014-01-01 -o disk.fits
  solarseg plot disk.fits -o disk.pdf
"""


@click.command(epilog=EXAMPLE, short_help="Draw the figure of a product, or a movie of several.")
@click.argument("products", metavar="PRODUCT...", nargs=-1, required=True, type=options.PATH)
@options.output(
    "A .png, .pdf or .svg; for a movie, .mp4 or .gif.  [default: a PNG beside each product, movie.mp4 in a folder]",
    required=False,
)
@options.general
def plot(products: tuple[Path, ...], output: str | None, overwrite: bool, as_json: bool, quiet: bool) -> None:
    """Draw the figure of any product, or a movie of a series. The products are all that is needed."""
    from solarseg_cli.pipeline.showing import run_plot

    summary = run_plot(products, output, overwrite=overwrite, protected=options.config_files())
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)


def _in_words(summary: dict[str, Any]) -> list[str]:
    return [one["figure"] + ("" if one["written"] else " (up to date)") for one in summary["figures"]]
