"""Lines that follow the significant gradient. All are traced at once, which matplotlib's streamplot does not do."""

import numpy as np

from solarseg_cli.scalespace.images.shapes import DIRECTIONS

SEEDS_A_SIDE, STEPS, STEP = 26, 14, 1 / 400  # steps each way, as a share of the side


def trace(direction: np.ndarray) -> list[np.ndarray]:
    """From a map of direction codes, paths of (x, y) that run from 0 to 1 across it."""
    size = np.array(direction.shape[::-1])
    cells = np.indices((SEEDS_A_SIDE, SEEDS_A_SIDE)).reshape(2, -1).T
    seeds = (cells + np.random.default_rng(0).uniform(0.2, 0.8, cells.shape)) / SEEDS_A_SIDE
    halves = []
    for sign in (-1, 1):
        path = [seeds]
        for _ in range(STEPS):
            x, y = np.minimum(path[-1] * size, size - 1).astype(int).T
            angle = (direction[y, x] - 1.0) * (2 * np.pi / DIRECTIONS)
            step = np.column_stack([np.cos(angle), np.sin(angle)]) * (direction[y, x] > 0)[:, None]
            path.append(np.clip(path[-1] + sign * STEP * step * size.max() / size, 0, 1))
        halves.append(path[::sign])
    return [path for path in np.stack([*halves[0], *halves[1]], axis=1) if np.ptp(path, axis=0).any()]
