"""The method that never looks ahead."""

from solarseg_cli.pipeline.parsing import whole
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.curves.changes import CHANGES
from solarseg_cli.pipeline.sizer.curves.trends import HOME, INDEPENDENT, example
from solarseg_cli.pipeline.sizer.registry import Method, Option

ALARM_HOME = "pipeline.sizer.timeseries.alarm"
ALARM = (
    Option("alarm", "Print each new rise once, even under -q; -o keeps a map of the latest.", flag=True, role="own"),
    Option(
        "false-alarm",
        "The mean time between false alarms, over all the curves.  [default: 30d; with no times, 10000 samples]",
        o.length,
        metavar="TIME",
        role="own",
    ),
    Option("history", "Samples to learn the noise from.  [default: 2048]", whole(256, 10**6), None, "N", "own"),
    Option(
        "state",
        "What the alarm remembers.  [default: OUTPUT.alarm.json, or INPUT.alarm.json]",
        str,
        None,
        "FILE",
        "own",
    ),
)

METHODS = (
    Method(
        "causal",
        CHANGES,
        "Is it rising now? Uses no later data.",
        "Test the slope over windows that end at each time, of y or of the rate of events (after Skrøvseth et al. "
        "2012). More data never change the columns that are there. With --alarm, for cron: print one line for each new "
        "rise beyond the curve's own red noise, and otherwise nothing.",
        example("causal", "flare"),
        f"{HOME}.causal:causal",
        (
            *(o.X, o.OPTIONAL_Y),
            o.BANDWIDTHS.but(help="A window is 5.3 bandwidths long.  [default: 9, from 2 to 32 grid steps]"),
            o.GRID.but(help="Where to test.  [default: at the spacing of the first points]"),
            Option("horizon", "Hold the significance per so many columns, not for ever.", whole(1, 10**9), None, "N"),
            *(INDEPENDENT, o.SIGNIFICANCE, o.threshold("global", "rowwise", "pointwise"), *ALARM, *o.TABLE),
        ),
        run=f"{ALARM_HOME}:run",
        command=f"{ALARM_HOME}:command",
        words=f"{ALARM_HOME}:in_words",
    ),
)
