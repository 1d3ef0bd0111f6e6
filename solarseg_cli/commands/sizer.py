"""``sizer``: a command for each registered method, made when it is asked for."""

from typing import TYPE_CHECKING, Any

import click

from solarseg_cli.commands import options, report

if TYPE_CHECKING:
    from solarseg_cli.pipeline.sizer.registry import Method, Option

EXAMPLE = """\b
Example:
  solarseg sizer regression sample_data/curves/flare.csv --y rate_171 -o flare.fits --plot
"""


def _click_option(option: "Option") -> options.Decorator:
    details: dict[str, Any] = {"is_flag": True} if option.flag else {"metavar": option.metavar or None}
    if option.multiple:
        details |= {"multiple": True, "type": Repeated()}
    text = option.help + ("  [required]" if option.required else "")
    return options.option(f"--{option.name}", option.keyword, help=text, default_text=option.default, **details)


class Repeated(click.types.StringParamType):
    envvar_list_splitter = ";"  # names hold spaces


def _command(method: "Method") -> click.Command:
    lines = "".join(f"  {line}\n" for line in method.example.splitlines())

    @click.command(method.name, help=method.about, short_help=method.summary, epilog=f"\b\nExample:\n{lines}")
    @options.inputs
    @options.output("The map, a FITS file; or a .csv for its features, with the map beside it.", required=False)
    @options.together(*map(_click_option, method.options))
    @options.plot
    @options.general
    def command(
        inputs: tuple[str, ...], output: str | None, plot: bool, overwrite: bool, as_json: bool, quiet: bool, **own: Any
    ) -> None:
        from solarseg_cli.pipeline.sizer.registry import load, make_request

        request = make_request(method.name, inputs, own)
        run = load(method.command)
        summary = run(request, output, plot=plot, overwrite=overwrite, protected=options.config_files())
        if summary is not None:  # an alarm prints nothing until it rings, and then even under -q
            report.show(summary, load(method.words), as_json=as_json, quiet=quiet and "rises" not in summary)

    return command


class Methods(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from solarseg_cli.pipeline.sizer.registry import methods

        return list(methods())

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        from solarseg_cli.pipeline.sizer.registry import method_named, methods

        return None if ctx.resilient_parsing and name not in methods() else _command(method_named(name))

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Under the question that each answers."""
        from solarseg_cli.pipeline.sizer.registry import methods

        width = max(map(len, methods()))
        for question in dict.fromkeys(method.question for method in methods().values()):
            formatter.write_paragraph()
            formatter.write_text(question)
            with formatter.indentation():
                asking = [method for method in methods().values() if method.question == question]
                formatter.write_dl([(method.name.ljust(width), method.summary) for method in asking])


@click.group(
    cls=Methods,
    options_metavar="",
    epilog=EXAMPLE,
    subcommand_metavar="METHOD INPUT... [OPTIONS]",
    short_help="Tell which features are really there, at which scales.",
)
def sizer() -> None:
    """Tell which features of a curve, a sample or an image are really there, and at which scales.

    Each method has its own --help. By default, the chance of any false feature in a whole map is 5 %.
    """
