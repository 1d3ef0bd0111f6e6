"""Hamiltonian Monte Carlo (Neal 2011) for the chains of many segments in step."""

import numpy as np

from solarseg_cli.jit import kernel
from solarseg_cli.thermal.posterior import HALF, REAL, Evaluation, Posterior, evaluate, evaluated

CHAINS = 16  # for each segment
TRAJECTORY = 2.2  # at the nominal step; the most effective draws per second, from 1.6 to 5
MAX_LEAPS = 400  # in a trajectory
ACCEPTANCE = 0.8  # that warm-up aims at
FIRST_STEP = 0.01
STRAY_ENERGY = 50  # above a segment's median, where the posterior's own energies spread by about 3


@kernel
def _advance(position: np.ndarray, shift: np.ndarray, share: np.float32) -> None:
    for row in range(len(position)):
        for i in range(position.shape[1]):
            position[row, i] += share * shift[row, i]


@kernel
def _leapfrog(
    posterior: Posterior, position: np.ndarray, shift: np.ndarray, kick: np.ndarray, leaps: int, at: Evaluation
) -> None:
    """In place. ``shift`` is the momentum times the step, and ``kick`` the step squared."""
    _advance(position, shift, HALF)
    for leap in range(leaps):
        evaluate(posterior, position, at)
        for row in range(len(position)):
            for i in range(len(kick)):
                shift[row, i] -= at.gradient[row, i] * kick[i]
        _advance(position, shift, HALF if leap == leaps - 1 else REAL(1))
    evaluate(posterior, position, at)


class Chains:
    """CHAINS chains for each column of a posterior, started from separate draws of the prior."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        segments = len(posterior.origin)
        self.posterior, self.rng = posterior.take(np.arange(segments).repeat(CHAINS)), rng
        self.step = np.full(segments * CHAINS, FIRST_STEP, REAL)
        self._start_at(rng.standard_normal((posterior.dimensions, segments * CHAINS), REAL))

    def _start_at(self, position: np.ndarray) -> None:
        self.position, self.proposed = position, evaluated(self.posterior, position)
        self.energy, self.emission = self.proposed.energy.copy(), self.proposed.emission

    def keep(self, segments: np.ndarray) -> None:
        """Go on with those that are marked."""
        columns = np.flatnonzero(segments.repeat(CHAINS))
        self.posterior, self.step = self.posterior.take(columns), self.step[columns]
        self._start_at(self.position.take(columns, axis=1))

    def warm_up(self, moves: int) -> None:
        """Each chain finds its own step, so that none is left on a steep slope; a segment's then share one."""
        for move in range(moves):
            acceptance = self._move(max(self._leaps() * min(move, moves // 2) // moves, 8))
            self.step *= np.exp((acceptance - ACCEPTANCE) * max(1.5 * (1 - move / moves), 0.3))
            if move == moves * 3 // 4:
                self._recall_strays()
        self.step = np.median(self.step.reshape(-1, CHAINS), axis=1).repeat(CHAINS)

    def _recall_strays(self) -> None:
        """A first leap from a steep slope can end in a pit that holds no probability. Such a chain joins another."""
        order = self.energy.reshape(-1, CHAINS).argsort(axis=1)
        typical = (order[:, CHAINS // 2] + CHAINS * np.arange(len(order))).repeat(CHAINS)
        columns = np.where(self.energy < self.energy[typical] + STRAY_ENERGY, np.arange(len(typical)), typical)
        self.step = self.step[columns]
        self._start_at(self.position.take(columns, axis=1))

    def draw(self, count: int) -> np.ndarray:
        """(segment, logt, chain, draw) emission measures, as the posterior gives them."""
        draws, leaps = [], self._leaps()
        for _ in range(count):
            self._move(leaps)
            draws.append(self.emission)
        return np.reshape(draws, (count, len(draws[0]), -1, CHAINS)).transpose(2, 1, 3, 0)

    def _leaps(self) -> int:
        return min(int(TRAJECTORY / np.median(self.step)) + 1, MAX_LEAPS)

    def _move(self, leaps: int) -> np.ndarray:
        """One proposal for each chain; returns its chance of acceptance."""
        # Steps of many sizes break up resonances, and let a chain out of a narrow place.
        step = self.step * (REAL(0.4) + self.rng.random(len(self.step), REAL))
        momentum = self.rng.standard_normal(self.position.shape, REAL)
        before = self.energy + (momentum**2).sum(axis=0) / 2
        position, shift = self.position.copy(), momentum * step
        _leapfrog(self.posterior, position, shift, step * step, leaps, self.proposed)
        energy = self.proposed.energy
        with np.errstate(all="ignore"):  # a trajectory that diverges overflows, and is rejected
            emission = self.proposed.emission
            gain = before - energy - ((shift / step) ** 2).sum(axis=0) / 2
            acceptance = np.nan_to_num(np.exp(np.minimum(gain, 0)))
        accepted = self.rng.random(len(step)) < acceptance
        self.position = np.where(accepted, position, self.position)
        self.energy = np.where(accepted, energy, self.energy)
        self.emission = np.where(accepted, emission, self.emission)
        return acceptance
