from typing import Any

import click

from solarseg_cli.commands import images, options, report

EXAMPLE = """\b
Example:
  solarseg smooth sample_data/disk-2014-01-01 -o cube.fits --sigma 5arcsec
"""


@click.command(epilog=EXAMPLE, short_help="Write the aligned, smoothed cube.")
@options.inputs
@options.output("The cube, a FITS file; or a folder, for one cube per set.")
@options.smoothing("all")
@options.plot
@options.series
@options.general
def smooth(**given: Any) -> None:
    """Align the bands, leave out bad pixels, and smooth. `segment` accepts the result.

    INPUT is AIA files, folders of them, a cube, a time (2015-02-26T20:57, or `latest`), or the two ends of a range.
    """
    images.run("smooth", _in_words, **given)


def _in_words(summary: dict[str, Any]) -> list[str]:
    return report.headline(summary, f"{len(summary['bands'])} bands of {report.field_in_words(summary)}")
