from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from solarseg_cli.commands import options, report
from solarseg_cli.commands.options import option

EXAMPLE = """\b
Example:
  solarseg tune -o tuned.fits --bands 171,193,211 --exposure nominal --images 500 --plot
"""


class Input(click.Path):
    envvar_list_splitter = ";"  # a time holds colons


prior = options.together(
    option(
        "--prior-mixing", metavar="A,B", default_text="3.5,3.5", help="Beta law of a DEM's first Gaussian's weight."
    ),
    option("--prior-peak", metavar="LOW,HIGH", default_text="5.5,8", help="Range of each peak, in log10 K."),
    option("--prior-log-width", metavar="MEAN,SD", default_text="-1.8,0.7", help="Normal law of ln(width in dex)."),
    option("--prior-log-em", metavar="LOW,HIGH", default_text="26.5,28", help="Range of log10(EM in cm^-5)."),
    option("--prior-scatter", metavar="PEAK,WIDTH", default_text="0.1,0.1", help="SDs within a noisy cluster."),
)


@click.command(epilog=EXAMPLE, short_help="Choose beta and gamma by simulation.")
@click.argument("more", metavar="[INPUT]...", nargs=-1, type=click.Path(readable=False))
@options.output("The product, a FITS file. The winner goes beside it, as YAML for segment --config.")
@option("--images", metavar="N", default_text="5000", help="Images in each simulation.")
@option("--pixels", metavar="N", default_text="100", help="Pixels in an image.")
@option("-k", metavar="N", default_text="2", help="Clusters in an image, both planted and sought.")
@option("--betas", metavar="GRID", default_text="0.05:1:20", help="Powers to try: a comma list, or START:STOP:N.")
@option("--gammas", metavar="GRID", default_text="0:1:9", help="Pseudo-counts to try, likewise.")
@option(
    "--simulation",
    metavar="[noiseless|noisy|both]",
    default_text="both",
    help="The paper's I, with one DEM to a cluster, or its II, with scatter. With both, I decides.",
)
@option("--criterion", metavar="[ari|risk]", default_text="risk", help="Adjusted Rand index or Bayes risk decides.")
@option("--exposure", metavar="SECONDS", default_text="1", help="One time, one for each band, or nominal.")
@option(
    "--response", type=options.PATH, default_text="AIA's", help="Temperature response: an IDL save file or a table."
)
@option("--seed", metavar="N", default_text="0", help="Seed of the images and the random starts.")
@prior
@option(
    "--like",
    type=Input(readable=False),
    metavar="INPUT",
    multiple=True,
    help="Tune for this observation (files, a folder, a cube or a time), smoothed and masked as segment would.",
)
@options.smoothing("r<1.2")
@options.degradation_table
@options.fetching
@options.plot
@options.general
def tune(
    more: tuple[str, ...],
    like: tuple[str, ...],
    output: str,
    plot: bool,
    overwrite: bool,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Score a grid of transforms (y + gamma)^beta on simulated images with known clusters.

    The defaults are the study of Stein, van Dyk and Kashyap (2016). INPUT continues --like, so that a shell pattern
    such as *.fits works there. The options for smoothing, masks and archives serve --like.
    """
    from solarseg_cli.errors import UsageError
    from solarseg_cli.pipeline.tune.command import run_tune

    if more and click.get_current_context().get_parameter_source("like") != click.core.ParameterSource.COMMANDLINE:
        raise UsageError(f"{more[0]}: to tune for an observation, put --like before it")
    protected = options.config_files()
    summary = run_tune(Path(output), like + more, settings, plot=plot, overwrite=overwrite, protected=protected)
    report.show(summary, _in_words, as_json=as_json, quiet=quiet)


def _score(result: dict[str, Any], name: str) -> str:
    value, error = result[name], result[f"{name}_se"]
    return f"{value:.3f} +/- {error:.3f}" if result["criterion"] == "ari" else f"{value:.2e} +/- {error:.1e}"


def _region(level: list[tuple[float, float]], betas: list[float]) -> Iterator[str]:
    """A line for each gamma, with neighbouring betas as ranges."""
    for gamma, points in groupby(level, lambda point: point[1]):
        inside = {beta for beta, _ in points}
        runs = [list(run) for held, run in groupby(betas, inside.__contains__) if held]
        ranges = (f"{run[0]:g}" + f" to {run[-1]:g}" * (len(run) > 1) for run in runs)
        yield f"  gamma {gamma:g}: beta {', '.join(ranges)}"


def _in_words(summary: dict[str, Any]) -> Iterator[str]:
    yield from report.headline(summary, f"scores of {len(summary['betas'])} x {len(summary['gammas'])} transforms")
    yield f"{summary['config']}: the winner, beta {summary['beta']:g} and gamma {summary['gamma']:g}"
    results = summary["results"]
    rows = [
        [
            r["simulation"],
            r["criterion"],
            f"{r['beta']:g}",
            f"{r['gamma']:g}",
            _score(r, "score"),
            _score(r, "euclidean"),
        ]
        for r in results
    ]
    yield from report.table(["simulation", "criterion", "beta", "gamma", "best", "euclidean"], rows)
    deciding = next(result for result in results if result["criterion"] == summary["criterion"])
    yield f"level with the winner ({summary['simulation']}, {summary['criterion']}), at 95 % from paired differences:"
    yield from _region(deciding["level"], summary["betas"])
