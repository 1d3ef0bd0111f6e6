"""What a command prints: results on stdout, remarks on stderr."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import click


def start_logging(ctx: click.Context, param: click.Parameter, quiet: bool) -> bool:
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            click.echo(f"solarseg: {record.getMessage()}", err=True)

    log = logging.getLogger("solarseg_cli")
    log.handlers, log.propagate = [Handler()], False
    log.setLevel(logging.ERROR if quiet else logging.INFO)
    return quiet


def show(summary: Any, in_words: Callable[[Any], Iterable[str]], *, as_json: bool, quiet: bool) -> None:
    """JSON is printed whenever it is asked for."""
    if as_json:
        import json

        click.echo(json.dumps(summary, indent=2, allow_nan=False))
    elif not quiet:
        for line in in_words(summary):
            click.echo(line)


def finish(summary: dict[str, Any]) -> None:
    """After a batch, whose failures have been named as they came."""
    if summary["status"]:
        raise click.exceptions.Exit(summary["status"])


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)) for line in lines]


def headline(summary: dict[str, Any], content: str) -> list[str]:
    lines = [f"{summary['output']}: {content}{'' if summary['written'] else ' (up to date)'}"]
    return lines + [f"{summary[kind]}: its {kind}" for kind in ("table", "figure") if summary.get(kind)]


def batch_line(summary: dict[str, Any]) -> str:
    """What became of the products of a folder."""
    written = sum(one["written"] for one in summary["products"])
    counts = {
        "up to date": len(summary["products"]) - written,
        "skipped (see skipped.csv)": len(summary.get("skipped", ())),
        "failed": len(summary["failed"]),
    }
    return f"{summary['output']}: {written} written" + "".join(f", {n} {state}" for state, n in counts.items() if n)


def field_in_words(summary: dict[str, Any]) -> str:
    rows, columns = summary["shape"]
    return f"{columns} x {rows} pixels" + (f" at {summary['time']}" if summary["time"] else "")
