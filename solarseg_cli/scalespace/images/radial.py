"""A low-rank basis of r⁴ ln r and a quadratic, which has second derivatives everywhere."""

import math

import numpy as np
from scipy import linalg

from solarseg_cli.errors import BadInputError
from solarseg_cli.threads import spans

QUADRATIC = 6  # terms that are not penalised
CHUNK_POINTS = 512  # whose distances from the knots stay in the processor's cache


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Knots: each is the point furthest from those before."""
    x, y = np.ascontiguousarray(points.T)
    chosen, nearest = [int(np.argmin(x + y))], np.full(len(points), np.inf)
    while len(chosen) < count:
        np.minimum(nearest, (x - x[chosen[-1]]) ** 2 + (y - y[chosen[-1]]) ** 2, out=nearest)
        if nearest.max() < 1e-6:
            break
        chosen.append(int(nearest.argmax()))
    if len(chosen) < 2 * QUADRATIC:
        raise BadInputError(f"there are only {len(chosen)} different positions, and {2 * QUADRATIC} are needed")
    return points[chosen]


class Basis:
    """``design`` has orthonormal columns, in which the penalty is diagonal and equal to ``roughness``."""

    def __init__(self, points: np.ndarray, knots: np.ndarray) -> None:
        self._centre, self._size = knots.mean(axis=0), float(np.ptp(knots, axis=0).max())
        self._knots = (knots - self._centre) / self._size
        lines, bends = np.hsplit(self._terms(knots, False)[0], [QUADRATIC])
        # Only weights that no quadratic sees have a finite roughness, and on them the matrix is definite.
        free = linalg.null_space(lines.T)
        sizes, vectors = linalg.eigh(-free.T @ bends @ free)
        kept = sizes > 1e-13 * sizes.max()
        to_knots = linalg.block_diag(np.eye(QUADRATIC), free @ vectors[:, kept] / np.sqrt(sizes[kept]))
        parts = [self._terms(points[part], False)[0] @ to_knots for part in spans(len(points), CHUNK_POINTS)]
        lines, bends = np.hsplit(np.concatenate(parts), [QUADRATIC])
        del parts
        plain, triangle = np.linalg.qr(lines)
        if np.linalg.cond(triangle) > 1e8:
            raise BadInputError("the points lie on a curve, and do not cover a plane")
        shadow = plain.T @ bends
        bends -= plain @ shadow
        squares, turn = linalg.eigh(bends.T @ bends)
        kept = squares > 1e-13 * squares.max()
        turn, back = turn[:, kept] / np.sqrt(squares[kept]), linalg.inv(triangle)
        self.design = np.hstack([plain, bends @ turn])
        self.roughness = np.concatenate([np.zeros(QUADRATIC), 1 / squares[kept]])
        self._mixing = to_knots @ np.block([[back, -back @ shadow @ turn], [np.zeros((len(turn), QUADRATIC)), turn]])

    def _terms(self, places: np.ndarray, derivatives: bool) -> list[np.ndarray]:
        x, y = ((places - self._centre) / self._size).T[..., None]
        u, v, one, none = x - self._knots[:, 0], y - self._knots[:, 1], np.ones_like(x), np.zeros_like(x)
        squared = u * u + v * v
        log = np.log(squared + 1e-300)
        terms = [[one, x, y, x * x, x * y, y * y, squared**2 * log / 2]]
        if derivatives:
            first, second = squared * (2 * log + 1), 4 * log + 6
            terms += [
                [none, none, one, none, x, 2 * y, v * first],
                [none, one, none, 2 * x, y, none, u * first],
                [none, none, none, none, none, 2 * one, first + v * v * second],
                [none, none, none, none, one, none, u * v * second],
                [none, none, none, 2 * one, none, none, first + u * u * second],
            ]
        return [np.hstack(columns) for columns in terms]

    def derivatives(self, places: np.ndarray) -> np.ndarray:
        """(level, y, x, yy, xy, xx) by place and coefficient."""
        orders = np.array([0, 1, 1, 2, 2, 2])[:, None, None]
        return np.array(self._terms(places, True)) @ self._mixing / self._size**orders

    def penalty_for(self, dof: float) -> float:
        logs = -np.linspace(math.log(self.roughness.max()) + 8, math.log(self.roughness[QUADRATIC:].min()) - 8, 200)
        dofs = (1 / (1 + np.outer(np.exp(logs), self.roughness))).sum(axis=1)
        return math.exp(np.interp(-dof, -dofs, logs))
