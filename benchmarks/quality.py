"""Our k-means against scikit-learn's, on whole sets. Prints the tables of docs/speed.md.

python benchmarks/quality.py [FOLDER:BANDS...]     such as  my-set:131,171,193
"""

import sys

import numpy as np
from sklearn.cluster import KMeans
from timing import DISK, ROOT, heading, row

import solarseg_cli

KS, SEEDS = (2, 5, 20, 100), range(3)
PATCH_SHARE = 2e-4


def points_of(counts):
    powers = (counts.astype(float).clip(0) + 0.5) ** 0.3
    return powers / np.linalg.norm(powers, axis=1, keepdims=True)


def pixels(images, bands=None):
    smoothed = solarseg_cli.smooth(images, bands=bands, mask="r<1.2").smoothed
    return smoothed[:, np.isfinite(smoothed[0])].T


def excess(counts, k):
    points = points_of(counts)
    theirs = np.mean([KMeans(k, n_init=5, random_state=seed).fit(points).inertia_ for seed in SEEDS])
    fits = [solarseg_cli.AlphaKMeans(k, random_state=seed).fit(counts) for seed in SEEDS]
    return np.mean([np.square(points - fit.cluster_centers_[fit.labels_]).sum() for fit in fits]) / theirs - 1


def has_own_segment(labels, patch):
    own = labels == np.bincount(labels[patch]).argmax()
    return own[patch].mean() > 0.9 and patch[own].mean() > 0.5


def rare_patches(counts):
    heading("Patch's 94 and 131 Å counts", "Own segment, scikit-learn", "Own segment, solarseg")
    patch = np.zeros(len(counts), bool)
    patch[len(counts) // 3 :][: round(PATCH_SHARE * len(counts))] = True
    for factor in (30, 100, 300, 1000):
        planted = counts.copy()
        planted[patch, :2] *= factor
        theirs = (KMeans(20, n_init=5, random_state=seed).fit_predict(points_of(planted)) for seed in SEEDS)
        ours = (solarseg_cli.AlphaKMeans(20, random_state=seed).fit_predict(planted) for seed in range(20))
        found = [sum(has_own_segment(labels, patch) for labels in side) for side in (theirs, ours)]
        row(f"x {factor}", f"{found[0]} of {len(SEEDS)} seeds", f"{found[1]} of 20")


if __name__ == "__main__":
    sets = {DISK.name: pixels(DISK), "flare-2011-02-15": pixels(list(ROOT.glob("sample_data/flare*/*T01-44*")))}
    for folder, _, bands in (argument.partition(":") for argument in sys.argv[1:]):
        sets[folder.split("/")[-1]] = pixels(folder, bands or None)
    rare_patches(sets[DISK.name])
    heading("Objective above scikit-learn's", *(f"k = {k}" for k in KS))
    for name, counts in sets.items():
        row(name, *(f"{100 * excess(counts, k):+.2f} %" for k in KS))
