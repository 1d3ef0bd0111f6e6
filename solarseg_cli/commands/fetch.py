from collections.abc import Iterator
from typing import Any

import click

from solarseg_cli.commands import options, report
from solarseg_cli.commands.options import option

EXAMPLE = """\b
Example:
  solarseg fetch 2014-01-01 2014-01-02 --every 6h --source synoptic --dry-run
"""


@click.command(epilog=EXAMPLE, short_help="Download AIA images by time.")
@click.argument("times", metavar="TIME [END]", nargs=-1)
@options.every
@options.bands
@options.ignore_quality
@option("--dry-run", is_flag=True, help="List the sets and their size, and download nothing.")
@option("--tables", is_flag=True, help="Fetch the degradation table, with or without a TIME.")
@options.fetching
@options.reporting
def fetch(times: tuple[str, ...], dry_run: bool, tables: bool, as_json: bool, quiet: bool, **settings: Any) -> None:
    """Download into the data folder the nearest set whose bands are all good.

    TIME is in UTC, such as 2015-02-26T20:57, or `latest`. Two times are a range, which needs --every.
    `segment` and `smooth` take times too, and fetch what they need.
    """
    from solarseg_cli.pipeline.fetching import run_fetch

    summary = run_fetch(times, settings, dry_run=dry_run, tables=tables)
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)
    report.finish(summary)


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    yield from summary["tables"]
    verb = "to fetch" if summary["dry_run"] else "fetched"
    for one in summary["sets"]:
        state = f"{one['downloads']} files {verb}" if one["downloads"] else "already here"
        yield f"{one['time']}  {one['source']}  {state}  {one['folder']}"
    yield from (f"skipped {one['cause']}" for one in summary["skipped"])
    if summary["dry_run"]:
        files = sum(one["downloads"] for one in summary["sets"])
        yield f"{len(summary['sets']):,} sets; {files:,} files to fetch, about {summary['bytes'] / 1e6:,.0f} MB"
