"""The Bayesian LASSO's sampler (Park and Casella 2008). All coefficients move at once, as predictors may be alike."""

import numpy as np

from solarseg_cli.jit import summing_kernel
from solarseg_cli.threads import in_parallel

BURN_IN = 60


@summing_kernel
def _chain(
    gram: np.ndarray, products: np.ndarray, penalty: float, normal: np.ndarray, uniform: np.ndarray, gamma: np.ndarray
) -> np.ndarray:
    """For y of length 1. The random numbers are given, by step: two normals and a uniform for each coefficient."""
    steps, p = uniform.shape
    drawn, lower, half, precisions = np.empty((steps, p)), np.empty((p, p)), np.empty(p), np.full(p, penalty**2)
    for step in range(steps):
        left, beta = 1.0, drawn[step]
        for i in range(p):  # Cholesky's factor of gram + diag(precisions), and the solution against it
            row = lower[i]
            for j in range(i + 1):
                other, total = lower[j], gram[i, j]
                for k in range(j):
                    total -= row[k] * other[k]
                row[j] = total / other[j] if j < i else np.sqrt(max(total, 0.0) + precisions[i])
            total = products[i]
            for k in range(i):
                total -= row[k] * half[k]
            half[i] = total / row[i]
            left -= half[i] ** 2
        # The noise is drawn with the coefficients integrated out, which mixes better (Rajaratnam et al. 2019).
        sd = np.sqrt(max(left, 1e-14) / (2 * gamma[step]))
        for i in range(p):
            half[i] += sd * normal[step, 0, i]
        for i in range(p - 1, -1, -1):
            beta[i] = value = half[i] / lower[i, i]
            for k in range(i):
                half[k] -= lower[i, k] * value
            # An inverse Gaussian deviate (Michael, Schucany and Haas 1976).
            mean = penalty * sd / (abs(value) + 1e-12 * sd)
            spread = mean * normal[step, 1, i] ** 2 / (2 * penalty**2)
            root = mean / (1 + spread + np.sqrt(spread * (2 + spread)))
            precisions[i] = root if uniform[step, i] * (mean + root) <= mean else mean * mean / root
    return drawn


def sample(x: np.ndarray, y: np.ndarray, penalties: np.ndarray, draws: int, seed: int) -> np.ndarray:
    """(draw, penalty, coefficient), for centred x and y."""
    size, steps, p = float(np.linalg.norm(y)), draws + BURN_IN, x.shape[1]
    gram, products = x.T @ x, y @ x / size

    def chain(row: int) -> np.ndarray:
        random = np.random.default_rng([seed, row])
        numbers = (
            random.normal(size=(steps, 2, p)),
            random.random((steps, p)),
            random.gamma((len(y) - 1) / 2, size=steps),
        )
        return _chain(gram, products, float(penalties[row]), *numbers)[BURN_IN:]

    return np.stack(in_parallel(chain, range(len(penalties))), axis=1) * size
