"""float32 arithmetic for kernels.

numba's own exp and log call the C library, which stops a loop from vectorising, and its products import scipy's BLAS.
"""

import math
from typing import Any

import numpy as np
from numba import uint64
from numpy import float32, int32

from solarseg_cli.jit import step

MANTISSA_BITS, EXPONENT_BIAS = int32(23), int32(127)  # IEEE 754 binary32
ROOT_HALF_BITS = float32(math.sqrt(0.5)).view(int32)
LN_2, LOG2_E = float32(math.log(2)), float32(1 / math.log(2))
UNDERFLOW, OVERFLOW = float32(-127), float32(128)  # the exponents whose bits are those of 0 and of infinity
# Taylor series, highest term first: of log2((1 + s) / (1 - s)) / s in s^2, and of 2^f. Each is exact to 1e-7.
LOG2_TERMS = tuple(float32(2 / math.log(2) / n) for n in (7, 5, 3, 1))
EXP2_TERMS = tuple(float32(math.log(2) ** n / math.factorial(n)) for n in range(7, -1, -1))


@step
def log2(x: float32) -> float32:
    """For x of 0 or more; 0 gives -127. x is 2^exponent times a mantissa within a factor sqrt(2) of 1."""
    bits = float32(x).view(int32)
    exponent = int32(int32(bits - ROOT_HALF_BITS) >> MANTISSA_BITS)
    mantissa = int32(bits - int32(exponent << MANTISSA_BITS)).view(float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    series = LOG2_TERMS[0]
    for term in LOG2_TERMS[1:]:
        series = series * (s * s) + term
    return float32(exponent) + s * series


@step
def exp2(x: float32) -> float32:
    """NaN gives 0."""
    x = x if x > UNDERFLOW else UNDERFLOW
    x = x if x < OVERFLOW else OVERFLOW
    whole = np.rint(x)
    series = EXP2_TERMS[0]
    for term in EXP2_TERMS[1:]:
        series = series * (x - whole) + term
    return series * int32(int32(int32(whole) + EXPONENT_BIAS) << MANTISSA_BITS).view(float32)


@step
def log(x: float32) -> float32:
    return log2(x) * LN_2


@step
def exp(x: float32) -> float32:
    return exp2(x * LOG2_E)


@step
def _four(matrix: np.ndarray, row: int, first: int) -> tuple[float32, float32, float32, float32]:
    """Entries of a row from ``first`` on, with zeros beyond the matrix."""
    left, zero = matrix.shape[1] - first if row < len(matrix) else 0, float32(0)
    return (
        matrix[row, first] if left > 0 else zero,
        matrix[row, first + 1] if left > 1 else zero,
        matrix[row, first + 2] if left > 2 else zero,
        matrix[row, first + 3] if left > 3 else zero,
    )


@step
def multiply(matrix: np.ndarray, planes: np.ndarray, out: np.ndarray) -> None:
    """out = matrix @ planes, two rows by four columns to a pass. ``out`` has a spare row; ``planes`` may have."""
    last = matrix.shape[1] - 1
    for row in range(0, len(matrix), 2):
        one, two = out[row], out[row + 1]
        for c in range(0, last + 1, 4):
            a, b = _four(matrix, row, c), _four(matrix, row + 1, c)
            some = planes[c], planes[min(c + 1, last)], planes[min(c + 2, last)], planes[min(c + 3, last)]
            _add_two(a, b, some, c > 0, one, two)


@step
def _add_two(a: Any, b: Any, planes: Any, onto: bool, one: np.ndarray, two: np.ndarray) -> None:
    w, x, y, z = planes
    for i in range(uint64(len(one))):
        p, q = (one[i], two[i]) if onto else (float32(0), float32(0))
        one[i] = p + a[0] * w[i] + a[1] * x[i] + a[2] * y[i] + a[3] * z[i]
        two[i] = q + b[0] * w[i] + b[1] * x[i] + b[2] * y[i] + b[3] * z[i]
