from collections.abc import Iterator
from typing import Any

import click

from solarseg_cli.commands import options, report
from solarseg_cli.commands.options import option

EXAMPLE = """\b
Example:
  solarseg segment sample_data/disk-2014-01-01 -o disk.fits -k 20 --plot
"""


@click.command(epilog=EXAMPLE, short_help="Write a label map and per-segment counts.")
@options.inputs
@options.output("The product, a FITS file.")
@option("-k", metavar="N", default_text="20", help="Number of segments.")
@option("--beta", metavar="X", default_text="0.3", help="Power in the transform (y + gamma)^beta.")
@option("--gamma", metavar="X", default_text="0.5", help="Pseudo-count in that transform, in DN.")
@option(
    "--metric",
    type=click.Choice(["cosine", "euclidean"], case_sensitive=False),
    default_text="cosine",
    help="euclidean clusters the untransformed counts, as a baseline.",
)
@options.smoothing("r<1.2")
@option("--model", type=options.PATH, help="Assign with the centres and settings of an earlier product; no fit.")
@option("--degradation-table", type=options.PATH, help="SolarSoft's AIA response table, for --model across months.")
@option("--seed", metavar="N", default_text="0", help="Seed of the random starts.")
@option("--starts", metavar="N", default_text="4 to 12, by k", help="Number of k-means++ starts.")
@options.plot
@options.general
def segment(
    inputs: tuple[str, ...], output: str, plot: bool, overwrite: bool, as_json: bool, quiet: bool, **settings: Any
) -> None:
    """Group pixels of like thermal make-up, and sum the counts of each group.

    INPUT is the AIA files of one moment, a folder that holds them, or a cube.
    """
    from solarseg_cli.pipeline.runs import run_images

    summary = run_images(
        "segment", inputs, output, settings, plot=plot, overwrite=overwrite, protected=options.config_files()
    )
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    yield from report.headline(summary, f"{summary['k']} segments of {report.field_in_words(summary)}")
    bands = summary["bands"]
    rows = [
        [str(row["label"]), str(row["npix"]), "saturated" if row["saturated"] else _cell(row["logt_proxy"], ".2f")]
        + [_cell(row[f"rate_{band}"], ".2f") for band in bands]
        for row in summary["segments"]
    ]
    yield from report.table(["label", "npix", "logt_proxy", *(f"rate_{band}" for band in bands)], rows)
