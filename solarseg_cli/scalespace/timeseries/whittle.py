"""Weighing noise models by the Whittle likelihood of a series' differences.

Each model is held against its own expected periodogram, which allows for the taper and the gaps (Sykulski et al. 2019).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft

from solarseg_cli.errors import BadInputError
from solarseg_cli.scalespace.timeseries import models
from solarseg_cli.scalespace.timeseries.models import Noise
from solarseg_cli.scalespace.timeseries.sampling import Sampled
from solarseg_cli.threads import spans

SHAPES = {"ar1": ("phi", models.ar1), "fgn": ("hurst", models.fgn), "powerlaw": ("index", models.powerlaw)}
ANY = ("white", "ar1", "powerlaw")
GRIDS = {
    "ar1": np.tanh(np.linspace(0.04, np.arctanh(0.97), 42)),
    "fgn": np.linspace(0.06, 0.98, 47),
    "powerlaw": np.linspace(0.4, 2.4, 21),
}
WIDE_AR1 = np.tanh(np.linspace(-2, 3.5, 111))  # for when AR(1) is the only model
CROSSINGS = np.geomspace(0.005, 2, 16)  # cycles per sample at which a power law meets its white floor
TAPERED = 0.1  # of the series, at each end
LONG_GAP = 8  # slots; a shorter gap is closed up, and the difference over a longer one is left out
BANDS = 200  # into which the periodogram is summed, evenly in log frequency
NEGLIGIBLE = 1e-7  # of the probability: far below the tail probability that flags a cell
BATCH_VALUES = 1 << 18
MAX_SPAN = 600_000  # slots


@dataclass(frozen=True, eq=False)
class Candidates:
    """Models of unit variance, as in ``Noise``, with their prior probabilities."""

    shapes: np.ndarray  # the first is white
    amounts: np.ndarray
    prior: np.ndarray
    labels: list[tuple[str, dict[str, float]]]


def require_span(span: int) -> None:
    if span > MAX_SPAN:
        raise BadInputError(f"the series spans {span:,} slots, and this noise model takes {MAX_SPAN:,}")


def _floors(count: int, index: float) -> np.ndarray:
    """The white shares of the variance that put the floor at each crossing, and none at all."""
    variance = 2 * np.trapezoid((f := np.geomspace(1 / count, 0.5, 200)) ** (1 - index), np.log(f))
    levels = CROSSINGS**-index / (variance + 2 * count ** (index - 1))
    return np.append(levels / (1 + levels), 0)


@lru_cache(maxsize=2)
def candidates(
    families: tuple[str, ...], span: int, value: float | None = None, floor: float | None = None
) -> Candidates:
    """Each family has an equal share of the prior. ``value`` fixes its parameter."""
    require_span(span)
    shapes, rows, labels = [models.white(span)], [], list[tuple[str, dict[str, float]]]()
    for family in families:
        if family == "white":
            rows.append((0, 0.0))
            labels.append((family, {}))
            continue
        key, shape_of = SHAPES[family]
        grid = WIDE_AR1 if families == ("ar1",) else GRIDS[family]
        for one in grid.tolist() if value is None else [value]:
            shapes.append(shape_of(one, span))
            floored = family == "powerlaw"
            for share in _floors(span, one).tolist() if floored and floor is None else [floor or 0.0]:
                rows.append((len(shapes) - 1, share))
                labels.append((family, {key: one, **({"white_share": share} if floored else {})}))
    amounts = np.zeros((len(rows), len(shapes)))
    for amount, (shape, share) in zip(amounts, rows, strict=True):
        amount[0], amount[shape] = share, 1 - share
    _, family_of, sizes = np.unique([name for name, _ in labels], return_inverse=True, return_counts=True)
    return Candidates(np.array(shapes), amounts, 1 / sizes[family_of], labels)


def taper(count: int) -> np.ndarray:
    """A cosine at each end."""
    from_end = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(from_end / (TAPERED * count), 1)) ** 2


def _periodograms(series: Sampled, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By band: the mean periodogram of the differences, its expectation for each shape, and its ordinates."""
    steps, differences = np.diff(series.slots), np.diff(series.y)
    close = steps <= max(LONG_GAP, np.median(steps))
    count, window = len(steps), taper(len(steps)) * close
    length = fft.next_fast_len(count, real=True)
    observed = np.abs(fft.rfft(window * (differences - window @ differences / window.sum()), length)) ** 2

    lags = np.arange(count + 1) * steps[close].mean()  # in slots, of rows so many apart
    overlaps = fft.irfft(np.abs(fft.rfft(window, 2 * length)) ** 2)[:count]
    starts = np.unique(np.geomspace(1, length // 2, BANDS, endpoint=False).astype(int))
    sizes = np.diff(starts, append=len(observed))

    def by_band(some: np.ndarray) -> np.ndarray:
        if lags[1] > 1:
            some = np.array([np.interp(lags, np.arange(len(shape)), shape) for shape in some])
        of_differences = -np.diff(np.hstack([some[:, 1:2], some[:, : count + 1]]), 2)
        return np.add.reduceat(models.spectrum_of(of_differences * overlaps, length), starts, axis=1) / sizes

    expected = np.vstack([by_band(shapes[part]) for part in spans(len(shapes), BATCH_VALUES // length)])
    observed = np.add.reduceat(observed, starts) / sizes
    return observed, np.maximum(expected, 1e-300), sizes * (window @ window) ** 2 / np.sum(window**4) / length


def fit_noise(series: Sampled, among: Candidates, sd: float | None = None) -> Noise:
    """Each model takes its best amplitude, unless ``sd`` is given."""
    if sd is not None and len(among.prior) == 1:
        name, parameters = among.labels[0]
        return Noise(name, {**parameters, "sd": sd}, among.shapes, among.amounts * sd**2)
    observed, by_shape, sizes = _periodograms(series, among.shapes)
    expected = among.amounts @ by_shape
    rounding = (1e-13 * np.abs(series.y).max()) ** 2 + 1e-200
    best = np.maximum((observed / expected) @ sizes / sizes.sum(), rounding)
    variance = best if sd is None else np.full(len(best), sd**2)
    fitness = np.log(among.prior) - np.log(expected) @ sizes - sizes.sum() * (np.log(variance) + best / variance)
    weights = np.exp(np.maximum(fitness - fitness.max(), -100))
    kept = np.argsort(-weights)[: np.count_nonzero(weights > NEGLIGIBLE)]
    amounts, weights = (among.amounts * variance[:, None])[kept], weights[kept] / weights[kept].sum()

    # It is named after the likeliest model of the likeliest family.
    names = np.array([among.labels[model][0] for model in kept])
    first = int(np.argmax((names[:, None] == names) @ weights))
    order = np.append(first, np.delete(np.arange(len(kept)), first))
    name, parameters = among.labels[kept[first]]
    used, dof = amounts.any(axis=0), 2 * sizes.sum() if sd is None else np.inf
    parameters = {**parameters, "sd": float(np.sqrt(variance[kept[first]]))}
    return Noise(name, parameters, among.shapes[used], amounts[order][:, used], weights[order], dof)


def any_noise(series: Sampled, span: int) -> Noise:
    """White, AR(1), or a power law with a white floor."""
    return fit_noise(series, candidates(ANY, span))
