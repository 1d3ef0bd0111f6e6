"""The registrations of the methods for images and multivariate data."""

from solarseg_cli.pipeline.parsing import whole
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.images import options as i
from solarseg_cli.pipeline.sizer.registry import Method, Option

STRUCTURE = "Which peaks, ridges and holes of an image are real?"
CHANGE = "Where has an image changed?"
CLOUDS = "What shape has a cloud of points, such as the colours of an observation?"
PREDICTION = "What predicts a class or a value?"

DISK = "sample_data/disk-2014-01-01"
FLARE = " ".join(
    f"sample_data/flare-2011-02-15/aia_flare_2011-02-15T{time}_094.fits" for time in ("01-44-02", "01-46-02")
)
POINTS = "sample_data/clouds"
HOME = "pipeline.sizer.images"


def _method(name: str, question: str, summary: str, about: str, example: str, run: str, *options: Option) -> Method:
    *before, last = example.splitlines()
    return Method(
        name,
        question,
        summary,
        about,
        "\n".join([*before, f"solarseg sizer {name} {last} -o {name}.fits --plot"]),
        f"scalespace.images:{name}",
        options,
        run=f"{HOME}.{run}",
        sources=f"{HOME}.sources:files_of",
        command=f"{HOME}.command:run_and_film",
        words="scalespace.images.words:in_words",
    )


