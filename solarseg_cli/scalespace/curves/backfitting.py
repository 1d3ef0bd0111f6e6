"""Additive models of local linear smooths. Covariates run from 0 to 1, and responses are (point, set)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from solarseg_cli.scalespace.grids import Plan
from solarseg_cli.scalespace.linear import design_of, gaussian

PILOTS = Plan(np.linspace(0, 1, 51), np.append(np.geomspace(0.03, 0.5, 10), 100))  # the last is a straight line
LINE = -1


@dataclass(frozen=True)
class Term:
    """One covariate: its points' shares in the nodes, and for each pilot a centred (node, node) smoother of sums."""

    shares: Any
    smoothers: np.ndarray
    dof: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Term":
        fit = design_of(x, PILOTS, 0)
        counts, distances = fit.data.counts, PILOTS.grid - PILOTS.grid[:, None]
        smoothers = np.array([fit.weights(row) for row in range(len(PILOTS.bandwidths))])
        means = gaussian(distances / PILOTS.bandwidths[:, None, None])
        smoothers = np.where(fit.regular[..., None], smoothers, means / (means @ counts)[..., None])
        smoothers -= (counts @ smoothers / len(x))[:, None]
        shares = fit.data.lattice.matrix(x)
        return cls(shares, smoothers, np.einsum("kij,ij->k", smoothers, (shares @ shares.T).toarray()))


@dataclass(frozen=True)
class Model:
    """The limit of backfitting, from one linear system over the nodes."""

    terms: Sequence[Term]
    pilots: Sequence[int]  # for each term

    @cached_property
    def _solver(self) -> np.ndarray:
        smoothers = [term.smoothers[pilot] for term, pilot in zip(self.terms, self.pilots, strict=True)]
        blocks = [
            [
                np.eye(len(own)) if other is term else own @ (term.shares @ other.shares.T).toarray()
                for other in self.terms
            ]
            for term, own in zip(self.terms, smoothers, strict=True)
        ]
        system = np.block(blocks)
        inverse = np.linalg.inv(system + 1e-9 * np.eye(len(system)))  # twin covariates share their effect
        return np.hstack([part @ own for part, own in zip(np.hsplit(inverse, len(blocks)), smoothers, strict=True)])

    @property
    def dof(self) -> float:
        return 1 + sum(term.dof[pilot] for term, pilot in zip(self.terms, self.pilots, strict=True))

    def components(self, y: np.ndarray) -> list[np.ndarray]:
        if not self.terms:
            return []
        values = self._solver @ np.concatenate([term.shares @ (y - y.mean(axis=0)) for term in self.terms])
        return [term.shares.T @ part for term, part in zip(self.terms, np.split(values, len(self.terms)), strict=True)]

    def fitted(self, y: np.ndarray) -> np.ndarray:
        return sum(self.components(y), np.zeros(y.shape) + y.mean(axis=0))

    def changed(self, index: int, pilot: int | None) -> "Model":
        """With another pilot for one term, or without the term."""
        kept = [(t, pilot if j == index else p) for j, (t, p) in enumerate(zip(self.terms, self.pilots, strict=True))]
        return Model([term for term, own in kept if own is not None], [own for _, own in kept if own is not None])


def cross_validated(terms: Sequence[Term], y: np.ndarray) -> Model:
    """Each pilot in turn minimises generalised cross-validation, given the other components."""
    model = Model(terms, [len(PILOTS.bandwidths) // 2] * len(terms))
    for _ in range(2):
        components = model.components(y)
        residuals = y - y.mean() - sum(components)
        for j, (term, component) in enumerate(zip(terms, components, strict=True)):
            partial = residuals + component
            trials = partial[:, None] - term.shares.T @ (term.smoothers @ (term.shares @ partial)).T
            free = np.maximum(len(y) - model.dof + term.dof[model.pilots[j]] - term.dof, 1e-3)
            best = int(np.argmin((trials**2).sum(axis=0) / free**2))
            model, residuals = model.changed(j, best), trials[:, best]
    return model
