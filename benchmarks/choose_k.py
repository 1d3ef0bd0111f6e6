"""What segmenting loses: mean log T by segment against demregpy's by pixel, on the sample disk.

It prints a table and writes docs/images/choose-k.png.
"""

import numpy as np
from matplotlib.figure import Figure
from thermal_checks import demregpy_mean_logt, pixel_rates, write_disk_table
from timing import DISK, ROOT, WORK, heading, row

import solarseg_cli
from solarseg_cli.pipeline.dem.api import dem, dn2dem_arguments

KS = (5, 7, 10, 14, 20, 30, 50, 70, 100, 140, 200)
SEEDS = (0, 1, 2)  # of k-means; the figure has their mean square
PIXELS = 10_000  # drawn at random
REPEATED = 2_000  # of those, fitted again under fresh noise
SIGMA_PX = 3 / 2.4  # the default smoothing, on synoptic pixels
METHODS = {"cosine": ("solarseg", "#0072b2"), "euclidean": ("Euclidean k-means", "#d55e00")}
FIGURE = ROOT / "docs" / "images" / "choose-k.png"
FEW = 100  # from 200 rows on, demregpy starts a pool of processes, and 0.6 needs whole hundreds


def by_segment(cube, k: int, metric: str, seed: int, pixels: np.ndarray, bands: dict, arguments: dict) -> np.ndarray:
    """demregpy's mean log T for the sums of each pixel's segment."""
    segmentation = solarseg_cli.segment(cube, k=k, metric=metric, seed=seed)
    npix = segmentation.segments["npix"][:, None]
    rates = pixel_rates(segmentation.per_band("counts") / npix, cube.bands, bands["sensitivity"], npix)
    parts = np.array_split(np.arange(k), -(-k // FEW))
    means = np.concatenate([demregpy_mean_logt(arguments, rates.observed[i], rates.errors[i]) for i in parts])
    return means[segmentation.labels.flat[pixels] - 1]


def draw(errors: dict[str, list[float]], spread: float, noise: float) -> None:
    figure = Figure((6.4, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    for metric, (name, colour) in METHODS.items():
        axes.plot(KS, errors[metric], marker="o", markersize=4, color=colour, label=name)
    axes.axhline(spread, color="grey", linestyle=":", label="spread of the pixels themselves")
    axes.axhline(noise, color="grey", linestyle="--", label="noise of the per-pixel fit")
    axes.set(xscale="log", ylim=(0, None), xlabel="Segments, k", ylabel="rms error of mean log T [dex]")
    axes.set_xticks(ticks := (5, 10, 20, 50, 100, 200), map(str, ticks))
    axes.set_title("Segments against per-pixel demregpy, 2014-01-01")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left", ncols=2, fontsize="small")
    FIGURE.parent.mkdir(exist_ok=True)
    figure.savefig(FIGURE)


def main() -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    cube = solarseg_cli.smooth(DISK)
    product = dem(solarseg_cli.segment(cube), degradation_table=write_disk_table(WORK / "degradation.txt"))
    arguments = dn2dem_arguments(product)
    pixels = np.random.default_rng(0).choice(np.flatnonzero(product.labels), PIXELS, replace=False)
    counts = cube.smoothed.reshape(len(cube.smoothed), -1)[:, pixels].T.astype(float)
    rates = pixel_rates(counts, cube.bands, product.bands["sensitivity"], 4 * np.pi * SIGMA_PX**2)
    reference = demregpy_mean_logt(arguments, rates.observed, rates.errors)
    noisier = np.random.default_rng(1).normal(rates.observed, rates.noise)[:REPEATED]
    noise = np.std(demregpy_mean_logt(arguments, noisier, rates.errors[:REPEATED]) - reference[:REPEATED])

    errors = {metric: [] for metric in METHODS}
    heading("k", *(f"{name} [dex]" for name, _ in METHODS.values()))
    for k in KS:
        for metric, found in errors.items():
            means = [by_segment(cube, k, metric, seed, pixels, product.bands, arguments) for seed in SEEDS]
            found.append(np.sqrt(np.mean((means - reference) ** 2)))
        row(k, *(f"{found[-1]:.3f}" for found in errors.values()))
    own = np.sqrt(np.mean((product.paint("mean_logt").flat[pixels] - reference) ** 2))
    print(f"\nThe pixels' spread is {reference.std():.3f} dex, and their noise {noise:.3f} dex.")
    print(f"`solarseg dem` at k = 20 is {own:.3f} dex from them.")
    draw(errors, reference.std(), noise)


if __name__ == "__main__":
    main()
