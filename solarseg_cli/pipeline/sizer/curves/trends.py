"""Methods that ask where a curve rises and falls."""

from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.registry import Method, Option

TRENDS = "Where does a curve rise and fall?"
ALL_RULES = o.threshold(*o.GAUSSIAN_RULES, *o.BOOTSTRAP_RULES, *o.SIMULATED_RULES)
NOISE = o.choice(
    "noise",
    "The noise model. The default is given with --error, and otherwise local.",
    *("local", "constant", "given", "poisson", "local-classic", "local-fit"),
    default=None,
)
GAIN = Option("gain", "For poisson noise: the variance per unit of y.", o.number(0), "1", "G")
READ_NOISE = Option("read-noise", "For poisson noise: the deviation at y = 0.", o.number(0, closed=True), "0", "SD")

METHODS = (
    Method(
        "regression",
        TRENDS,
        "SiZer: the slope, or curvature, of y against x.",
        "Test the slope of a local linear fit at every place and bandwidth (Chaudhuri and Marron 1999). "
        "A rise followed by a fall is a peak. --derivative 2 tests the curvature, and so finds a bump on a slope.",
        "solarseg sizer regression sample_data/curves/flare.csv --y rate_171 -o regression.fits --plot",
        "scalespace.curves.regression:regression",
        (o.X, o.Y, o.DERIVATIVE, NOISE, o.ERROR, GAIN, READ_NOISE, *o.MAP, ALL_RULES, o.RESAMPLES, *o.TABLE),
    ),
)
