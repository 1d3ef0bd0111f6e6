"""The borders of regions, along the edges of their pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from solarseg_cli.evolution.regions import Regions


class Ring(NamedTuple):
    region: int
    hole: bool
    x: np.ndarray  # zero-based pixels; the last corner is not the first again
    y: np.ndarray


def rings_of(regions: Regions) -> Iterator[Ring]:
    """For each region its outer border, then those of its holes."""
    for region, (rows, columns) in enumerate(zip(*map(regions.each, regions.rows_and_columns), strict=True)):
        low = np.array([columns.min(), rows.min()])
        inside = np.zeros((rows.max() - low[1] + 1, columns.max() - low[0] + 1), np.uint8)
        inside[rows - low[1], columns - low[0]] = 1
        # OpenCV traces the centres of pixels. Those of quarter pixels each lie next to one corner of a whole one.
        traces, family = cv2.findContours(inside.repeat(2, 0).repeat(2, 1), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        holes = family[0, :, 3] >= 0
        for index in np.argsort(holes, kind="stable"):
            corners = (traces[index][:, 0] + 1) // 2 + low - 0.5
            corners = corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]
            yield Ring(region, bool(holes[index]), corners[:, 0], corners[:, 1])
