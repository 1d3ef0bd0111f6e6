from typing import Any

import click

from solarseg_cli.commands import options, report

EXAMPLE = """\b
Example:
  solarseg smooth sample_data/disk-2014-01-01 -o cube.fits --sigma 5arcsec
"""


@click.command(epilog=EXAMPLE, short_help="Write the aligned, smoothed cube.")
@options.inputs
@options.output("The cube, a FITS file.")
@options.smoothing("all")
@options.plot
@options.general
def smooth(
    inputs: tuple[str, ...], output: str, plot: bool, overwrite: bool, as_json: bool, quiet: bool, **settings: Any
) -> None:
    """Align the bands, leave out bad pixels, and smooth. `segment` accepts the result.

    INPUT is the AIA files of one moment, a folder that holds them, or a cube.
    """
    from solarseg_cli.pipeline.runs import run_images

    summary = run_images(
        "smooth", inputs, output, settings, plot=plot, overwrite=overwrite, protected=options.config_files()
    )
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)


def _in_words(summary: dict[str, Any]) -> list[str]:
    return report.headline(summary, f"{len(summary['bands'])} bands of {report.field_in_words(summary)}")
