"""Options that several commands share. Their values are checked in ``pipeline.settings``."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from solarseg_cli.commands import report

Decorator = Callable[[Any], Any]


def top_command(ctx: click.Context) -> str:
    """The methods of ``sizer`` share its config section and its variables."""
    return str(ctx.find_root().invoked_subcommand)


class Option(click.Option):
    """Also read from SOLARSEG_<COMMAND>_<NAME>, then SOLARSEG_<NAME>."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        name = max(self.opts, key=len).lstrip("-")
        keys = (f"SOLARSEG_{key}".upper().replace("-", "_") for key in (f"{top_command(ctx)}_{name}", name))
        return next(filter(None, map(os.environ.get, keys)), None)


class Mask(click.types.StringParamType):
    envvar_list_splitter = ";"  # a path can hold spaces, and PRODUCT:1,3 the usual separators

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        names = [
            CompletionItem(name) for name in ("all", "disk", "off-limb", "coronal-hole") if name.startswith(incomplete)
        ]
        return names or [CompletionItem(incomplete, type="file")]


def option(*names: str, default_text: str | None = None, **details: Any) -> Decorator:
    """With no default of its own, so that a model or a cube can tell what the user left open."""
    if default_text:
        details["help"] += f"  [default: {default_text}]"
    return click.option(*names, cls=Option, **details)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _load_config(ctx: click.Context, param: click.Parameter, path: Path | None) -> None:
    if path and not ctx.resilient_parsing:
        from solarseg_cli.commands.config import read_config

        ctx.default_map = read_config(path, ctx)
        ctx.meta["config"] = path


def _set_threads(ctx: click.Context, param: click.Parameter, threads: int | None) -> None:
    from solarseg_cli.threads import thread_count

    if threads:
        os.environ["SOLARSEG_THREADS"] = str(threads)
    os.environ["OPENCV_FOR_THREADS_NUM"] = str(thread_count())  # it heeds none of the usual variables


def config_files() -> list[Path]:
    """The config is an input too."""
    meta = click.get_current_context().meta
    return [meta["config"]] if "config" in meta else []


PATH = click.Path(path_type=Path, readable=False)

inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(readable=False))
plot = option("--plot", is_flag=True, help="Also write the figure, as a PNG beside the product.")


bands = option("--bands", metavar="LIST", default_text="94,131,171,193,211,335", help="Two or more bands.")
ignore_quality = option(
    "--ignore-quality", metavar="BITS", help="QUALITY bits to tolerate, beside the harmless 2, 4, 8 and 30."
)


def output(text: str, *, required: bool = True) -> Decorator:
    return option("-o", "--output", type=click.Path(readable=False), required=required, help=text)


def smoothing(default_mask: str) -> Decorator:
    return together(
        option(
            "--sigma",
            metavar="WIDTH",
            default_text="3arcsec",
            help="Gaussian smoothing: in arcsec, or a bare number of pixels; 0 is none.",
        ),
        option(
            "--mask",
            type=Mask(),
            metavar="MASK",
            multiple=True,
            default_text=default_mask,
            help="Pixels to use: all, disk, off-limb, coronal-hole, 'r<R' or 'r>R' in solar radii, a FITS image, or "
            "PRODUCT:1,3 for those segments. Repeat it to intersect.",
        ),
        option(
            "--cutout", metavar="X0:X1,Y0:Y1", help="A box in zero-based, half-open pixels, or with arcsec after it."
        ),
        bands,
        ignore_quality,
    )


data_dir = option("--data-dir", type=PATH, default_text="solarseg/data in the user's cache", help="Where downloads go.")
ssw_url = option("--ssw-url", metavar="URL", help="A SolarSoft mirror, for the degradation table.")
degradation_table = option(
    "--degradation-table", type=PATH, default_text="fetched once", help="SolarSoft's table of AIA's lost sensitivity."
)
degradation = together(degradation_table, data_dir, ssw_url)  # for a command that takes no times
every = option("--every", metavar="DURATION", help="The step of a range, such as 1h.")

fetching = together(
    option(
        "--source",
        type=click.Choice(["synoptic", "nrt", "level1"], case_sensitive=False),
        default_text="synoptic, else nrt",
        help="The archive: 1024 pixels a side, the same in near real time, or 4096.",
    ),
    option("--within", metavar="DURATION", default_text="10min", help="How far from a time its set may be."),
    option(
        "--catch-up",
        metavar="DURATION",
        default_text="3h; into a folder, back to its last product",
        help="How far `latest` looks back.",
    ),
    option(
        "--max-age",
        metavar="DURATION",
        default_text="into a folder, 6h for nrt",
        help="Exit with 75 if `latest` is older than this.",
    ),
    data_dir,
    option("--keep", metavar="DURATION", default_text="2d for `latest`, else for ever", help="Remove older downloads."),
    option("--deadline", metavar="DURATION", default_text="2min", help="For each download, with its retries."),
    option("--base-url", metavar="URL", help="A mirror of the synoptic archive."),
    option("--jsoc-url", metavar="URL", help="A mirror of JSOC, for level1."),
    ssw_url,
)

series = together(
    every,
    option("--scheduler", metavar="ADDRESS", default_text="local", help="A Dask scheduler, to run a series on."),
    fetching,
)

reporting = together(
    option(
        "--config",
        type=PATH,
        is_eager=True,
        expose_value=False,
        callback=_load_config,
        help="Options from a YAML file, or the settings of an earlier product.",
    ),
    option(
        "--threads",
        type=click.IntRange(1, 256),
        metavar="N",
        expose_value=False,
        callback=_set_threads,
        default_text="the cores, up to 8",
        help="Threads to use; the result is the same.",
    ),
    option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
    option("-q", "--quiet", is_flag=True, callback=report.start_logging, help="Print nothing on success."),
)

general = together(
    option("--overwrite", is_flag=True, help="Replace outputs that were made from other inputs or settings."),
    reporting,
)
