from collections.abc import Iterator
from typing import Any

import click

from solarseg_cli.commands import options, report
from solarseg_cli.commands.options import option

EXAMPLE = """\b
Example:
  solarseg segment sample_data/flare-2011-02-15 -o products/ -k 5
  solarseg track products/ -o series.fits --plot
"""
MOST_REGIONS_SHOWN = 30
AREAS = {"npix": "d", "area_raw": ",.0f", "area_atdiskcenter": ",.0f"}
PLACES = {"hpc_x": ".0f", "hpc_y": ".0f", "hgc_lon": ".1f", "hgc_lat": ".1f"}


@click.command(epilog=EXAMPLE, short_help="Follow segments and regions through time, as tables.")
@click.argument("products", metavar="PRODUCT...", nargs=-1, required=True, type=click.Path(readable=False))
@options.output("The series: .fits, .ecsv or .csv. A rerun extends it.", required=False)
@option(
    "--label",
    metavar="LIST",
    multiple=True,
    default_text="the coolest, the hottest and saturated; all if k is at most 5; joined after --mask coronal-hole",
    help="Labels whose regions to follow: 1,3 or 1-4 each apart, 1+2 as one, saturated, all, or joined for all as one.",
)
@option(
    "--min-area",
    metavar="AREA",
    default_text="1500arcsec2, or 1 % of a small field",
    help="The least raw area of a region, in arcsec2, Mm2 or px.",
)
@option("--span", metavar="DURATION", default_text="all", help="Drop rows older than this, counted from the latest.")
@option(
    "--outlines",
    type=click.Path(readable=False),
    help="Also write the regions' borders: the latest to a .reg file for DS9, all to an .ecsv table for sunpy, "
    "or a .reg file for each time to a folder.",
)
@options.degradation
@options.plot
@options.general
def track(
    products: tuple[str, ...],
    output: str | None,
    outlines: str | None,
    plot: bool,
    overwrite: bool,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Tabulate each segment's area and light curves, and follow its connected regions as the Sun turns.

    PRODUCT is what `segment` wrote with one model, as files or folders; what `dem` wrote adds mean log T.
    The areas at the latest time are printed, so one product is enough to measure a coronal hole.

    A rerun adds new products, in any order, and keeps all rows and track ids. --overwrite starts afresh.
    """
    from solarseg_cli.pipeline.track.run import run_track

    summary = run_track(
        products,
        output,
        settings,
        outline_target=outlines,
        plot=plot,
        overwrite=overwrite,
        protected=options.config_files(),
    )
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)
    report.finish(summary)


def _table(rows: list[dict[str, Any]], forms: dict[str, str]) -> list[str]:
    cells = [["-" if row[name] is None else format(row[name], form) for name, form in forms.items()] for row in rows]
    return report.table(list(forms), cells)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _overview(summary: dict[str, Any]) -> Iterator[str]:
    if "output" in summary:
        new = f" ({summary['added']:,} new)" * (0 < summary["added"] < summary["times"])
        content = f"{_counted(summary['times'], 'time')}{new}, {_counted(summary['tracks'], 'track')}"
        yield from report.headline(summary, content)
        if len(files := summary["files"]) > 1:
            yield f"{', '.join(files[1:-1])}: its other tables; a rerun needs {files[0]}"
    if summary["outlines"]:
        yield f"{summary['outlines']}: the outlines"
    if summary["times"] > 1:
        events = ", ".join(_counted(count, event) for event, count in summary["events"].items())
        yield f"from {summary['first'][:19]} to {summary['last'][:19]}: {events}"
    if summary["corrected"]:
        yield "rates are corrected for lost sensitivity"


def _segments(summary: dict[str, Any]) -> Iterator[str]:
    *rows, saturated = summary["series"]
    if saturated["npix"]:
        rows.append(saturated | {"label": f"{saturated['label']} (saturated)"})
    forms = {"label": "", **AREAS, f"rate_{summary['band']}": ".2f"}
    forms |= {"mean_logt": ".3f"} if any(row["mean_logt"] for row in rows) else {}
    total = dict.fromkeys(forms) | {"label": "all"} | {name: sum(row[name] for row in rows) for name in AREAS}
    yield f"segments at {summary['last'][:19]}; areas in Mm2, as seen (raw) and deprojected (atdiskcenter)"
    yield from _table([*rows, total], forms)


def _regions(summary: dict[str, Any]) -> Iterator[str]:
    rows, settings = sorted(summary["regions"], key=lambda row: -row["npix"]), summary["settings"]
    shown = f"; the largest {MOST_REGIONS_SHOWN}" * (len(rows) > MOST_REGIONS_SHOWN)
    groups = settings["label"].split(",")
    labels = f"label{'s' * (not settings['label'].isdecimal())} {', '.join(groups)}"
    joined = " (+ joins labels into one region)" * ("+" in settings["label"])
    if settings["label"].count("+") + 1 == len(summary["series"]):
        labels, joined = "all the segments together", ""
    least = settings["min-area"].replace("arcsec", " arcsec")
    yield f"{_counted(len(rows), 'connected region')} of {least} or more, in {labels}{joined}{shown}"
    if rows:
        yield from _table(rows[:MOST_REGIONS_SHOWN], {"track_id": "d", "label": "d", **AREAS, **PLACES})


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    parts = ("\n".join(part(summary)) for part in (_overview, _segments, _regions))
    yield "\n\n".join(filter(None, parts))
