"""What all kernels stand on: the cache, and float32 arithmetic."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solarseg_cli.elementary import exp2, log2, multiply

SCRIPT = """
import sys
import numpy as np
from solarseg_cli.jit import kernel

@kernel
def total(values):
    sums = np.zeros(1, values.dtype)
    for value in values:
        sums[0] += value
    return sums[0]

print(total(np.arange(5.0)), len(total.stats.cache_hits), "numba.np.linalg" in sys.modules)
if total.stats.cache_hits:
    print(total(np.arange(4)))
"""


def test_a_cached_kernel_runs_without_the_compiler_which_still_comes_when_needed(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [subprocess.check_output([sys.executable, script], env=environment, text=True).split() for _ in "12"]
    assert printed == [["10.0", "0", "True"], ["10.0", "1", "False", "6"]]


@numba.njit
def logs_and_powers(values, exponents):
    return np.array([log2(x) for x in values]), np.array([exp2(x) for x in exponents])


def test_log2_and_exp2_are_numpys_to_rounding():
    exponents = np.linspace(-125, 127, 200_001, dtype="f4")
    values = np.concatenate([np.geomspace(2e-38, 3e38, 100_001), np.linspace(0.5, 2, 100_001)]).astype("f4")
    logs, powers = logs_and_powers(values, exponents)
    np.testing.assert_allclose(logs, np.log2(values, dtype=float), rtol=4e-7, atol=1e-9)
    np.testing.assert_allclose(powers, np.exp2(exponents, dtype=float), rtol=2e-7)


def test_log2_and_exp2_at_their_ends():
    logs, powers = logs_and_powers(np.array([0, 1], "f4"), np.array([-np.inf, np.nan, 0, 1e9, np.inf], "f4"))
    assert logs.tolist() == [-127, 0]
    assert powers.tolist() == [0, 0, 1, np.inf, np.inf]


@numba.njit
def product(matrix, planes, out):
    multiply(matrix, planes, out)


@given(*[st.integers(1, 20)] * 3)
def test_multiply_is_matmul(rows, inner, columns):
    rng = np.random.default_rng(0)
    matrix, planes = rng.random((rows, inner), "f4"), rng.random((inner, columns), "f4")
    product(matrix, planes, out := np.full((rows + 1, columns), np.nan, "f4"))
    assert out[:-1] == pytest.approx(matrix @ planes, rel=1e-5)
