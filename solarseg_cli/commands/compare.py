from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from solarseg_cli.commands import options, report

EXAMPLE = """\b
Example:
  solarseg segment sample_data/disk-2014-01-01 -o a.fits -k 5 --beta 0.3
  solarseg segment sample_data/disk-2014-01-01 -o b.fits -k 5 --beta 0.5
  solarseg compare a.fits b.fits -o difference.fits --plot
"""


@click.command(epilog=EXAMPLE, short_help="Tell how well two segmentations agree.")
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@options.output("Write the map of disagreement to this FITS file.", required=False)
@options.plot
@options.general
def compare(a: Path, b: Path, output: str | None, plot: bool, overwrite: bool, as_json: bool, quiet: bool) -> None:
    """Give the adjusted Rand index of A and B, and the relabelling of B that agrees best with A.

    Only pixels that both label are compared.
    """
    from solarseg_cli.pipeline.runs import run_compare

    summary = run_compare(a, b, output, plot=plot, overwrite=overwrite, protected=options.config_files())
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    yield f"adjusted Rand index: {summary['ari']:.4f}"
    yield f"agreement after relabelling: {summary['agreement']:.2%} of {summary['pixels']} pixels"
    if "output" in summary:
        yield from report.headline(summary, "the map of disagreement")
    rows = [[str(m["label_b"]), str(m["label_a"] or "-"), str(m["npix"]), str(m["shared"])] for m in summary["matches"]]
    yield from report.table(["label_b", "label_a", "npix", "shared"], rows)
