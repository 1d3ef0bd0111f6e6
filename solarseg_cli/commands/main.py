"""The ``solarseg`` command, and the one place where errors become exit statuses."""

import gc
import os
import signal
import sys
import warnings
from pkgutil import resolve_name
from typing import Any

import click

from solarseg_cli import __version__
from solarseg_cli.errors import SolarsegError

NAMES = ("fetch", "segment", "smooth", "compare", "tune", "dem", "track", "sizer", "plot")
OUT_OF_MEMORY = 71  # EX_OSERR in sysexits.h

EXAMPLE = """\b
Example:
  solarseg segment sample_data/disk-2014-01-01 -o disk.fits --plot
"""


class Commands(click.Group):
    """Each command loads when it is asked for, from the module of its name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(NAMES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return resolve_name(f"solarseg_cli.commands.{name}:{name}") if name in NAMES else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SolarsegError as error:
            message, status = str(error), error.status
        except MemoryError:
            message, status = "out of memory; a full-size set needs about 1 GB", OUT_OF_MEMORY
        except KeyboardInterrupt:
            message, status = "interrupted", 128 + signal.SIGINT
        click.echo(f"solarseg: {message}", err=True)
        raise click.exceptions.Exit(status)


@click.group(
    cls=Commands,
    epilog=EXAMPLE,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="solarseg")
def solarseg() -> None:
    """Segment SDO/AIA images into regions of like thermal make-up.

    Exit status: 0 done, 2 usage, 65 bad input, 69 archive unreachable, 74 cannot write, 75 try later.
    """


def run() -> None:
    """The entry point. It tunes the whole process, which a program that imports us must not suffer."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we use BLAS on 3 x 3 matrices; its idle threads spin
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # those of libraries are for developers, and under cron would be mail
    sys.modules.setdefault("numcodecs", None)  # type: ignore[arg-type]  # optional to astropy; 0.05 s to import
    gc.set_threshold(1_000_000)  # imports make many objects and little garbage
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwind, so partial files are removed
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # file names, in any locale
    try:
        solarseg(prog_name="solarseg")
    finally:
        gc.freeze()  # spares a last collection over all that was imported