METHODS = (
    _method(
        "s3",
        STRUCTURE,
        "S³: the slope and curvature of an image, or of a density of points.",
        "Test the gradient and the curvature of an image at every pixel and scale (Godtliebsen, Marron and Chaudhuri "
        "2004). INPUT is an AIA file, a time, a cube, or any FITS or .npy image; with --points, a table.",
        f"{DISK} --band 193 --mask disk --bandwidths 10,20,40,80arcsec",
        "single:run_s3",
        *(i.WIDTHS, *i.FIELD, i.STREAMLINES),
        o.choice("boundary", "trim tests nothing within three bandwidths of the border; mean pads.", "trim", "mean"),
        i.flag("points", "Test the density of the points of a table; bandwidths are in the unit of x.").but(role="own"),
        *(i.X, i.Y, i.CELLS.but(role="own"), i.LIMITS.but(role="own"), *i.IMAGE),
    ),
    _method(
        "bmula",
        STRUCTURE,
        "BMulA: the same classes, from a Bayesian smooth.",
        "Judge the gradient and the curvature by the posterior under a Markov random field prior (after Thon et al. "
        "2012). It asks more of a feature than s3 does. INPUT is as for s3.",
        f"{DISK} --band 171 --cutout 560:816,330:586 --bandwidths 2,4,8,16",
        "single:run_image",
        *(i.WIDTHS, o.SIGNIFICANCE, o.threshold(*o.SIMULATED_RULES), i.STREAMLINES, *i.IMAGE),
    ),
    _method(
        "mrbsizer",
        STRUCTURE,
        "MRBSiZer: an image as a sum of bands of scale.",
        "Split an image into bands of scale that add up to it, and find where each is credibly bright or dark "
        "(Holmström et al. 2011). INPUT is as for s3, or a .npy stack of posterior draws.",
        f"{DISK} --band 193 --cutout 400:700,400:700",
        "single:run_mrbsizer",
        i.WIDTHS.but(help="The widths between the bands, in pixels or as 3arcsec.  [default: 2, 8, 32...]"),
        Option(
            "levels", "The same as penalties, h⁴; or auto or auto3 to choose two or three.", i.levels, None, "L,..."
        ),
        i.flag("sphere", "The rows run from pole to pole, and the columns once round."),
        Option("degree", "With --sphere, the highest harmonic.  [default: up to 90]", whole(1, 256), None, "L"),
        o.choice("smoother", "The roughness penalty's, or the heat kernel.", "penalty", "heat"),
        *i.POSTERIOR,
        *i.IMAGE,
    ),
    _method(
        "scattered",
        STRUCTURE,
        "S³ for values at scattered positions.",
        "Test the gradient and the curvature of thin-plate splines through values at scattered positions (after "
        "Ganguli and Wand 2004, 2007). INPUT is a table.",
        f"{POINTS}/stations.csv",
        "tables:run_scattered",
        *(i.X, i.Y, o.column("value", "The column of values.  [default: value, or the third]")),
        o.ERROR.but(help="Their standard deviation: a column, or one number for all."),
        o.choice("family", "The values' law; the map is of its link.", "gaussian", "poisson", "binomial"),
        i.NUMBERS.but(help="Equivalent Gaussian widths, in the unit of x.  [default: all that the knots allow]"),
        *(i.CELLS, i.LIMITS, o.SIGNIFICANCE, o.threshold(*o.SIMULATED_RULES), i.RESAMPLES, i.MIN_CONTRAST, o.SEED),
        *(i.STREAMLINES, o.HDU, o.PALETTE, i.MOVIE),
    ),
    _method(
        "difference",
        CHANGE,
        "Dimmings and brightenings between two frames.",
        "Test the smoothed difference of two images at every pixel and scale (after Pedersen et al. 2008). AIA frames "
        "are first corrected for exposure, pointing and solar rotation. Each INPUT is as for s3.",
        FLARE,
        "paired:run_difference",
        i.flag("peaks", "List the local maxima over position and scale as sources, each with a size."),
        *(i.AGAINST_MODEL, i.WIDTHS, *i.FIELD, *i.IMAGE),
    ),
    _method(
        "ibsizer",
        CHANGE,
        "iBSiZer: credible change, also of a ratio of bands.",
        "Find where one image, or the second less the first, is credibly above or below zero (Holmström and Pasanen "
        "2012). With --transform, the inputs are two observations, or four images: a and b before, then after.",
        FLARE,
        "paired:run_ibsizer",
        i.WIDTHS.but(help="Widths h, for penalties h⁴, in pixels or as 3arcsec.  [default: 1, 2, 4...]"),
        o.choice("transform", "Of two bands: a/b, or (a-b)/(a+b).", "ratio", "normalised-difference", default=None),
        i.as_in_segment("bands", "For --transform, a and b.  [default: 211,193]", "A,B"),
        *(i.AGAINST_MODEL, *i.POSTERIOR, *i.IMAGE),
    ),
    _method(
        "features",
        CLOUDS,
        "How many modes, in up to four dimensions.",
        "Find the modes of a multivariate density (Duong et al. 2008). INPUT is a table, or an observation, whose "
        "colours are then the points. More than four columns are projected to their first three principal components.",
        f"{DISK} --mask disk --components 2",
        "samples:run_sample",
        Option("components", "Project to so many principal components.", whole(1, 4), None, "N"),
        i.NUMBERS.but(help="As multiples of --units.  [default: a grid step to 0.85, by factors of √2]"),
        i.NUMBERS.but(name="units", help="A length for each axis.  [default: its standard deviation]", metavar="U,..."),
        *(i.CELLS, o.SIGNIFICANCE, o.threshold("global", "hochberg"), *i.TABLE, i.SPACING, *i.COLOURS),
    ),
    _method(
        "dimension",
        CLOUDS,
        "How many degrees of freedom, at each scale.",
        "Find the effective dimension of a cloud of points at each radius (after Wang and Marron 2008). INPUT is a "
        "table, whose columns should share a unit, or an observation, whose colours are then the points.",
        f"{DISK} --mask disk",
        "samples:run_sample",
        i.NUMBERS.but(help="The radii.  [default: 8, up to that which holds an eighth of all pairs]"),
        *(o.SIGNIFICANCE, o.threshold(*o.SIMULATED_RULES), o.RESAMPLES.but(default="40"), o.SEED),
        *(*i.TABLE, i.SPACING, *i.COLOURS),
    ),
    _method(
        "multinormal",
        CLOUDS,
        "Is it one Gaussian? Are groups alike?",
        "Test sums of neighbouring columns for normality, or with --groups for equality of groups (after Hindberg "
        "2012). INPUT is a table, or an observation, whose bands are then in order of temperature. With --mask "
        "PRODUCT:N, the test allows for the way in which k-means has cut the segment.",
        f"solarseg segment {DISK} -o disk.fits\n{DISK} --mask disk.fits:7",
        "samples:run_sample",
        o.column("groups", "The column that names each row's group."),
        Option("windows", "Odd numbers of columns to sum.", o.several(whole(1, 3999)), None, "N,..."),
        *(o.SIGNIFICANCE, o.threshold("global", "bonferroni", "fdr"), o.SEED, *i.TABLE, i.SPACING, *i.COLOURS),
    ),
    _method(
        "classify",
        PREDICTION,
        "Carry labels to new points or pixels.",
        "Classify by densities at many pairs of scales (after Ghosh, Chaudhuri and Sengupta 2006). The first INPUT is "
        "labelled, and the second is to be. They are tables, or observations, the first of which "
        "--groups was made from.",
        f"{POINTS}/labelled.csv {POINTS}/unlabelled.csv --groups kind",
        "labelling:run_classify",
        o.column("groups", "The column of known labels, or a segmentation.  [default: label or group]").but(
            metavar="COLUMN|PRODUCT"
        ),
        o.choice("base", "Kernel densities, or nearest neighbours.", "kernel", "knn"),
        *(o.SIGNIFICANCE, o.SEED, *i.TABLE, *i.COLOURS[:2], i.QUALITY, *i.ARCHIVE),
    ),
    _method(
        "lasso",
        PREDICTION,
        "Which columns predict another, at each penalty.",
        "Map the signs of the LASSO's coefficients over its penalty (after Pasanen et al. 2014). The plain map only "
        "describes; --bayes flags the credible ones. INPUT is a table.",
        f"{POINTS}/predictors.csv --y irradiance --bayes",
        "tables:run_lasso",
        o.column("y", "The column to predict.  [default: y, or the last]"),
        i.flag("bayes", "Sample the Bayesian LASSO's posterior at each penalty."),
        i.NUMBERS.but(name="penalties", help="For centred columns of length 1.", metavar="P,..."),
        o.choice(
            "rule", "How draws become classes; band holds over the map.", "band", "band-row", "joint", "pointwise"
        ),
        *(o.CREDIBILITY, o.DRAWS.but(default="500"), o.SEED, *i.TABLE),
    ),
)
