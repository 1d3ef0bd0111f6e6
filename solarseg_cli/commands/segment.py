from collections.abc import Iterator
from typing import Any

import click

from solarseg_cli.commands import images, options, report
from solarseg_cli.commands.options import option

EXAMPLE = """\b
Example:
  solarseg segment sample_data/disk-2014-01-01 -o disk.fits -k 20 --plot
"""


@click.command(epilog=EXAMPLE, short_help="Write a label map and per-segment counts.")
@options.inputs
@options.output("The product, a FITS file; a .csv for its table, with it beside; or a folder, for one per set.")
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
@option("--model", type=options.PATH, help="Assign with the centres and settings of an earlier product or series.")
@option("--refit", is_flag=True, default=None, help="Fit each set of a series anew, and match its labels to the last.")
@option("--confidence", is_flag=True, default=None, help="Add each pixel's chance of keeping its label in fresh noise.")
@options.degradation_table
@option("--seed", metavar="N", default_text="0", help="Seed of the random starts.")
@option("--starts", metavar="N", default_text="4 to 12, by k", help="Number of k-means++ starts.")
@options.plot
@options.series
@options.general
def segment(**given: Any) -> None:
    """Group pixels of like thermal make-up, and sum the counts of each group.

    INPUT is AIA files, folders of them, a cube, a time (2015-02-26T20:57, or `latest`), or the two ends of a range.
    """
    images.run("segment", _in_words, **given)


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
