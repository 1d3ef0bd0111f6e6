"""The options that these methods share."""

from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.pipeline import settings
from solarseg_cli.pipeline.parsing import bounded, one_of, squeezed, whole
from solarseg_cli.pipeline.sizer import options as o
from solarseg_cli.pipeline.sizer.registry import Option


def width(text: str) -> tuple[float, bool]:
    """The number, and whether it is in arcsec."""
    parts = settings.WIDTH.fullmatch(squeezed(text))
    if not parts or not 0 < float(parts[1]) < 1e300:
        raise ValueError("must be positive numbers, such as 2,4 for pixels or 3arcsec,6arcsec")
    return float(parts[1]), bool(parts[2])


def _band(text: str) -> int:
    band = squeezed(text).removesuffix("a").removesuffix("å").lstrip("0")
    if band not in map(str, BANDS):
        raise ValueError(f"must be one of {', '.join(map(str, BANDS))}")
    return int(band)


def _limits(text: str) -> tuple[float, ...]:
    try:
        edges = settings.split_cutout(text)[0]
    except ValueError:
        raise ValueError("must be X0:X1,Y0:Y1") from None
    return tuple(edges)


def _prior(text: str) -> float | str:
    return "auto" if text.lower() == "auto" else bounded(least=0, most=1e15)(text)


def _planes(text: str) -> bool | None:
    """YAML and Python turn yes and no into True and False."""
    return {"yes": True, "no": False}.get(one_of("auto", yes=("true",), no=("false",))(text))


def levels(text: str) -> str | tuple[float, ...]:
    return text.lower() if text.lower() in ("auto", "auto3") else o.several(bounded(above=0))(text)


def as_in_segment(name: str, text: str, metavar: str) -> Option:
    return Option(name, text, settings.PARSERS[name.replace("-", "_")], None, metavar, "own")


def flag(name: str, text: str) -> Option:
    return Option(name, text, flag=True)


def own(name: str, text: str, metavar: str) -> Option:
    return Option(name, text, metavar=metavar, role="own")


def _unrecorded(name: str, text: str, metavar: str) -> Option:
    return own(name, text, metavar).but(recorded=False)


# Where an image comes from is not part of the recipe, and a mirror's address may hold a password.
ARCHIVE = (
    _unrecorded("source", "The archive for a time: synoptic, nrt or level1.  [default: synoptic, else nrt]", "NAME"),
    _unrecorded("within", "How far from a time its image may be.  [default: 10min]", "DURATION"),
    _unrecorded("data-dir", "Where downloads go.  [default: solarseg/data in the user's cache]", "PATH"),
    _unrecorded("deadline", "For each download, with its retries.  [default: 2min]", "DURATION"),
    _unrecorded("base-url", "A mirror of the synoptic archive.", "URL"),
    _unrecorded("jsoc-url", "A mirror of JSOC, for level1.", "URL"),
)
MOVIE = _unrecorded("movie", "Also write an animation through the scales, as .gif or .mp4.", "FILE")

