"""The matching options reproduce other software: estimates to 1e-6 of their range, and 99 % of the classes."""

import numpy as np
import pytest
from helpers import SHARED

from solarseg_cli import scalespace as ss

pytestmark = pytest.mark.shared
MARRON_CLASSES = np.array([0, 1, 2, 0, -1])
MARRON_RULES = ("pointwise", "blocks", "rowwise", "global")
KINDS = [(1, "sizer"), (2, "sicon")]


def peer(name):
    return dict(np.load(SHARED / "oracles" / f"{name}.npz"))


def frame(oracle):
    return {"grid": (oracle["grid"][0], oracle["grid"][-1], len(oracle["grid"])), "bandwidths": oracle["h"]}


def assert_close(ours, theirs, ess):
    assert np.abs(ours - theirs)[ess > 5].max() < 1e-6 * np.ptp(theirs[ess > 5])


@pytest.mark.parametrize(("derivative", "kind"), KINDS)
@pytest.mark.parametrize("method", ["regression", "density"])
def test_marron(method, derivative, kind):
    oracle = peer(f"{method}/marron")
    ess, factor = oracle[f"{kind}_ess"], derivative if method == "regression" else 1
    for number, rule in enumerate(MARRON_RULES):
        options = frame(oracle) | {"derivative": derivative, "threshold": rule}
        if method == "density":
            found = ss.density(oracle["x"], noise="sampling-classic", **options)
        else:
            found = ss.regression(oracle["x"], oracle["y"], noise="local-fit", **options)
        assert np.mean(found.classes == MARRON_CLASSES[oracle[f"{kind}_class_sim{number}"]]) >= 0.99
        tested = np.isfinite(oracle[f"{kind}_q_sim{number}"])
        assert found.threshold[tested] == pytest.approx(oracle[f"{kind}_q_sim{number}"][tested], abs=1e-6)
    assert_close(found.estimate, factor * oracle[f"{kind}_deriv"], ess)
    assert_close(found.sd, factor * np.sqrt(np.abs(oracle[f"{kind}_var"])), ess)
    assert_close(found.ess, ess, ess)
    if derivative == 1:
        assert_close(found.smooth, oracle["smooth"], ess)


@pytest.mark.parametrize(("derivative", "kind"), KINDS)
def test_r_sizer(derivative, kind):
    oracle = peer("regression/r_sizer")
    options = {"noise": "local-classic", "threshold": "rowwise", "derivative": derivative}
    found = ss.regression(oracle["x"], oracle["y"], **frame(oracle), **options)
    for ours, name in ((found.smooth, "smooth"), (found.estimate, "deriv"), (found.sd, "se")):
        assert_close(ours, oracle[f"{kind}_{name}"], oracle["ess"])
    assert np.mean(found.classes == oracle[f"{kind}_class"]) >= 0.99


@pytest.mark.parametrize(("derivative", "kind"), KINDS)
def test_feature(derivative, kind):
    oracle = peer("density/feature")
    found = ss.density(oracle["x"], **frame(oracle), derivative=derivative, noise="asymptotic", threshold="hochberg")
    assert_close(found.smooth, oracle["smooth"], found.ess)
    assert_close(found.estimate, oracle[("deriv", "deriv2")[derivative - 1]], found.ess)
    assert np.mean(found.classes == np.array([2, 0, 1, -1])[oracle[f"{kind}_class"]]) >= 0.99


@pytest.mark.parametrize("kind", ["density", "hazard", "lb_density", "lb_hazard"])
def test_censored(kind):
    oracle = peer("censored/marron")
    options = {"target": kind.removeprefix("lb_"), "length_biased": kind.startswith("lb_"), "threshold": "blocks"}
    found = ss.survival(oracle["time"], oracle["event"], classic=True, **frame(oracle), **options)
    assert_close(found.estimate, oracle[f"{kind}_deriv"], oracle["ess"])
    assert_close(found.sd, np.sqrt(np.abs(oracle[f"{kind}_var"])), oracle["ess"])
    assert np.mean(found.classes == MARRON_CLASSES[oracle[f"{kind}_class"]]) >= 0.99


@pytest.mark.parametrize("kind", ["density", "regression"])
def test_npcirc(kind):
    oracle = peer(f"circular/{kind}")
    oracle["h"] = oracle["kappa"] ** -0.5
    found = ss.circular(oracle["theta"], oracle.get("y"), **frame(oracle), threshold="bootstrap-pointwise")
    assert_close(found.ess, oracle["ess"], oracle["ess"])
    if kind == "regression":
        assert_close(found.estimate, oracle["deriv"], oracle["ess"])
    between_seeds = np.mean(oracle["class"] != oracle["class_other_seed"])
    assert np.mean(found.classes != oracle["class"]) <= 2 * between_seeds + 0.01


def test_old_faithful_has_two_modes():
    features = ss.density(peer("density/marron")["x"]).features
    assert features["kind"].tolist() == ["peak", "trough", "peak"]
    assert features["position"] == pytest.approx([1.95, 3.0, 4.4], abs=0.12)
