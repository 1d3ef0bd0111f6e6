"""Methods that ask about the shape of a distribution."""

from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.curves.trends import ALL_RULES
from solarseg_cli.pipeline.sizer.registry import Method

MODES = "How many modes has a distribution?"
BOUNDARY = o.choice("boundary", "mirror reflects the sample at the ends of the grid.", "none", "mirror")

METHODS = (
    Method(
        "density",
        MODES,
        "SiZer: the slope, or curvature, of a sample's density.",
        "Test the slope of a kernel density estimate at every place and bandwidth (Chaudhuri and Marron 1999).",
        "solarseg sizer density sample_data/curves/ratios.csv -o density.fits --plot",
        "scalespace.curves.densities:density",
        (o.SAMPLE, o.DERIVATIVE, BOUNDARY, *o.MAP, ALL_RULES, o.RESAMPLES, *o.TABLE),
    ),
)
