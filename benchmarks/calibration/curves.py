import numpy as np

from calibration import Case, has
from solarseg_cli import scalespace as ss

T = np.arange(401.0)
BUMP = 2 * np.exp(-((T - 200) ** 2) / 200)

CASES = [
    Case("regression", "white noise", lambda r: ss.regression(T, r.normal(size=401)).flagged.any()),
    Case("regression", "bump", lambda r: has(ss.regression(T, BUMP + r.normal(size=401)), "peak", 200, 10), True),
]
