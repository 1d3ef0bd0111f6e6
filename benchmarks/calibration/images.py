from functools import cache

import cv2
import numpy as np

from calibration import Case
from solarseg_cli.aia.instrument import CHANNELS
from solarseg_cli.scalespace import images as im

SIDE = 128
Y, X = np.mgrid[:SIDE, :SIDE] - SIDE // 2
R = np.hypot(X, Y)
BLOB = np.exp(-(R**2) / 32)
LINE = np.exp(-(X**2) / 8)
SMALL = np.s_[32:96, 32:96]  # for the methods that make hundreds of draws
BAND = CHANNELS[94]  # the largest gain, and so the fewest photons
INSTRUMENT = {"noise": "poisson", "gain": BAND.gain_dn_per_photon, "read_noise": np.hypot(BAND.read_noise_dn, 12**-0.5)}


def white(random, side=SIDE):
    return random.normal(size=(side, side))


def aia(random, level, side=SIDE):
    """Whole DN, from photons and read noise."""
    photons = random.poisson(np.broadcast_to(level, (side, side)) / BAND.gain_dn_per_photon)
    return np.rint(photons * BAND.gain_dn_per_photon + BAND.read_noise_dn * white(random, side))


def resampled(image):
    """Bilinear, with a roll, so that every fraction of a pixel occurs."""
    turn = cv2.getRotationMatrix2D((0, 0), 1.0, 1.0)
    return cv2.warpAffine(image, turn, image.shape, flags=cv2.INTER_LINEAR, borderValue=np.nan)


def blurred(random, sd=2):
    return cv2.GaussianBlur(white(random, SIDE + 10 * sd), (0, 0), sd)[5 * sd : -5 * sd, 5 * sd : -5 * sd] * 3.5 * sd


