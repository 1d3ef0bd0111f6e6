"""The methods for images, on arrays: against plain formulas and planted truths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage, special

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import images as im
from solarseg_cli.scalespace.credibility import credible
from solarseg_cli.scalespace.images import bases, cosines, limits, posteriors, relief, shapes, stencils
from solarseg_cli.scalespace.images.judging import Judging

Y, X = np.mgrid[:128, :128] - 64
R = np.hypot(X, Y)
BLOB = np.exp(-(R**2) / 32)


def noise(seed=0, shape=(128, 128)):
    return np.random.default_rng(seed).normal(size=shape)


def kinds(found):
    return found.features["kind"].tolist()


@pytest.mark.parametrize(("shape", "width"), [((61, 83), 2.0), ((700, 560), 20.0)])
def test_derivatives_and_their_errors_are_those_of_direct_convolution(shape, width):
    """The second is computed on a coarser lattice, and interpolated."""
    image, error = noise(1, shape), 1 + np.sin(np.arange(shape[1]) / 30) ** 2 * np.ones(shape)
    found, edge = im.s3(image, bandwidths=[width], error=error), int(6 * width)
    inner, tolerance = np.s_[edge:-edge, edge:-edge], 1e-5 if width < 3 else (700 / 512 / width) ** 2
    u = np.arange(-edge, edge + 1) / width
    bell = np.exp(-u * u / 2) / np.exp(-u * u / 2).sum()
    taps = bell, -u * bell / width, (u * u - 1) * bell / width**2

    def convolved(plane, down, across):
        return ndimage.convolve1d(ndimage.convolve1d(plane, down, axis=0), across, axis=1)[inner]

    dx, dy = convolved(image, taps[0], taps[1]), convolved(image, taps[1], taps[0])
    vx, vy = convolved(error**2, taps[0] ** 2, taps[1] ** 2), convolved(error**2, taps[1] ** 2, taps[0] ** 2)
    for ours, plain in [
        (found.smooth, convolved(image, bell, bell)),
        (found.arrays["gradient_x"], dx),
        (found.arrays["gradient_statistic"], dx**2 / vx + dy**2 / vy),
    ]:
        assert np.abs(ours[0][inner] - plain).max() < tolerance * np.ptp(plain)


def test_the_law_of_the_curvature_statistic():
    random = np.random.default_rng(0)
    xx, yy = random.multivariate_normal([0, 0], [[3, 1], [1, 3]], 200_000).T
    largest = np.abs(xx + yy) / 2 + np.hypot((xx - yy) / 2, random.normal(size=200_000))
    for level in (3.837, 5.339):
        assert limits.CURVATURE.tail(level) == pytest.approx(np.mean(largest > level), rel=0.06)


def test_field_thresholds_are_near_simulated_ones():
    options = {"bandwidths": [2, 4], "error": 1.0}
    field, simulated = (
        im.s3(noise(0, (64, 64)), threshold=rule, resamples=400, **options) for rule in ("field", "simulate-global")
    )
    assert field.threshold == pytest.approx(simulated.threshold, rel=0.06)
    pair = noise(0, (64, 64)), noise(1, (64, 64))
    field, simulated = (
        im.difference(*pair, threshold=rule, resamples=400, **options) for rule in ("field-row", "simulate-row")
    )
    assert field.threshold == pytest.approx(simulated.threshold, rel=0.06)


def test_the_published_threshold_flags_noise():
    assert sum(im.s3(noise(k), bandwidths=[2], threshold="blocks").flagged.any() for k in range(20)) >= 6


@pytest.mark.parametrize("height", [2, 200, -2, -200])
def test_a_blob_and_a_line_are_each_listed_once(height):
    own = im.s3(height * BLOB + noise(), noise="constant").features
    assert own["kind"].tolist() == ["peak" if height > 0 else "hole"]
    assert (own["x"][0], own["y"][0]) == pytest.approx((64, 64), abs=2)
    assert (own["size"][0], own["amplitude"][0]) == pytest.approx((4, height), rel=0.3)
    line = im.s3(height * np.exp(-((X - Y / 2) ** 2) / 10) + noise(), noise="constant")
    assert kinds(line) == ["ridge" if height > 0 else "valley"]
    assert line.features["size"][0] == pytest.approx(2, rel=0.45)


def test_features_are_ranked_by_contrast():
    heights, scene = {(30, 30): 300, (30, 90): 40, (90, 60): 100}, np.full((128, 128), 100.0)
    for (y, x), height in heights.items():
        scene += height * np.roll(BLOB, (y - 64, x - 64), (0, 1))
    own = im.s3(scene + noise(), bandwidths=[2, 2.8, 4, 5.6]).features
    assert list(zip(own["y"], own["x"], strict=True))[:3] == [(30, 30), (90, 60), (30, 90)]
    assert own["contrast"][:3] == pytest.approx([300 / 250, 100 / 150, 40 / 120], rel=0.1)
    assert len(kinds(im.s3(scene + noise(), bandwidths=[2, 2.8, 4, 5.6], min_contrast=0.5))) == 2


@pytest.mark.parametrize("method", [im.s3, im.bmula])
def test_a_plane_has_a_gradient_and_no_curvature(method):
    found = method(30.0 * X + 10 * Y + noise())
    assert set(np.unique(found.classes)) == {shapes.SLOPE, 2}
    assert np.median(found.arrays["direction"][3][found.flagged[3]]) == 1 + round(np.degrees(np.arctan(1 / 3)) / 2)


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([1e-20, 1e-3, 7.0, 1e27]), st.floats(-1e4, 1e4))
def test_classes_follow_scaling_negation_and_transposition(seed, factor, shift):
    image = (3 * BLOB + noise(seed))[30:100, 20:110]
    classes = im.s3(image, noise="constant").classes
    assert (classes == shapes.PEAK).any()
    assert np.mean(im.s3((image + shift) * factor, noise="constant").classes == classes) > 0.999
    assert np.mean(im.s3(image.T, noise="constant").classes.transpose(0, 2, 1) == classes) > 0.999
    assert np.mean(im.s3(-image, noise="constant").classes == np.where(classes > 10, 26 - classes, classes)) > 0.999


@pytest.mark.parametrize("level", [0, 5, 0.1, 1e20])
@pytest.mark.filterwarnings("error")
def test_a_constant_image_has_no_flag(level):
    image = np.full((32, 40), level)
    for found in (im.s3(image), im.bmula(image), im.difference(image, image), im.ibsizer(image, image)):
        assert not found.flagged.any()
    assert not im.mrbsizer(image).flagged[:-1].any()


def test_one_huge_pixel_disturbs_nothing_far_off():
    image = noise()
    image[20, 20] = 1e9
    assert not im.s3(image, bandwidths=[1.5, 2], noise="constant").flagged[:, 50:].any()


def test_noise_of_whole_numbers_is_measured():
    assert im.s3(np.rint(2.5 * noise()), noise="constant").info["noise_parameters"]["sd"] == pytest.approx(
        2.52, rel=0.03
    )


def test_blurred_noise_needs_its_correlation():
    image = ndimage.gaussian_filter(noise(), 2, mode="wrap")
    fitted = im.s3(image, noise="isotropic").info["noise_parameters"]
    assert (fitted["shape"], fitted["length"]) == ("gaussian", pytest.approx(4, rel=0.1))
    assert im.s3(image, noise="constant").flagged.any()
    found = im.s3(image + 3 * BLOB, noise_region=np.s_[:40, :], threshold="simulate-row", resamples=40, bandwidths=[3])
    assert found.classes[0, 64, 64] == shapes.PEAK


@pytest.mark.parametrize(("blur", "height"), [(1, 10), (1, 100), (4, 0)])
def test_blurred_noise_is_measured_under_a_smooth_scene_and_when_it_is_broad(blur, height):
    image = ndimage.gaussian_filter(noise(), blur, mode="wrap") * 2 * np.sqrt(np.pi) * blur
    found = im.s3(image + height * np.sin(X / 14) * np.sin(Y / 14), bandwidths=[3]).info["noise_parameters"]
    assert (found["sd"], found["length"]) == pytest.approx((1, 2 * blur), rel=0.2)


@pytest.mark.parametrize(("height", "sd"), [(300, 4), (100, 7)])
def test_a_crowd_of_blobs_is_not_blurred_noise(height, sd):
    places = np.random.default_rng(0).uniform(-64, 64, (30, 2))
    crowd = sum(height * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * sd**2)) for x, y in places)
    assert kinds(im.s3(crowd + noise(), bandwidths=[2])).count("peak") >= 10


def test_a_few_photons_a_pixel_are_poisson_noise():
    random = np.random.default_rng(0)
    flat, source = random.poisson(0.02, (2, *X.shape)), random.poisson(0.02 + 2 * BLOB)
    assert not im.s3(flat[0]).flagged.any()
    assert im.s3(flat[0], noise="constant").flagged.any()
    assert not im.difference(*flat).flagged.any()
    assert kinds(im.s3(source)) == ["peak"]
    assert im.s3((R < 20).astype(int), bandwidths=[3]).info["noise"] != "poisson"


def test_the_ringing_of_a_penalty_is_no_feature():
    assert kinds(im.bmula(3000 * BLOB + noise())) == ["peak"]
    found = im.ibsizer(1000 * BLOB - 2 * np.roll(BLOB, 45, 1) + noise(), draws=40)
    assert sorted(zip(kinds(found), found.features["x"].round(-1), strict=True)) == [
        ("brightening", 60),
        ("dimming", 110),
    ]
    assert not (found.classes[:, R < 25] == -1).any()


def test_borders_and_gaps_are_not_tested_but_a_lone_bad_pixel_is_bridged():
    image = noise()
    image[R < 10], image[30, 90] = np.nan, np.nan
    fine, wide = im.s3(image, bandwidths=[2, 5]).classes == 2
    for untested, width in ((fine, 2), (wide, 5)):
        assert untested[: 3 * width].all()
        assert untested[9 + 3 * width > R].all()
        assert not untested[(12 + 3 * width < R) & (R < 36)].any()
    assert fine[30, 94]
    assert wide[30, 90]
    assert not wide[30, 91]


def test_a_mask_and_a_window_choose_after_smoothing():
    image, options = 4 * BLOB + noise(), {"bandwidths": [2, 4], "error": 1.0}
    whole, part = im.s3(image, **options), im.s3(image, mask=X >= -3, window=np.s_[50:80, 40:90], **options)
    assert part.smooth == pytest.approx(whole.smooth[:, 50:80, 40:90], abs=1e-5)
    assert np.array_equal(part.classes[0] == 2, X[50:80, 40:90] < -3)
    assert (part.features["x"][0], part.features["y"][0]) == (whole.features["x"][0] - 40, whole.features["y"][0] - 50)


def test_a_large_map_has_no_float_planes_unless_asked():
    image = noise(0, (520, 520))
    large = im.difference(image, -image, bandwidths=np.geomspace(20, 50, 15))
    assert large.estimate is None
    assert im.s3(noise(), planes=False).smooth is None


def test_a_dimming_is_flagged_where_its_gradient_is_not():
    first, second = noise(1), noise(2) - 0.5 * (R < 20)
    found = im.difference(first, second)
    assert (found.classes[-2, 64, 64], kinds(found)) == (-1, ["dimming"])
    assert not im.s3(second - first).arrays["direction"][:, 64, 64].any()
    exact = im.difference(np.zeros_like(second), second, exposures=(np.inf, 1), error=1.0)
    assert exact.sd == pytest.approx(im.difference(first, second, error=1.0).sd / np.sqrt(2), rel=1e-5)


def test_bmulas_exact_variances_are_those_of_its_draws():
    dy, dx, dyy, dxy, dxx = stencils.centred_draws(20.0, 0)
    pooled = (dxx.var() / 3 + dxy.var() + dyy.var() / 3 + np.mean(dxx * dyy)) / 4
    assert stencils.exact_variances(stencils.TILE, 20.0) == pytest.approx((dy.var(), dx.var(), pooled), rel=0.03)


def test_streamed_rules_are_the_rules_for_stored_draws():
    draws = BLOB[54:74, 52:76] + noise(0, (120, 20, 24)) * 0.2
    found = im.mrbsizer(draws, levels=[3.0], rule=["band-row", "joint", "pointwise"])
    coarse = cosines.inverse(cosines.forward(draws), 1 / (1 + 3 * cosines.roughness((20, 24))), (20, 24))
    band = (coarse - draws.mean(axis=(1, 2), keepdims=True)).transpose(0, 2, 1)
    for rule, ours in (("band", found.classes), *found.arrays.items()):
        if rule != "image":
            assert np.array_equal(ours[1], credible(band, rule).T)
            assert ours[1].any()


@pytest.mark.parametrize(("weight", "spread"), [(0.05, 30), (200, 2)])
def test_draws_under_uneven_noise_have_the_exact_posterior(weight, spread):
    """The two cases take the two preconditioners."""
    error = np.geomspace(1, spread, 12) * np.ones((10, 1))
    image = noise(0, (10, 12)) * error
    line = [np.diff(np.eye(n), axis=0).T @ np.diff(np.eye(n), axis=0) for n in (10, 12)]
    laplacian = np.kron(line[0], np.eye(12)) + np.kron(np.eye(10), line[1])
    covariance = np.linalg.inv(np.diag(error.ravel() ** -2) + weight / np.median(error**2) * laplacian @ laplacian)
    smoother = np.linalg.inv(np.eye(120) + laplacian @ laplacian)
    found = im.ibsizer(image, error=error, prior_weight=weight, bandwidths=[1], draws=1500)
    sd = np.sqrt(np.diag(smoother @ covariance @ smoother))
    assert np.abs((found.estimate.ravel() - smoother @ covariance @ (image / error**2).ravel()) / sd).max() < 0.02
    assert found.sd.ravel() == pytest.approx(sd, rel=0.08)


@pytest.mark.parametrize(("spread", "edge", "tolerance"), [(1, 0, 1e-4), (30, 8, 0.01), (30, 0, 0.1)])
def test_the_deviation_of_a_smoothed_posterior_is_that_of_its_matrix(spread, edge, tolerance):
    """Exact for even noise, and otherwise away from the borders."""
    error = np.geomspace(1, spread, 22) * np.ones((19, 1))
    line = [np.diff(np.eye(n), axis=0).T @ np.diff(np.eye(n), axis=0) for n in error.shape]
    laplacian = np.kron(line[0], np.eye(22)) + np.kron(np.eye(19), line[1])
    smoother = np.linalg.inv(np.eye(error.size) + laplacian @ laplacian)
    sd, inner = np.sqrt(smoother**2 @ error.ravel() ** 2).reshape(error.shape), np.s_[:, edge : 22 - edge]
    found = im.ibsizer(noise(0, error.shape), error=error, bandwidths=[1], draws=20)
    assert found.sd[0][inner] == pytest.approx(sd[inner], rel=tolerance)


@pytest.mark.parametrize("case", ["prior", "blurred", "ratio", "normalised-difference"])
def test_the_formula_for_the_deviation_fits_the_scatter_of_draws(case, monkeypatch):
    def sd():
        if case in ("prior", "blurred"):
            image = noise(0, (64, 64)) + 3 * BLOB[32:96, 32:96]
            image = ndimage.gaussian_filter(image, 1.5) if case == "blurred" else image
            found = im.ibsizer(image, noise="constant" if case == "prior" else "isotropic", draws=150)
        else:
            images = [level * (2 + X[32:96, 32:96] / 32) for level in (100, 300, 200, 150)]
            found = im.ibsizer_transform(images, transform=case, noise="poisson", draws=150)
        return np.sqrt(np.mean(found.sd[:, 16:48, 16:48] ** 2, axis=(1, 2)))

    by_formula, real = sd(), posteriors.Draws
    monkeypatch.setattr(posteriors, "Draws", lambda mean, deviations, *_: real(mean, deviations))
    assert by_formula == pytest.approx(sd(), rel=0.06)


def test_only_the_plain_band_takes_fewer_draws_of_a_large_image():
    large = posteriors.Draws(np.empty((1024, 1024), bool), None, spread=object())
    counts = [Judging.checked(*one, None).count(large) for one in (("band", 0.95), ("band", 0.99), ("joint", 0.95))]
    assert counts == [40, 200, 200]


@pytest.mark.parametrize("turned", [False, True])
def test_a_gap_in_an_oblong_image_is_avoided_alike_on_all_sides(turned):
    image = noise(0, (2400, 300))
    image[1190:1210, 140:160] = np.nan
    classes = im.s3(image.T if turned else image, bandwidths=[12], planes=False).classes[0]
    untested = (classes.T if turned else classes)[1100:1300, 50:250] == 2
    assert [untested[100].sum(), untested[:, 100].sum()] == pytest.approx([14 + 80] * 2, abs=10)


@pytest.mark.parametrize("method", ["s3", "bmula"])
def test_strips_leave_no_seam(method, monkeypatch):
    image = 20 * BLOB + 15 * np.exp(-((Y - 30) ** 2) / 8) - 20 * np.roll(BLOB, -35, 0) + noise()
    whole = getattr(im, method)(image, error=1 + X**2 / 4000)
    monkeypatch.setattr(relief, "STRIP_CELLS", 5 * 128)
    monkeypatch.setenv("SOLARSEG_THREADS", "2")
    strips = getattr(im, method)(image, error=1 + X**2 / 4000)
    assert {"peak", "hole", "ridge"} <= set(kinds(whole))
    assert np.array_equal(whole.classes, strips.classes)
    assert np.array_equal(whole.arrays["direction"], strips.arrays["direction"])
    assert all(np.array_equal(column, strips.features[name]) for name, column in whole.features.items())


def test_a_large_sphere_is_judged_on_a_lattice_that_keeps_its_places():
    latitude, longitude = np.radians(np.mgrid[-89.75:90:0.5, 0.25:360:0.5])
    harmonic, sphere = special.lpmv(2, 5, np.sin(latitude)) * np.sin(2 * longitude), bases.Sphere((360, 720), 8, False)
    coarse = sphere.filter(np.ones((9, 9)), sphere.cells(1))(sphere.forward(harmonic[None]))[0]
    assert np.abs(coarse - harmonic.reshape(36, 10, 72, 10).mean(axis=(1, 3))).max() < 0.003 * harmonic.max()


def test_draws_are_made_a_few_at_a_time():
    deviations = posteriors.seeded(lambda random, size: random.random(size), 256**2, 0)
    first, second = (list(deviations(200)) for _ in range(2))
    assert max(map(len, first)) == 2
    assert np.array_equal(first, second)


@pytest.mark.parametrize("transform", ["ratio", "normalised-difference"])
def test_a_common_factor_leaves_a_transform_blank(transform):
    random, level = np.random.default_rng(0), np.where(X[:48, 40:88] < 15, 60.0, 0.0)
    images = [random.poisson(level * factor) for factor in (1, 2, 3, 6)]
    found = im.ibsizer_transform(images, transform=transform, noise="poisson", draws=100)
    assert not found.flagged.any()
    assert (found.classes[:, :, -5:] == 2).all()
    assert (found.classes[:, :, :10] == 0).all()
    assert (im.difference(images[0], images[2], noise="poisson").classes == 1).any()


def test_bands_add_up_and_show_a_dip_that_levels_hide():
    image = 5 * (R < 40) - 3 * BLOB + noise()
    found = im.mrbsizer(image, prior_weight=0, draws=60)
    assert found.estimate.sum(axis=0) == pytest.approx(image, abs=1e-5)
    assert found.tables["levels"]["penalty_low"].tolist() == [0, 16, 4096, np.inf]
    assert found.classes[1, 64, 64] == -1
    assert not (im.ibsizer(image, draws=60).classes[:, 64, 64] == -1).any()


@pytest.mark.parametrize("sines", [False, True])
def test_a_harmonic_is_shrunk_by_its_degree(sines):
    middles = (2 * np.arange(90)[:, None] + 1) / 90 - 1
    harmonic = special.lpmv(2, 5, middles if sines else np.sin(middles * np.pi / 2)) * np.cos(
        np.arange(60) * np.pi / 15
    )
    sphere = bases.Sphere((90, 60), 12, sines)
    for name, factor in (("penalty", 1 / (1 + 1e-3 * 30**2)), ("heat", np.exp(-30 * 1e-3**0.5 / 2))):
        factors = sphere.factors(bases.smoother(name, 1e-3), (90, 60))
        smooth = sphere.filter(factors, (90, 60))(sphere.forward(harmonic[None]))[0]
        assert np.abs(smooth - factor * harmonic).max() < 0.005 * harmonic.max()


def test_a_bump_on_a_pole_is_one_feature():
    colatitude = np.radians(np.arange(3, 180, 6))[:, None]
    found = im.mrbsizer(3 * np.exp(-(colatitude**2) / 0.15) + noise(0, (30, 60)), sphere=True, draws=60)
    assert kinds(found).count("bright") == 1


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (BadInputError, "2-D", lambda: im.s3(np.zeros(100))),
        (BadInputError, "sides start", lambda: im.s3(np.zeros((5, 100)))),
        (BadInputError, "no pixel", lambda: im.s3(np.full((20, 20), np.nan))),
        (BadInputError, "different shapes", lambda: im.difference(noise(), noise()[1:])),
        (BadInputError, "positive", lambda: im.s3(noise(), error=-1)),
        (UsageError, "bandwidths", lambda: im.s3(noise(), bandwidths=[0.1])),
        (UsageError, "not both", lambda: im.mrbsizer(noise(), levels=[1], bandwidths=[2])),
        (UsageError, "too many", lambda: im.ibsizer(noise(), draws=10**7)),
    ],
)
def test_refusals(error, words, call):
    with pytest.raises(error, match=words):
        call()