MASK = Option(
    "mask",
    "Pixels to test: all, disk, off-limb, coronal-hole, 'r<R', a FITS image or PRODUCT:1,3. Repeat it to intersect.",
    lambda text: settings.PARSERS["mask"](text)[0],
    metavar="MASK",
    role="own",
    multiple=True,
)
CUTOUT = as_in_segment("cutout", "A box in zero-based, half-open pixels, or with arcsec after it.", "X0:X1,Y0:Y1")
QUALITY = as_in_segment("ignore-quality", "QUALITY bits to tolerate, beside the harmless ones.", "BITS")
BAND = Option("band", "The band of a time, folder or cube.  [default: the only one, or 193]", _band, None, "N", "own")
HDU = own("hdu", "The HDU of a FITS file, by name or number; it is then not taken as AIA's.", "NAME")
WIDTHS = Option(
    "bandwidths",
    "Gaussian standard deviations, in pixels or as 3arcsec.  [default: 1.5 to a tenth of the side, by factors of √2]",
    o.several(width),
    metavar="H1,H2,...",
    role="own",
)
NOISE = (
    o.choice(
        "noise",
        "The noise model.  [default: instrument for AIA, given with --error, else auto]",
        *("instrument", "auto", "constant", "local", "isotropic", "given", "poisson"),
        default=None,
    ).but(role="own"),
    own("error", "The standard deviation of a pixel: a number, or an image.", "SD|FILE"),
    Option(
        "gain",
        "For poisson noise: the variance per unit of the image.  [default: 1]",
        bounded(above=0),
        None,
        "G",
        "own",
    ),
    Option("read-noise", "For poisson noise: the deviation at 0.", bounded(least=0), None, "SD", "own"),
    CUTOUT.but(name="noise-region", help="A quiet box in which to fit the noise, as --cutout."),
)
MIN_CONTRAST = Option("min-contrast", "List only features of this contrast or more.", bounded(least=0), "0", "C")
PLANES = Option("planes", "Keep the float planes; auto does up to 4 million cells.", _planes, "auto", "auto|yes|no")
STREAMLINES = flag("streamlines", "Draw the gradient's streamlines at every scale, and not at one.").but(role="own")
IMAGE = (BAND, HDU, MASK, CUTOUT, *NOISE, MIN_CONTRAST, PLANES, o.SEED, o.PALETTE, MOVIE, QUALITY, *ARCHIVE)

RESAMPLES = o.RESAMPLES.but(default="200")
FIELD = (
    o.SIGNIFICANCE,
    o.choice(
        "threshold",
        "How to allow for the many tests; field and simulate-global hold the level over the map.",
        *("field", "field-row", "blocks", "pointwise", *o.SIMULATED_RULES),
    ),
    RESAMPLES,
)
_RULE = o.choice("rule", "", "band", "band-row", "joint", "pointwise")
POSTERIOR = (
    Option(
        "rule",
        "How draws become classes: band (over all scales), band-row, joint or pointwise. A list adds more maps.",
        o.several(_RULE.parse),
        "band",
        "NAME,...",
    ),
    o.CREDIBILITY,
    o.DRAWS.but(default=None, help="Posterior draws.  [default: 200; for band, down to 40 on a large image]"),
    Option(
        "prior-weight",
        "The weight of the prior on roughness, or auto.  [default: auto for constant noise, else 0]",
        _prior,
        metavar="WEIGHT",
    ),
)
AGAINST_MODEL = flag("against-model", "The first input is a model of the second, without noise.").but(role="own")

X, Y = (
    o.column(name, f"The column of {name}.  [default: {name}, or the {nth}]")
    for name, nth in (("x", "first"), ("y", "second"))
)
CELLS = Option("cells", "The grid's size along each axis.", o.several(whole(8, 2001)), None, "N,...")
LIMITS = Option("limits", "The grid's extent.  [default: that of the points]", _limits, None, "X0:X1,Y0:Y1")
NUMBERS = Option("bandwidths", "", o.several(bounded(above=0)), None, "H1,H2,...")
COLUMNS = own("columns", "The columns of a table.  [default: all that hold numbers]", "A,B,...")
TABLE = (COLUMNS, o.HDU, o.PALETTE)
COLOURS = (
    MASK.but(help=MASK.help.replace("to test", "of an observation to use") + "  [default: r<1.2]"),
    CUTOUT,
    as_in_segment("bands", "Two or more bands.  [default: all six]", "LIST"),
    as_in_segment("sigma", "Gaussian smoothing, as in segment.  [default: 3arcsec]", "WIDTH"),
    as_in_segment("beta", "The transform's power.  [default: 0.3]", "B"),
    as_in_segment("gamma", "The transform's pseudo-count.  [default: 0.5]", "G"),
    QUALITY,
    *ARCHIVE,
)
SPACING = Option(
    "spacing", "Pixels between those used.  [default: four times --sigma]", whole(1, 4096), None, "N", "own"
)
