"""The short form of `make calibrate`, for every family."""

import sys

import pytest
from helpers import ROOT

sys.path.append(str(ROOT / "benchmarks"))
from calibration import Case, cases_of, families

CASES = [pytest.param(case, id=f"{family}-{case.name}") for family in families() for case in cases_of(family)]


@pytest.mark.parametrize("case", [one for one in CASES if one.values[0].quick])
def test_rate(case):
    count = case.count(case.quick)
    assert case.plausible(count, case.quick), f"{count} of {case.quick}"


@pytest.mark.parametrize("case", [one for one in CASES if one.values[0].quick])
def test_the_short_run_can_fail(case):
    assert not case.plausible(0 if case.planted else case.quick, case.quick)


def test_a_rowwise_rate_is_caught():
    case = Case("m", "d", lambda random: random.random() < 0.28)
    assert not case.plausible(case.count(100), 100)