def with_gaps(random, image):
    """A missing disc, a missing column, a missing corner and scattered missing pixels."""
    y, x = np.indices(image.shape) / len(image)
    lost = (np.hypot(x - 0.3, y - 0.35) < 0.08) | (x + y > 1.7) | (random.random(image.shape) < 0.001)
    lost[:, 2 * len(image) // 3] = True
    return np.where(lost, np.nan, image)


def ragged(side):
    y, x = np.indices((side, side))
    return (x // 7 + y // 5) % 3 == 0


def any_flag(found):
    return found.flagged.any()


def any_band(found):
    """The last row is the image's mean, which in a flat field is not zero."""
    return found.flagged[:-1].any()


def lists(found, kind, x=SIDE // 2, y=SIDE // 2, within=4):
    own = found.features
    return bool(((own["kind"] == kind) & (np.hypot(own["x"] - x, own["y"] - y) <= within)).any())


def along_line(found, kind):
    return bool(((found.features["kind"] == kind) & (np.abs(found.features["x"] - SIDE // 2) <= 2)).any())


def nulls(name, method, side, flagged=any_flag, pair=False, quick=20):
    """The four that every method for images must pass."""

    def case(data, make, **options):
        def trial(random):
            return flagged(method(*(make(random) for _ in range(1 + pair)), **options))

        return Case(name, f"{data}, {side}²", trial, quick=quick)

    return [
        case("white noise", lambda r: white(r, side)),
        case("AIA 94 Å, flat at 1 DN", lambda r: aia(r, 1, side), **INSTRUMENT),
        case("AIA 94 Å, flat at 1000 DN", lambda r: aia(r, 1000, side), **INSTRUMENT),
        case("noise about 100 with gaps and a mask", lambda r: with_gaps(r, 100 + white(r, side)), mask=ragged(side)),
    ]


def sized_blob(random):
    own = im.difference(white(random), 2 * BLOB + white(random), peaks=True).features
    return bool(((np.hypot(own["x"] - 64, own["y"] - 64) < 4) & (np.abs(np.log(own["size"] / 4)) < np.log(1.5))).any())


def scene_twice(random):
    scene = 20 + 2000 * BLOB + 300 * LINE
    first, second = aia(random, scene), aia(random, scene / 20) * 20
    return any_flag(im.difference(first, second, exposures=(1, 1 / 20), **INSTRUMENT))


def ratio_change(random, factors):
    level = 30 + 200 * np.exp(-(R[SMALL][8:-8, 8:-8] ** 2) / 200)
    images = [aia(random, level * factor, 48) for factor in factors]
    return im.ibsizer_transform(images, **INSTRUMENT)


def dark_blob_on_plateau(random):
    found = im.mrbsizer((5 * (R < 40) - 3 * BLOB)[16:-16, 16:-16] + white(random, 96))
    return found.classes[1, 48, 48] == -1


@cache
def bump_on_sphere():
    """Centred on longitude 0."""
    latitude, longitude = np.radians(np.mgrid[-87:90:6, 3:360:6])
    return 3 * np.exp(-(np.arccos(np.cos(latitude) * np.cos(longitude)) ** 2) / (2 * 0.25**2))


def one_bump(random):
    own = im.mrbsizer(bump_on_sphere() + random.normal(size=(30, 60)), sphere=True).features
    return np.count_nonzero(own["kind"] == "bright") == 1


IMAGES = [
    *nulls("s3", im.s3, SIDE),
    Case("s3", "AIA 94 Å at 10 DN, resampled", lambda r: any_flag(im.s3(resampled(aia(r, 10)), **INSTRUMENT))),
    Case("s3", "white noise, resampled", lambda r: any_flag(im.s3(resampled(white(r))))),
    Case("s3", "noise that triples across a line", lambda r: any_flag(im.s3(white(r) * (1 + 2 * (X > 0))))),
    Case("s3", "noise blurred by 2 pixels", lambda r: any_flag(im.s3(blurred(r)))),
    Case("s3", "noise blurred by 4 pixels", lambda r: any_flag(im.s3(blurred(r, 4))), quick=8),
    Case("s3", "counts of mean 0.05", lambda r: any_flag(im.s3(r.poisson(0.05, X.shape))), quick=8),
    Case("s3 --noise isotropic", "noise blurred by 2 pixels", lambda r: any_flag(im.s3(blurred(r), noise="isotropic"))),
    Case("s3", "blob of height 2, sd 4", lambda r: lists(im.s3(2 * BLOB + white(r)), "peak"), True, quick=8),
    Case("s3", "line of height 2, sd 2", lambda r: along_line(im.s3(2 * LINE + white(r)), "ridge"), True, quick=8),
    *nulls("difference", im.difference, SIDE, pair=True),
    Case("difference", "one scene of 20 to 2300 DN, exposures 20 to 1", scene_twice),
    Case(
        "difference",
        "disc of radius 20 dimmed by 0.5",
        lambda r: (im.difference(white(r), white(r) - 0.5 * (R < 20)).classes[:, 64, 64] == -1).any(),
        True,
        quick=8,
    ),
    Case("difference --peaks", "blob, sized within a factor 1.5", sized_blob, True, quick=8),
    *nulls("bmula", im.bmula, SIDE, quick=10),
    Case(
        "bmula", "line of depth 12, sd 2", lambda r: along_line(im.bmula(white(r) - 12 * LINE), "valley"), True, quick=8
    ),
    *nulls("ibsizer", im.ibsizer, 64, pair=True, quick=8),
    Case("ibsizer", "white noise, 64², 40 draws", lambda r: any_flag(im.ibsizer(white(r, 64), draws=40)), quick=8),
    Case(
        "ibsizer",
        "a dimming beside a blob of height 1000, 64²",
        lambda r: (im.ibsizer(1000 * BLOB[SMALL] + white(r, 64)).classes == -1).any(),
        quick=6,
    ),
    Case(
        "ibsizer",
        "blob of height 2, sd 4, 64²",
        lambda r: im.ibsizer(2 * BLOB[SMALL] + white(r, 64)).classes[1, 32, 32] == 1,
        True,
        quick=6,
    ),
    Case(
        "ibsizer",
        "disc of −0.3, radius 30, 80²",
        lambda r: (im.ibsizer(white(r, 80) - 0.3 * (R[24:-24, 24:-24] < 30)).classes[:, 40, 40] == -1).any(),
        True,
        quick=6,
    ),
    Case("ibsizer --transform ratio", "both bands tripled", lambda r: any_flag(ratio_change(r, (1, 1, 3, 3))), quick=6),
    Case(
        "ibsizer --transform ratio",
        "one band raised by 5 %",
        lambda r: (ratio_change(r, (1, 1, 1.05, 1)).classes == 1).any(),
        True,
        quick=5,
    ),
    *nulls("mrbsizer", im.mrbsizer, 64, any_band, quick=8),
    Case("mrbsizer", "blob of depth 3 on a plateau of 5, 96²", dark_blob_on_plateau, True, quick=5),
    Case(
        "mrbsizer --sphere",
        "white noise, 60 × 30",
        lambda r: any_flag(im.mrbsizer(r.normal(size=(30, 60)), sphere=True)),
        quick=6,
    ),
    Case("mrbsizer --sphere", "bump across longitude 0, listed once", one_bump, True, quick=5),
]

CORNERS = 6 * np.array([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]])
CENTRES = np.random.default_rng(0).normal(size=(8, 4)) * 0.8  # as k-means might place them in one Gaussian


def flag_within(found, units=1):
    """Further than three bandwidths from the edges of the unit cube, at which the density does fall."""
    places = np.meshgrid(*(axis.values for axis in found.position), indexing="ij")
    depth = np.min([np.minimum(place, 1 - place) for place in places], axis=0)
    return any(
        (row & (depth > 3 * width * units)).any() for row, width in zip(found.flagged, found.scale.values, strict=True)
    )


def two_clusters(random):
    found = im.s3_points(random.normal(size=(2000, 2)) + np.outer(np.arange(2000) % 2, [5, 0]))
    between = found.classes[
        :, *(np.abs(axis.values - at).argmin() for axis, at in zip(found.position, (0, 2.5), strict=True))
    ]
    return lists(found, "peak", 0, 0, 1) and lists(found, "peak", 5, 0, 1) and 13 in between and between[-1] == 15


def stations(random):
    places = random.random((1200, 2))
    return places[np.hypot(*(places - 0.3).T) > 0.2][:1000]


def field_of(random, height):
    places = stations(random)
    bump = height * np.exp(-((places - 0.7) ** 2).sum(axis=1) / (2 * 0.12**2))
    return im.scattered(places, 5 + bump + random.normal(size=len(places)))


def uneven_field(random):
    places = stations(random)
    return any_flag(im.scattered(places, random.normal(size=len(places)) * (1 + 2 * (places[:, 0] > 0.5))))


def counted_field(random):
    places = stations(random)[:400]
    return any_flag(im.scattered(places, random.poisson(3, 400), family="poisson"))


def modes(points):
    return len(im.features(points).features["kind"])


def ball(random):
    points = random.normal(size=(500, 5))
    return (points / np.linalg.norm(points, axis=1, keepdims=True))[:, :3]


def noisy_line(random):
    points = random.normal(size=(500, 3)) + np.outer(random.uniform(0, 30, 500), [1, 0, 0])
    effective = im.dimension(points).info["effective"]
    return effective[0] == 3 and 1 in (effective[-1], *im.dimension(points, bandwidths=[10]).info["effective"])


def two_spreads(random, count):
    labels = np.arange(count) % 2
    return random.normal(size=(count, 2)) * (1 + 2 * labels[:, None]), labels


def near_best_error(random):
    """The best rule of all, which no pair of bandwidths beats, is a circle."""
    (points, labels), (queries, truth) = two_spreads(random, 400), two_spreads(random, 600)
    guessed = im.classify(points, labels, queries).features["label"].astype(int)
    best = (queries**2).sum(axis=1) > 9 * np.log(9) / 4
    return np.mean(guessed != truth) < np.mean(best != truth) + 0.03


def identical_classes(random):
    return any_flag(im.classify(random.normal(size=(200, 2)), np.arange(200) % 2, random.normal(size=(12, 2))))


def regression_of(random, size):
    x, truth = random.normal(size=(100, 50)), np.zeros(50)
    truth[:3] = size, -size, size
    return im.lasso(x, x @ truth + random.normal(size=100), bayes=True).classes, np.sign(truth)


def just_those_three(random):
    classes, truth = regression_of(random, 1)
    return (classes == truth).all(axis=1).sum() >= 2


def flipped_signs(random):
    points = random.normal(size=(500, 9))
    points[:, 4] = points[:, 3] * random.choice([-1, 1], 500)
    return im.multinormal(points).classes[1].any()


def in_cell(points):
    return ((points[:, None] - CENTRES) ** 2).sum(axis=-1).argmin(axis=1) == 0


def one_cell(random):
    points = random.normal(size=(3000, 4))
    return any_flag(im.multinormal(points[in_cell(points)][:300], inside=in_cell))


def two_groups(random, shift):
    points, groups = random.normal(size=(100, 40)), np.arange(100) % 2
    points[groups == 1, 12:27] += shift
    return im.multinormal(points, groups).classes


POINTS = [
    Case(
        "s3 --points",
        "2000 uniform points, 3h from the edges",
        lambda r: flag_within(im.s3_points(r.random((2000, 2)))),
        quick=10,
    ),
    Case("s3 --points", "two clusters: peaks, a saddle, one peak", two_clusters, True, quick=5),
    Case("scattered", "1000 positions round a hole", lambda r: any_flag(field_of(r, 0)), quick=6),
    Case("scattered", "noise that triples across a line", uneven_field, quick=5),
    Case("scattered --family poisson", "400 counts of mean 3", counted_field, quick=5),
    Case("scattered", "bump of height 2", lambda r: lists(field_of(r, 2), "peak", 0.7, 0.7, 0.12), True, quick=5),
    Case(
        "features",
        "2000 uniform points, 3h from the edges",
        lambda r: flag_within(im.features(r.random((2000, 2))), 12**-0.5),
        quick=10,
    ),
    Case(
        "features",
        "a second mode in one Gaussian, n = 10,000",
        lambda r: modes(r.normal(size=(10_000, 2))) > 1,
        quick=10,
    ),
    Case(
        "features",
        "four clusters in a cube",
        lambda r: modes(r.normal(size=(4000, 3)) + np.tile(CORNERS, (1000, 1))) == 4,
        True,
        quick=5,
    ),
    Case("dimension", "500 points that fill a 3-ball", lambda r: any_flag(im.dimension(ball(r)))),
    Case("dimension", "500 Gaussian points in 3-D", lambda r: any_flag(im.dimension(r.normal(size=(500, 3))))),
    Case("dimension", "100 Gaussian points in 3-D", lambda r: any_flag(im.dimension(r.normal(size=(100, 3))))),
    Case("dimension", "a noisy line: 3 at small radii, 1 at large", noisy_line, True, quick=5),
    Case("classify", "identical classes", identical_classes),
    Case("classify", "N(0, I) and N(0, 9I), within 0.03 of the least error", near_best_error, True, quick=10),
    Case("lasso --bayes", "n = 100, p = 50, no effect", lambda r: regression_of(r, 0)[0].any(), quick=6),
    Case("lasso --bayes", "three effects of ±1, and no other", just_those_three, True, quick=5),
    Case(
        "multinormal",
        "correlated Gaussians, n = 100, p = 20",
        lambda r: any_flag(im.multinormal(r.normal(size=(100, 20)).cumsum(axis=1))),
    ),
    Case("multinormal", "one k-means cell of a Gaussian", one_cell, quick=10),
    Case("multinormal", "normal margins, with random signs", flipped_signs, True, quick=10),
    Case("multinormal --groups", "two like groups", lambda r: two_groups(r, 0).any()),
    Case(
        "multinormal --groups", "a shift of 0.3 in 15 columns", lambda r: two_groups(r, 0.3)[3:].any(), True, quick=10
    ),
]

CASES = [*IMAGES, *POINTS]
