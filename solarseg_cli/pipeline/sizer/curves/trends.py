"""Methods that ask where a curve rises and falls."""

from solarseg_cli.pipeline.parsing import bounded, whole
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.registry import Method, Option

TRENDS = "Where does a curve rise and fall?"
OTHER_NOISE = "And if the noise is not Gaussian, or is itself the subject?"
HOME = "scalespace.curves"

ALL_RULES = o.threshold(*o.GAUSSIAN_RULES, *o.BOOTSTRAP_RULES, *o.SIMULATED_RULES)
PLAIN_RULES = o.threshold(*o.GAUSSIAN_RULES)
NOISE = o.choice(
    "noise",
    "The noise model. The default is given with --error; otherwise local, or the model of timeseries if the "
    "residuals are plainly correlated.",
    *("local", "constant", "given", "poisson", "local-classic", "local-fit"),
    default=None,
)
POINT_NOISE_HELP = (
    "The noise model. The default is given with --error; otherwise local-robust, allowing for correlation."
)
POINT_NOISE = (o.choice("noise", POINT_NOISE_HELP, "local-robust", "constant", "given", default=None), o.ERROR)
GAIN = Option("gain", "For poisson noise: the variance per unit of y.", bounded(above=0), "1", "G")
READ_NOISE = Option("read-noise", "For poisson noise: the deviation at y = 0.", bounded(least=0), "0", "SD")
OVERDISPERSED = Option("overdispersed", "Always estimate the dispersion of counts; they need not be whole.", flag=True)
INDEPENDENT = o.choice(
    "noise", "Take the noise as independent, even if it looks correlated.", "independent", default=None
)


def example(method: str, table: str, more: str = "") -> str:
    return f"solarseg sizer {method} sample_data/curves/{table}.csv {more} -o {method}.fits --plot".replace("  ", " ")


