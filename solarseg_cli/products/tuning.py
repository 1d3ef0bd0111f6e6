"""The scores of a grid of transforms (docs/tune.md)."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from solarseg_cli.products import store

KIND = "tuning"
SIMULATIONS = {"noiseless": "Simulation I (noiseless)", "noisy": "Simulation II (noisy)"}
CRITERIA = {"ari": "adjusted Rand index", "risk": "Bayes risk"}
BAND_UNITS = {"exposure": "s", "dn_per_photon": "adu", "noise_floor": "adu"}


class Observed(NamedTuple):
    """What --like found. Brightness is a smoothed pixel's DN at nominal exposures, summed over the bands."""

    time: str  # empty if the input has none
    faintest: float
    brightest: float


@dataclass(frozen=True, repr=False)
class Tuning(store.Product):
    """``grid`` and ``bands`` hold the columns of those tables. ``beta`` and ``gamma`` are the winner."""

    kind = KIND

    grid: store.Columns
    bands: store.Columns
    observed: Observed | None
    provenance: store.Provenance

    def __repr__(self) -> str:
        return f"<Tuning: beta {self.beta:g}, gamma {self.gamma:g}>"

    @property
    def simulations(self) -> list[str]:
        """The first decides the winner."""
        return [name for name in SIMULATIONS if name in self.grid["simulation"]]

    @property
    def criterion(self) -> str:
        return self.provenance.settings["criterion"]

    @property
    def betas(self) -> np.ndarray:
        return np.unique(self.grid["beta"][self.grid["metric"] == "cosine"])

    @property
    def gammas(self) -> np.ndarray:
        return np.unique(self.grid["gamma"][self.grid["metric"] == "cosine"])

    @property
    def beta(self) -> float:
        return self.best(self.simulations[0], self.criterion)["beta"]

    @property
    def gamma(self) -> float:
        return self.best(self.simulations[0], self.criterion)["gamma"]

    def _rows(self, simulation: str, wanted: np.ndarray) -> list[dict[str, Any]]:
        found = np.flatnonzero(wanted & (self.grid["simulation"] == simulation))
        return [{name: column[row].item() for name, column in self.grid.items()} for row in found]

    def best(self, simulation: str, criterion: str) -> dict[str, Any]:
        """That row of the grid."""
        return self._rows(simulation, self.grid[f"{criterion}_best"])[0]

    def euclidean(self, simulation: str) -> dict[str, Any]:
        """The baseline's row of the grid."""
        return self._rows(simulation, self.grid["metric"] == "euclidean")[0]

    def level(self, simulation: str, criterion: str) -> list[tuple[float, float]]:
        """Each (beta, gamma) that is not significantly worse than the best, which is among them."""
        rows = self._rows(simulation, self.grid[f"{criterion}_level"] & (self.grid["metric"] == "cosine"))
        return [(row["beta"], row["gamma"]) for row in rows]

    def plane(self, simulation: str, column: str) -> np.ndarray:
        """A column of the grid as a (gamma, beta) array."""
        rows = (self.grid["simulation"] == simulation) & (self.grid["metric"] == "cosine")
        return self.grid[column][rows].reshape(len(self.gammas), len(self.betas))

    def conditions(self) -> list[str]:
        """What was simulated, in phrases."""
        settings, seconds = self.provenance.settings, [f"{one:.3g}" for one in self.bands["exposure"]]
        phrases = [
            f"{settings['images']} images of {settings['pixels']} pixels in {settings['k']} clusters",
            f"bands {', '.join(self.bands['band'])}",
            f"exposures {', '.join(seconds if len(set(seconds)) > 1 else seconds[:1])} s",
        ]
        if settings["response"]:
            phrases.append(f"the response in {Path(settings['response']).name!r}")
        if seen := self.observed:
            phrases.append(f"like the set of {seen.time or 'unknown date'} at sigma {settings['sigma']}")
            phrases.append(f"{seen.faintest:.5g} to {seen.brightest:.5g} DN in a pixel")
        return phrases

    def to_yaml(self) -> str:
        """The winner, as ``segment --config`` reads it."""
        comments = [f"Tuned by {CRITERIA[self.criterion]} in {SIMULATIONS[self.simulations[0]]}, for:"]
        comments += [f"  {phrase}" for phrase in self.conditions()]
        beta, gamma = (np.format_float_positional(value, trim="0") for value in (self.beta, self.gamma))
        return "".join(f"# {line}\n" for line in comments) + f"segment:\n  beta: {beta}\n  gamma: {gamma}\n"

    def summary(self) -> dict[str, Any]:
        """What --json prints."""
        results = []
        for simulation in self.simulations:
            baseline = self.euclidean(simulation)
            for criterion in CRITERIA:
                best, error = self.best(simulation, criterion), f"{criterion}_se"
                result = {
                    "simulation": simulation,
                    "criterion": criterion,
                    "beta": best["beta"],
                    "gamma": best["gamma"],
                }
                result |= {
                    "score": best[criterion],
                    "score_se": best[error],
                    "level": self.level(simulation, criterion),
                }
                results.append(result | {"euclidean": baseline[criterion], "euclidean_se": baseline[error]})
        winner = {
            "beta": self.beta,
            "gamma": self.gamma,
            "simulation": self.simulations[0],
            "criterion": self.criterion,
        }
        return winner | {"betas": self.betas.tolist(), "gammas": self.gammas.tolist(), "results": results}

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""
        grid = store.table_hdu("GRID", self.grid)
        grid.header.update(BETA=(self.beta, "the winner"), GAMMA=(self.gamma, "the winner"))
        if seen := self.observed:
            grid.header["LIKEDATE"] = (seen.time, "the observation tuned for")
            grid.header["LIKEMIN"] = (seen.faintest, "[adu] its faint pixels, all bands summed")
            grid.header["LIKEMAX"] = (seen.brightest, "[adu] its bright pixels")
        bands = self.bands | {"band": np.array([quote(name, store.PLAIN_PUNCTUATION) for name in self.bands["band"]])}
        hdus = [grid, store.table_hdu("BANDS", bands, BAND_UNITS)]
        store.write_product(Path(path), KIND, self.provenance, hdus, overwrite=overwrite)


def read_tuning(path: Path) -> Tuning:
    with store.open_product(path, KIND) as product:
        header, bands = product["GRID"].header, store.columns_of(product["BANDS"])
        bands["band"] = np.array([unquote(name) for name in bands["band"]])
        observed = Observed(header["LIKEDATE"], header["LIKEMIN"], header["LIKEMAX"]) if "LIKEMIN" in header else None
        return Tuning(store.columns_of(product["GRID"]), bands, observed, store.read_provenance(product))
