"""Methods that ask about the shape of a distribution."""

from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.curves.trends import ALL_RULES, HOME, INDEPENDENT, example
from solarseg_cli.pipeline.sizer.registry import Method, Option

MODES = "How many modes has a distribution?"
BOUNDARY = o.choice("boundary", "mirror reflects the sample at the ends of the grid.", "none", "mirror")
NOISE = o.choice(
    "noise", "The variance; the last two are those of other software.", "sampling", "sampling-classic", "asymptotic"
)
TARGET = o.choice("target", "What to test the slope of.", "density", "hazard")
SAMPLE_OR_BANDS = (
    o.SAMPLE.but(help="The sample's column, or for AIA images a band; A/B is a ratio.  [default: the only column]"),
    Option(
        "mask",
        "For AIA images, the pixels to use, as in segment: PRODUCT:7 is that segment.  [default: r<1.2]",
        metavar="MASK",
        role="own",
        multiple=True,
    ),
)
PIXELS = "pipeline.sizer.curves.pixels"

METHODS = (
    Method(
        "density",
        MODES,
        "SiZer: the slope, or curvature, of a sample's density.",
        "Test the slope of a kernel density estimate at every place and bandwidth (Chaudhuri and Marron 1999). "
        "The sample is a column, or a band or ratio of bands in the pixels of AIA images: --x 171/193.",
        example("density", "ratios"),
        f"{HOME}.densities:density",
        (*SAMPLE_OR_BANDS, o.DERIVATIVE, BOUNDARY, NOISE, *o.MAP, ALL_RULES, o.RESAMPLES, *o.TABLE),
        run=f"{PIXELS}:run",
        sources=f"{PIXELS}:sources",
    ),
    Method(
        "intervals",
        MODES,
        "A guaranteed lower bound on the number of modes.",
        "Test the slope on every interval between two values, all at once and with no smoothing (Dümbgen and "
        "Walther 2008; Rufibach and Walther 2010).",
        example("intervals", "ratios"),
        f"{HOME}.spacings:intervals",
        (
            *(*SAMPLE_OR_BANDS, TARGET),
            o.choice("calibration", "How the level is shared among lengths.", "additive", "none", "block"),
            Option("support", "Known limits of the values.", o.interval, None, "LOW:HIGH", "place"),
            *(o.GRID, o.SIGNIFICANCE, o.RESAMPLES, o.SEED, *o.TABLE),
        ),
        run=f"{PIXELS}:run",
        sources=f"{PIXELS}:sources",
    ),
    Method(
        "survival",
        MODES,
        "Lifetimes that are censored or length-biased.",
        "Test the slope of the density or hazard of lifetimes, some of which were cut off (Marron and de "
        "Uña-Álvarez 2004).",
        example("survival", "lifetimes", "--target hazard"),
        f"{HOME}.lifetimes:survival",
        (
            o.SAMPLE.but(help="The column of lifetimes.  [default: the first of one or two]"),
            o.column("event", "The column that is 1 if the end was seen and 0 if not; or none.  [default: the second]"),
            TARGET,
            Option("length-biased", "Cases were sampled in proportion to their lifetime.", flag=True),
            Option("classic", "The weights of Marron's software, and no margin at the ends.", flag=True),
            *(*o.narrow_map("an eighth"), ALL_RULES, o.RESAMPLES, *o.TABLE),
        ),
        run="pipeline.sizer.curves.running:survival",
    ),
    Method(
        "circular",
        MODES,
        "Angles or phases, or a quantity against them.",
        "Test the slope round a circle, of the density of angles or of y against them (Oliveira et al. 2014; after "
        "Huckemann et al. 2014). A von Mises concentration k is the bandwidth 1/sqrt(k) radians.",
        example("circular", "angles"),
        f"{HOME}.circles:circular",
        (
            *(o.X.but(help="The column of angles.  [default: the first of one or two]"), o.OPTIONAL_Y),
            o.choice("kernel", "The von Mises kernel, or the wrapped Gaussian.", "vonmises", "wrapped"),
            Option(
                "period",
                "One turn.  [default: 2 pi, 360 if the unit is deg, or 1d for 14:30]",
                o.length,
                None,
                "P",
                "length",
            ),
            *(o.narrow_map("a quarter")[0], o.GRID.but(help="Once round.  [default: 181 points from 0]")),
            *(o.SIGNIFICANCE, o.SEED, o.threshold(*o.BOOTSTRAP_RULES, "bootstrap-pointwise", *o.GAUSSIAN_RULES)),
            *(INDEPENDENT, o.RESAMPLES.but(default="500"), *o.TABLE),
        ),
        run="pipeline.sizer.curves.running:circular",
    ),
)
