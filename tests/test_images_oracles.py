"""The methods for images against stored results of Marron's S³, R's feature and mrbsizeR."""

import numpy as np
import pytest
from helpers import SHARED

from solarseg_cli.scalespace import images as im
from solarseg_cli.scalespace.images import bands, bases, gaussian, scene, significance

pytestmark = pytest.mark.shared


def oracle(name):
    return np.load(SHARED / "oracles" / f"{name}.npz")


def assert_close(ours, theirs):
    known = np.isfinite(theirs)
    assert np.abs(ours - theirs)[known].max() < 1e-6 * np.ptp(theirs[known])


def assert_same_classes(found, curvature, gradient):
    assert np.mean(np.where(found.classes > 10, found.classes - 10, 0) == curvature) >= 0.99
    assert np.mean((found.arrays["direction"] > 0) == gradient) >= 0.99


PUBLISHED = {"boundary": "mean", "threshold": "blocks"}


def test_s3_with_known_noise():
    peer = oracle("s3/image")
    found = im.s3(peer["image"], bandwidths=peer["h"], error=0.15**0.5, **PUBLISHED)
    assert_close(found.smooth - peer["image"].mean(), peer["smooth"])
    assert_close(found.arrays["gradient_y"], peer["d_i"])
    assert_close(found.arrays["gradient_x"], peer["d_j"])
    assert found.info["gradient_threshold"] == pytest.approx(peer["q_grad"])
    assert_same_classes(found, peer["known_curv_class"], peer["known_grad_signif"])


@pytest.mark.parametrize("row", range(3))
def test_s3_with_the_peers_own_variances(row):
    peer = oracle("s3/image")
    image, width = peer["image"], peer["h"][row]
    found = im.s3(image, bandwidths=[width], error=peer["sigma2_pooled"][row] ** 0.5, **PUBLISHED)
    assert found.sd[0] == pytest.approx(peer["curv_sigma"][row], rel=1e-6)
    assert_same_classes(found, peer["curv_class"][row], peer["grad_signif"][row])
    found = im.s3(image, bandwidths=[width], error=peer["local_sigma2"][row] ** 0.5, **PUBLISHED)
    assert_same_classes(found, peer["local_curv_class"][row], peer["local_grad_signif"][row])

    padded = significance._padded_with_zeros(scene.make_scene(image, {"bandwidths": [width]}, level_only=True))[0]
    hessian = gaussian.Scale(gaussian.Smoother(padded), width).of_scene([(2, 0), (1, 1), (0, 2)])
    for ours, name in zip(hessian, ("d_ii", "d_ij", "d_jj"), strict=True):
        assert_close(ours(gaussian.WHOLE)[padded.window] * padded.unit / width**2, peer[name][row])


def test_s3_of_points():
    peer = oracle("s3/density2d")
    step = np.ptp(peer["limits"][:2]) / 44
    found = im.s3_points(
        peer["points"], bandwidths=peer["h"] * step, cells=(44, 36), limits=peer["limits"], threshold="blocks"
    )
    assert_close(found.smooth, peer["smooth"][:, ::-1])  # its first row is the top one
    assert_close(found.ess, peer["ess"][:, ::-1])
    assert_close(found.arrays["gradient_x"], peer["d_j"][:, ::-1])
    assert_close(found.sd, peer["curv_sigma"][:, ::-1])
    assert found.info["gradient_threshold"] == pytest.approx(peer["q_grad"])
    assert_same_classes(found, peer["curv_class"][:, ::-1], peer["grad_signif"][:, ::-1])


@pytest.mark.parametrize("name", ["d2", "d3"])
def test_features(name):
    peer = oracle(f"feature/{name}")
    found = im.features(
        peer["points"], bandwidths=[1], units=peer["h"], cells=peer["smooth"].shape, threshold="hochberg"
    )
    assert_close(found.smooth[0], peer["smooth"])
    assert_close(found.statistic[0], peer["wald_curv"])
    assert_close(found.arrays["gradient_statistic"][0], peer["wald_grad"])
    assert np.array_equal(found.classes[0] == 15, peer["curv_signif"])
    sloping = found.arrays["gradient_statistic"][0] >= found.info["gradient_threshold"][0]
    assert np.mean(sloping == peer["grad_signif"]) >= 0.999


def test_mrbsizer():
    peer = oracle("mrbsizer/plane")
    found = im.mrbsizer(peer["samples"], levels=peer["lambdas"], rule=["band-row", "joint", "pointwise"])
    assert_close(found.estimate, peer["detail_mean"])
    for ours, name in ((found.classes, "ci"), (found.arrays["joint"], "hpw"), (found.arrays["pointwise"], "pw")):
        assert np.array_equal(ours, peer[name])
    smooth = im.mrbsizer(peer["samples"][0], prior_weight=2.0, noise="constant", draws=20).estimate.sum(axis=0)
    assert_close(smooth, peer["posterior_mean"])


def test_choice_of_levels():
    peer = oracle("mrbsizer/plane")
    for levels, name in (("auto", "search2_best"), ("auto3", "search3_best")):
        assert im.mrbsizer(peer["samples"], levels=levels).info["levels"] == pytest.approx(peer[name])
    plane = bases.Plane((16, 20))
    energy = plane.energy(plane.forward(peer["samples"].mean(axis=0)))
    ours = bands.overlaps(energy, plane.roughness, bands.SEARCHED, 2, "penalty")
    assert ours == pytest.approx(peer["search2_objective"][np.triu_indices(25, 1)], abs=1e-4)
