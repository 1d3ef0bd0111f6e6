"""Hamiltonian Monte Carlo (Neal 2011) for the chains of many segments in step."""

import numpy as np

from solarseg_cli.thermal.posterior import REAL, Posterior

CHAINS = 16  # for each segment
TRAJECTORY = 2.2  # at the nominal step; the most effective draws per second, from 1.6 to 5
MAX_LEAPS = 400  # in a trajectory
ACCEPTANCE = 0.8  # that warm-up aims at
FIRST_STEP = 0.01


class Chains:
    """CHAINS chains for each column of a posterior, started from separate draws of the prior."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        segments = len(posterior.origin)
        self.posterior, self.rng = posterior.take(np.arange(segments).repeat(CHAINS)), rng
        self.position = rng.standard_normal((posterior.dimensions, segments * CHAINS), REAL)
        self.energy = self.posterior.energy(self.position)
        self.step = np.full(segments * CHAINS, FIRST_STEP, REAL)

    def keep(self, segments: np.ndarray) -> None:
        """Go on with those that are marked."""
        columns = np.flatnonzero(segments.repeat(CHAINS))
        self.posterior, self.position = self.posterior.take(columns), self.position.take(columns, axis=1)
        self.energy, self.step = self.energy[columns], self.step[columns]

    def warm_up(self, moves: int) -> None:
        """Each chain finds its own step, so that none is left on a steep slope; a segment's then share one."""
        for move in range(moves):
            acceptance = self._move(max(self._leaps() * min(move, moves // 2) // moves, 8))
            self.step *= np.exp((acceptance - ACCEPTANCE) * max(1.5 * (1 - move / moves), 0.3))
        self.step = np.median(self.step.reshape(-1, CHAINS), axis=1).repeat(CHAINS)

    def draw(self, count: int) -> np.ndarray:
        """(segment, logt, chain, draw) emission measures, as the posterior gives them."""
        draws, leaps = [], self._leaps()
        for _ in range(count):
            self._move(leaps)
            draws.append(self.posterior.emission(self.position))
        return np.reshape(draws, (count, len(draws[0]), -1, CHAINS)).transpose(2, 1, 3, 0)

    def _leaps(self) -> int:
        return min(int(TRAJECTORY / np.median(self.step)) + 1, MAX_LEAPS)

    def _move(self, leaps: int) -> np.ndarray:
        """One proposal for each chain; returns its chance of acceptance."""
        # Steps of many sizes break up resonances, and let a chain out of a narrow place.
        step = self.step * (REAL(0.4) + self.rng.random(len(self.step), REAL))
        momentum = self.rng.standard_normal(self.position.shape, REAL)
        before = self.energy + (momentum**2).sum(axis=0) / 2
        shift, kick = momentum * step, step * step
        position = self.position + shift / 2
        with np.errstate(all="ignore"):  # a trajectory that diverges overflows, and is rejected
            for _ in range(leaps):
                shift -= self.posterior.gradient(position) * kick
                position += shift
            position -= shift / 2
            energy = self.posterior.energy(position)
            gain = before - energy - ((shift / step) ** 2).sum(axis=0) / 2
            acceptance = np.nan_to_num(np.exp(np.minimum(gain, 0)))
        accepted = self.rng.random(len(step)) < acceptance
        self.position = np.where(accepted, position, self.position)
        self.energy = np.where(accepted, energy, self.energy)
        return acceptance
