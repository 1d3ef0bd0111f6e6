"""In a short series, a few tall bumps have the spectrum of a random walk. But they are far simpler to describe."""

import numpy as np

MOST_POINTS, MOST_BUMPS = 500, 6
NARROWEST, WIDER = 1.5, 1.25  # spacings; and the ratio from one width to the next
DECISIVE = 30  # in the Bayesian information criterion; measured, 1 random walk of 80 points in 40 gains as much
HOPEFUL = 15  # about the most that moving the bumps gains


def _shapes(x: np.ndarray) -> np.ndarray:
    """(shape, point): Gaussians of every width and place, and steps."""
    count = len(x)
    u = ((x - x[0]) / (x[-1] - x[0]) * count).astype(np.float32)
    widths = NARROWEST * WIDER ** np.arange(np.log(count / 2 / NARROWEST) / np.log(WIDER), dtype=np.float32)
    distances = np.vstack([(u - np.arange(0, count, width / 2, dtype=np.float32)[:, None]) / width for width in widths])
    return np.vstack([np.exp(-0.5 * np.minimum(distances**2, 40)), np.tri(count, dtype=np.float32)[:-1]])


def _red_cost(line: np.ndarray, y: np.ndarray) -> float:
    """The criterion for a line with AR(1) noise."""
    columns, costs = np.column_stack([line, y]), []
    for phi in np.linspace(0, 0.98, 15):
        white = np.vstack([columns[:1] * np.sqrt(1 - phi**2), columns[1:] - phi * columns[:-1]])
        costs.append(len(y) * np.log(np.linalg.qr(white).R[-1, -1] ** 2 + 1e-300) - np.log1p(-(phi**2)))
    return float(min(costs) + np.log(len(y)))


def about_bumps(x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
    """The residuals from a few bumps and steps, if those and white noise explain y far better than red noise."""
    count = len(x)
    if count > MOST_POINTS:
        return None
    y, line, shapes = (y - y.mean()) / y.std(), np.vander((x - x[0]) / (x[-1] - x[0]), 2), _shapes(x)
    norms, needed = np.vecdot(shapes, shapes), _red_cost(line, y) - DECISIVE

    def fit(chosen: list[int]) -> tuple[np.ndarray, np.ndarray]:
        basis = np.linalg.qr(np.column_stack([line, *shapes[chosen]]))[0]
        return basis, y - basis @ (y @ basis)

    def extended(chosen: list[int]) -> list[int]:
        products = (np.column_stack(fit(chosen)).T.astype(np.float32) @ shapes.T) ** 2
        return [
            *chosen,
            int(np.argmax(products[-1] / np.maximum(norms - products[:-1].sum(axis=0), 1e-4 * norms + 1e-9))),
        ]

    def cost(chosen: list[int]) -> float:
        return float(count * np.log(np.sum(fit(chosen)[1] ** 2) + 1e-300) + 3 * len(chosen) * np.log(count))

    chosen: list[int] = []
    for _ in range(min(MOST_BUMPS, count // 5)):
        chosen = extended(chosen)
        for _ in range(len(chosen) * (len(chosen) <= 3 or cost(chosen) < needed + HOPEFUL)):
            chosen = extended(chosen[1:])  # each in turn is placed again, given the others
        if cost(chosen) < needed and cost(extended(chosen)) > cost(chosen):
            break
    return fit(chosen)[1] if cost(chosen) < needed else None
