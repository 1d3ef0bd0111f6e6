from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from solarseg_cli.commands import options, report
from solarseg_cli.commands.options import option
from solarseg_cli.errors import UsageError

EXAMPLE = """\b
Example:
  solarseg segment sample_data/disk-2014-01-01 -o disk.fits
  solarseg dem disk.fits -o dem.fits --plot --export
"""
COLUMNS = (
    ("peak_logt", "{peak_logt:.2f}"),
    ("90 %", "{peak_logt_low:.2f}-{peak_logt_high:.2f}"),
    ("mean_logt", "{mean_logt:.2f}"),
    ("90 %", "{mean_logt_low:.2f}-{mean_logt_high:.2f}"),
    ("em [cm^-5]", "{em:.2e}"),
    ("90 %", "{em_low:.1e}-{em_high:.1e}"),
    ("chi2", "{chi2:.1f}"),
    ("rhat", "{rhat:.3f}"),
    ("ess", "{ess:.0f}"),
)


def _export(ctx: click.Context, param: click.Parameter, value: str | None) -> bool | Path:
    """A name must end in .npz, so that an input which follows a bare --export is not taken for one."""
    if value and value.lower().endswith(".npz"):
        return Path(value)
    try:
        return bool(value and click.BOOL.convert(value, param, ctx))
    except click.BadParameter:
        raise UsageError(
            f"--export {value}: the name must end in .npz; with no name, put it after the inputs"
        ) from None


@click.command(epilog=EXAMPLE, short_help="Fit a DEM, with uncertainties, to each segment.")
@click.argument("products", metavar="PRODUCT...", nargs=-1, required=True, type=options.PATH)
@options.output("The DEM product, a FITS file; a .csv for its table, with it beside; or a folder, for one each.")
@option(
    "--floor",
    metavar="SHARE",
    default_text="0.1",
    help="The calibration error of each band. 0.1,94=0.3 gives one band its own.",
)
@option("--logt-range", metavar="LOW:HIGH", default_text="5.7:7", help="Of the total emission measure and mean log T.")
@option("--prior-amplitude", metavar="X", default_text="4", help="How far ln(emission measure) varies with log T.")
@option("--prior-length", metavar="DEX", default_text="0.2", help="The span of log T over which it is smooth.")
@option("--seed", metavar="N", default_text="0", help="Seed of the chains.")
@option("--corrected", is_flag=True, help="The images were already corrected for lost sensitivity; use no table.")
@options.degradation
@option(
    "--export",
    metavar="[FILE.npz]",
    is_flag=False,
    flag_value="yes",
    callback=_export,
    help="Also write the arguments of demregpy's dn2dem; with no name, beside the product.",
)
@options.plot
@options.general
def dem(
    products: tuple[Path, ...],
    output: str,
    export: bool | Path,
    plot: bool,
    overwrite: bool,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Sample each segment's differential emission measure by MCMC, until the chains agree.

    PRODUCT is a segmentation, or a folder of them.
    """
    from solarseg_cli.pipeline.dem.run import Wanted, run_dem

    summary = run_dem(products, output, settings, Wanted(plot, export, overwrite, options.config_files()))
    report.show(summary, _batch_in_words if "products" in summary else _in_words, as_json=as_json, quiet=quiet)
    report.finish(summary)


def _cells(row: dict[str, Any]) -> list[str]:
    return [str(row["label"]), *(form.format_map(row) if row["draws"] else "-" for _, form in COLUMNS), row["flag"]]


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    span = summary["settings"]["logt-range"].replace(":", " to ")
    yield from report.headline(
        summary, f"DEMs of {len(summary['segments'])} segments; means and totals over log T {span}"
    )
    if summary["export"]:
        yield f"{summary['export']}: the arguments of demregpy's dn2dem"
    if summary["held_years"]:
        floors = ", ".join(f"{band['floor']:.0%} ({band['band']})" for band in summary["bands"])
        yield f"the degradation table is {summary['held_years']:.1f} years behind, so the floors are {floors}"
    headings = ["label", *(heading for heading, _ in COLUMNS), "flag"]
    yield from report.table(headings, map(_cells, summary["segments"]))


def _batch_in_words(summary: dict[str, Any]) -> Iterator[str]:
    yield from (one["output"] for one in summary["products"] if one["written"])
    yield report.batch_line(summary)
