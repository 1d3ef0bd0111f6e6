"""The method that never looks ahead."""

from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.curves.changes import CHANGES
from solarseg_cli.pipeline.sizer.curves.trends import HOME, example
from solarseg_cli.pipeline.sizer.registry import Method, Option

METHODS = (
    Method(
        "causal",
        CHANGES,
        "Is it rising now? Uses no later data.",
        "Test the slope over windows that end at each time, of y or of the rate of events (after Skrøvseth et al. "
        "2012). More data never change the columns that are there.",
        example("causal", "flare"),
        f"{HOME}.causal:causal",
        (
            *(o.X, o.OPTIONAL_Y),
            o.BANDWIDTHS.but(help="A window is 5.3 bandwidths long.  [default: 9, from 2 to 32 grid steps]"),
            o.GRID.but(help="Where to test.  [default: at the spacing of the first points]"),
            Option("horizon", "Hold the significance per so many columns, not for ever.", o.whole(1, 10**9), None, "N"),
            *(o.SIGNIFICANCE, o.threshold("global", "rowwise", "pointwise"), *o.TABLE),
        ),
    ),
)
