"""Methods that ask how curves or variables relate."""

from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.curves.trends import HOME, INDEPENDENT, PLAIN_RULES, example
from solarseg_cli.pipeline.sizer.registry import Method, Option

RELATIONS = "How do curves or variables relate?"
RUNNING = "pipeline.sizer.curves.running"
ONE_Y = o.Y.but(help="The column of the response.")

METHODS = (
    Method(
        "compare",
        RELATIONS,
        "Where two or more curves differ.",
        "Compare independent curves, from several files, --y columns or labels (after Park and Kang 2008). level and "
        "trend take each against the first, and anova all at once. residuals and residual-series set one pilot "
        "smooth of all the curves against one of each.",
        example("compare", "pair", "--y east --y west"),
        f"{HOME}.comparisons:compare",
        (
            *(
                o.X,
                o.Y,
                o.choice("mode", "What to compare.", "level", "trend", "anova", "residuals", "residual-series"),
            ),
            o.choice(
                "noise",
                "Of each curve; by default as in regression. auto and ar1 are fitted as for a time series.",
                "local",
                "constant",
                "given",
                "poisson",
                "auto",
                "ar1",
                default=None,
            ),
            o.ERROR,
            Option("bayes", "For level and trend: subtract draws as bsizer makes them.", flag=True),
            Option("pilot", "For residuals: its width.  [default: 5 % of the range]", o.length, None, "H", "length"),
            *o.MAP,
            o.threshold(*o.GAUSSIAN_RULES, *o.SIMULATED_RULES, *o.BOOTSTRAP_RULES).but(
                default=None, help="The rule.  [default: global; bootstrap-global for residuals]"
            ),
            *(o.RESAMPLES.but(default="500"), *o.TABLE),
        ),
        run=f"{RUNNING}:compare",
    ),
    Method(
        "varying",
        RELATIONS,
        "How the coefficients of a regression change with x.",
        "Fit y = sum of b(x) times each covariate locally, and test the slope of each b (after Zhang and Mei 2012).",
        example("varying", "pixels", "--x radius --y rate_193 --covariates rate_171"),
        f"{HOME}.coefficients:varying",
        (
            *(o.X, ONE_Y, Option("covariates", "Their columns.", metavar="A,B,...", role="own", required=True)),
            Option("no-intercept", "Fit no term that depends on x alone.", flag=True),
            Option("robust", "Minimise absolute residuals, for data with outliers.", flag=True),
            *(INDEPENDENT, *o.MAP, PLAIN_RULES, *o.TABLE),
        ),
        run=f"{RUNNING}:varying",
    ),
    Method(
        "additive",
        RELATIONS,
        "The separate effects of several variables.",
        "Fit y as a sum of smooth effects, and map each, or what a simpler model leaves: without a variable "
        "(significance), with a line for it (linear), or without products (additivity, interaction). After "
        "González-Manteiga et al. (2008).",
        example("additive", "pixels", "--x radius,latitude --y rate_171"),
        f"{HOME}.additive:additive",
        (
            *(o.X.but(help="Two or more columns, as A,B.  [default: all but y]"), ONE_Y.but(required=True)),
            o.choice("test", "What to map.", "components", "significance", "linear", "additivity", "interaction"),
            Option("local-bandwidth", "Mark the bandwidth of least error at each place.", flag=True),
            o.BANDWIDTHS.but(help="As shares of each variable's range.  [default: 21, from 0.02 to 1]"),
            o.GRID.but(help="As shares of each variable's range.  [default: 0:1:101]"),
            *(o.SIGNIFICANCE, o.SEED, o.threshold(*o.BOOTSTRAP_RULES), o.RESAMPLES.but(default="500"), *o.TABLE),
        ),
        run=f"{RUNNING}:additive",
    ),
    Method(
        "distance",
        RELATIONS,
        "How far a map is from another, or from the truth.",
        "The inputs are two maps; or a map and a table of the true curve, with --error for its noise. The "
        "truth is mapped as the data were (after Hannig, Lee and Park 2013).",
        "solarseg sizer robust sample_data/curves/flare-noisy.csv --y spiked -o spiked.fits\n"
        "solarseg sizer distance spiked.fits sample_data/curves/flare-noisy.csv --y truth --error 6.0 "
        "-o distance.fits --plot",
        f"{HOME}.distances:distance",
        (o.X, o.Y.but(help="The column of the true curve."), o.ERROR, *o.TABLE),
        run=f"{RUNNING}:distance",
    ),
)
