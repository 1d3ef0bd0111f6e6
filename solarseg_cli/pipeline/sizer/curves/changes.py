"""Methods that ask where a curve changes abruptly."""

from solarseg_cli.pipeline.parsing import bounded
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.curves.trends import HOME, PLAIN_RULES, POINT_NOISE, example
from solarseg_cli.pipeline.sizer.registry import Method, Option

CHANGES = "Where does it change abruptly?"

METHODS = (
    Method(
        "jump",
        CHANGES,
        "Steps, as opposed to steep ramps.",
        "Map the slope on a linear axis of bandwidths, where a step makes a funnel, and list each step with its "
        "size (after Kim and Marron 2006).",
        example("jump", "steps"),
        f"{HOME}.jumps:jump",
        (
            *(o.X, o.Y, *POINT_NOISE),
            o.BANDWIDTHS.but(help="Of the map; steps are sought at 2 to 8 spacings.  [default: 2 to 28 grid steps]"),
            *(o.GRID, o.SIGNIFICANCE, o.SEED, PLAIN_RULES, *o.TABLE),
        ),
    ),
    Method(
        "mutagram",
        CHANGES,
        "Jumps of the level and kinks of the slope.",
        "Compare lines fitted to the left and to the right of every place (after Müller and Wai 2004).",
        example("mutagram", "onset"),
        f"{HOME}.mutagrams:mutagram",
        (o.X, o.Y, *POINT_NOISE, *o.narrow_map("a quarter"), o.threshold(*o.SIMULATED_RULES), o.RESAMPLES, *o.TABLE),
    ),
    Method(
        "regressogram",
        CHANGES,
        "The best fit in constant pieces.",
        "Fit constant pieces exactly, for each penalty on a step, and flag the steps that noise alone would not pay "
        "for (after Boysen et al. 2007). A smooth trend also comes out as steps.",
        example("regressogram", "steps"),
        f"{HOME}.steps:regressogram",
        (
            *(o.X, o.Y, *POINT_NOISE),
            Option(
                "penalties",
                "In noise variances.  [default: 21, up to no step]",
                o.several(bounded(above=0)),
                None,
                "P,...",
            ),
            *(o.GRID, o.SIGNIFICANCE, o.RESAMPLES, o.SEED, *o.TABLE),
        ),
    ),
)