METHODS = (
    Method(
        "regression",
        TRENDS,
        "SiZer: the slope, or curvature, of y against x.",
        "Test the slope of a local linear fit at every place and bandwidth (Chaudhuri and Marron 1999). "
        "A rise followed by a fall is a peak. --derivative 2 tests the curvature, and so finds a bump on a slope.",
        example("regression", "flare"),
        f"{HOME}.regression:regression",
        (o.X, o.Y, o.DERIVATIVE, NOISE, o.ERROR, GAIN, READ_NOISE, *o.MAP, ALL_RULES, o.RESAMPLES, *o.TABLE),
    ),
    Method(
        "spline",
        TRENDS,
        "The same with a smoothing spline: short, clean curves.",
        "Test the slope of a cubic smoothing spline at every place and penalty (after Marron and Zhang 2005).",
        example("spline", "flare"),
        f"{HOME}.splines:spline",
        (o.X, o.Y, *POINT_NOISE, *o.MAP, PLAIN_RULES, *o.TABLE),
    ),
    Method(
        "knots",
        TRENDS,
        "Phases of rise and decay, as a broken line.",
        "Fit broken lines with more and more knots, and test each segment's slope (after Li and Xu 2015).",
        example("knots", "flare"),
        f"{HOME}.segments:knots",
        (
            *(o.X, o.Y, *POINT_NOISE),
            Option("knots", "Numbers of knots.  [default: 2, 3, 5, 9...]", o.several(whole(2, 257)), None, "N1,N2,..."),
            *(o.GRID, o.SIGNIFICANCE, o.threshold("global", "fdr-global", "fdr", "hochberg", "pointwise"), *o.TABLE),
        ),
    ),
    Method(
        "bsizer",
        TRENDS,
        "Bayesian: few points, or uncertain times.",
        "Draw curves from the posterior of a spline, smooth each at every scale, and flag the credible slopes "
        "(after Erästö and Holmström 2005, 2007). --hyperprior, --noise ar1 and --x-error use a Gibbs sampler.",
        example("bsizer", "few"),
        f"{HOME}.bayesian:bsizer",
        (
            *(o.X, o.Y, o.choice("noise", POINT_NOISE_HELP, "local-robust", "constant", "given", "ar1", default=None)),
            o.ERROR,
            Option("x-error", "The standard deviation of each x.", o.length, None, "SD", "length"),
            Option(
                "hyperprior",
                "A gamma prior on the curve's smoothness.",
                o.several(bounded(above=0)),
                None,
                "SHAPE,RATE",
            ),
            *(o.RULE, o.CREDIBILITY, o.choice("scope", "What the rule holds over.", "map", "row"), o.DRAWS),
            *(o.BANDWIDTHS, o.GRID, o.SEED, *o.TABLE),
        ),
    ),
    Method(
        "posterior",
        TRENDS,
        "Posterior Smoothing: a profile that an instrument blurred.",
        "Test the posterior slope under priors of every strength, undoing a known blur (after Godtliebsen and "
        "Øigård 2005; Øigård et al. 2006).",
        example("posterior", "blurred", "--blur 7"),
        f"{HOME}.posteriors:posterior",
        (
            *(o.X, o.Y, o.choice("prior", "Integrated Wiener process, or random walk.", "iwp", "rw1")),
            Option("blur", "The standard deviation of the instrument's Gaussian.", o.length, None, "SD", "length"),
            *(*POINT_NOISE, *o.MAP, o.threshold(*o.SIMULATED_RULES, "blocks", "pointwise"), o.RESAMPLES, *o.TABLE),
        ),
    ),
    Method(
        "robust",
        OTHER_NOISE,
        "Curves with spikes, which it lists.",
        "Test the slope of a local line under Huber's loss, and list the outliers (after Hannig and Lee 2006).",
        example("robust", "flare-noisy", "--y spiked"),
        f"{HOME}.resistant:robust",
        (
            *(o.X, o.Y),
            Option(
                "cutoff",
                "Huber's, in standard deviations; a map for each.",
                o.several(bounded(above=0)),
                "1.345",
                "C,...",
            ),
            *(INDEPENDENT, *o.MAP, o.threshold(*o.SIMULATED_RULES, *o.GAUSSIAN_RULES), o.RESAMPLES, *o.TABLE),
        ),
    ),
    Method(
        "quantile",
        OTHER_NOISE,
        "Trends of the lowest, middle and highest values.",
        "Test the slope of local quantile lines (after Park, Lee and Hannig 2010).",
        example("quantile", "flicker"),
        f"{HOME}.resistant:quantile",
        (
            *(
                o.X,
                o.Y,
                Option(
                    "tau", "Quantiles; a map for each.", o.several(bounded(above=0, below=1)), "0.1,0.5,0.9", "P,..."
                ),
            ),
            *(INDEPENDENT, *o.MAP, o.threshold(*o.GAUSSIAN_RULES, *o.SIMULATED_RULES), o.RESAMPLES, *o.TABLE),
        ),
    ),
    Method(
        "likelihood",
        OTHER_NOISE,
        "Faint counts, proportions and positive values.",
        "Test the slope of a local likelihood fit, on the scale of the logarithm or logit (after Li and Marron 2005).",
        example("likelihood", "flare-noisy", "--y counts --exposure exposure"),
        f"{HOME}.likelihoods:likelihood",
        (
            *(o.X, o.Y, o.choice("family", "The law of y.", "poisson", "binomial", "gamma", "gaussian")),
            o.column("exposure", "The column of exposures, or for binomial of the numbers of trials."),
            *(OVERDISPERSED, INDEPENDENT, *o.MAP, PLAIN_RULES, *o.TABLE),
        ),
    ),
    Method(
        "variance",
        OTHER_NOISE,
        "Where the scatter grows and shrinks.",
        "Test the slope of the log variance of the residuals from pilot smooths (after Park and Huh 2013).",
        example("variance", "flicker"),
        f"{HOME}.likelihoods:variance",
        (
            *(o.X, o.Y),
            o.BANDWIDTHS.but(name="pilots", help="Widths of the pilots; a map for each.  [default: 2, 8, 32 spacings]"),
            *(*o.MAP, PLAIN_RULES, *o.TABLE),
        ),
    ),
)
