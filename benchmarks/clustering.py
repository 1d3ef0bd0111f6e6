"""The clustering alone, through the API, on the paper's 1026 x 1536 pixels at k = 20. Prints JSON."""

import json
import statistics
import sys
import time

import numpy as np
from sklearn.cluster import KMeans

import solarseg_cli

cube = solarseg_cli.smooth(sys.argv[1], cutout="1400:2936,1700:2726")
counts = np.ascontiguousarray(cube.smoothed.reshape(6, -1).T)
points = (counts.clip(0) + 0.5) ** 0.3
points /= np.linalg.norm(points, axis=1, keepdims=True)
solarseg_cli.AlphaKMeans(2).fit(counts[:999])  # loads the kernels


def measure(estimator, data):
    start = time.perf_counter()
    estimator.fit(data)
    seconds = time.perf_counter() - start
    return seconds, np.square(points - estimator.cluster_centers_[estimator.labels_]).sum(dtype=float) / len(points)


# Our time includes the transform; scikit-learn is handed the transformed points.
runs = [
    (
        *measure(solarseg_cli.AlphaKMeans(20, random_state=seed), counts),
        *measure(KMeans(20, n_init=5, random_state=seed), points),
    )
    for seed in range(3)
]
print(json.dumps([statistics.mean(column) for column in zip(*runs, strict=True)]))
