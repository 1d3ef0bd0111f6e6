"""From rates to posterior summaries: chains run until they agree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from solarseg_cli.thermal.diagnostics import effective_size, split_rhat
from solarseg_cli.thermal.model import RESPONSE_UNIT, Rates, SmoothnessPrior
from solarseg_cli.threads import in_parallel, spans

STEP_DEX = 0.05
LOGT = np.linspace(5.5, 8.0, 51)  # the middles of the bins, log10 K: the grid of Stein, van Dyk and Kashyap (2016)
WIDTHS_K = 10 ** (LOGT + STEP_DEX / 2) - 10 ** (LOGT - STEP_DEX / 2)
QUANTILES = (0.5, 0.05, 0.95)

MAX_RHAT = 1.05
MIN_EFFECTIVE_SIZE = 400  # Vehtari et al. (2021)
WARM_UP_MOVES = 50
ROUNDS = (100, 50, 100, 150, 300, 500)  # the further draws of each chain, while its segment has not converged
SEGMENTS_AT_ONCE = 10  # our choice: loops along their chains are long enough, and the usual 20 make two tasks


class Estimate(NamedTuple):
    """One segment's posterior. The first axis of the first four is the median, 5 % and 95 %."""

    dem: np.ndarray  # (3, logt), cm^-5 K^-1
    em: np.ndarray  # cm^-5, over the range
    mean_logt: np.ndarray  # weighted by emission measure, over the range
    peak_logt: np.ndarray  # where the DEM is highest, in the range
    dem_mean: np.ndarray
    predicted: np.ndarray  # (band,): the rates of dem_mean
    rhat: float  # the worst over the bins, em and mean_logt, like the next
    ess: float
    draws: int


def has_converged(rhat: float, ess: float) -> bool:
    return rhat < MAX_RHAT and ess >= MIN_EFFECTIVE_SIZE


def bins_within(logt_range: tuple[float, float]) -> np.ndarray:
    """Those whose middles lie in the range, ends included."""
    return (LOGT.round(6) >= logt_range[0]) & (LOGT.round(6) <= logt_range[1])


def _peaks(log_emission: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """For (logt, draw) values, the top of a parabola through the highest bin of the DEM and its neighbours."""
    curves, draw = log_emission - np.log(WIDTHS_K)[:, None], np.arange(log_emission.shape[1])
    top = (curves[inside].argmax(axis=0) + inside.argmax()).clip(1, len(LOGT) - 2)
    left, middle, right = (curves[top + step, draw] for step in (-1, 0, 1))
    shift = (right - left) / (2 * np.maximum(2 * middle - left - right, 1e-9))
    return (LOGT[top] + shift.clip(-1, 1) * (LOGT[1] - LOGT[0])).clip(*LOGT[inside][[0, -1]])


@dataclass(frozen=True)
class Inference:
    response: np.ndarray  # (band, logt), DN cm^5 / s per pixel
    prior: SmoothnessPrior
    logt_range: tuple[float, float]

    def estimates(self, rates: Rates, seed: int, advance: Callable[[int], object] = int) -> list[Estimate]:
        """One for each segment, whether or not its chains converge."""
        found = {}

        def sample(group: slice) -> None:
            for row, estimate in self._sample(rates.take(group), np.random.default_rng([seed, group.start])):
                found[group.start + row] = estimate
                advance(1)

        in_parallel(sample, spans(len(rates.observed), SEGMENTS_AT_ONCE))
        return [found[row] for row in range(len(found))]

    def _sample(self, rates: Rates, rng: np.random.Generator) -> Iterator[tuple[int, Estimate]]:
        from solarseg_cli.thermal import hmc, posterior  # numba loads only if there is something to fit

        chains = hmc.Chains(posterior.posterior_of(rates, self.response, self.prior.modes(LOGT)), rng)
        chains.warm_up(WARM_UP_MOVES)
        history: dict[int, list[np.ndarray]] = {row: [] for row in range(len(rates.observed))}
        for number, count in enumerate(ROUNDS, 1):
            rows = list(history)
            for row, draws in zip(rows, chains.draw(count), strict=True):
                history[row].append(draws)
                estimate = self._summarise(np.concatenate(history[row], axis=-1))
                if has_converged(estimate.rhat, estimate.ess) or number == len(ROUNDS):
                    del history[row]
                    yield row, estimate
            if not history:
                return
            chains.keep(np.isin(rows, list(history)))

    def _summarise(self, draws: np.ndarray) -> Estimate:
        """``draws`` is (logt, chain, draw)."""
        emission, inside = np.ascontiguousarray(draws, float) / RESPONSE_UNIT, bins_within(self.logt_range)
        total = emission[inside].sum(axis=0)
        mean_logt = np.tensordot(LOGT[inside], emission[inside], 1) / total
        watched = np.concatenate([np.log(emission), [np.log(total), mean_logt]])
        ordered = np.sort(watched.reshape(len(watched), -1))  # several times faster than np.quantile
        quantiles = ordered[:, [int(share * total.size) for share in QUANTILES]].T
        mean = emission.mean(axis=(1, 2))
        return Estimate(
            np.exp(quantiles[:, :-2]) / WIDTHS_K,
            np.exp(quantiles[:, -2]),
            quantiles[:, -1],
            np.quantile(_peaks(watched[:-2].reshape(len(LOGT), -1), inside), QUANTILES),
            mean / WIDTHS_K,
            self.response @ mean,
            float(split_rhat(watched).max()),
            float(effective_size(watched).min()),
            total.size,
        )
