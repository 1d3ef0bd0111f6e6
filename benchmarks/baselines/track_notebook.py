"""Tracking as a notebook would do it: scipy's connected regions, and sunpy's rotation of each map onto the next.

It follows the coolest and the hottest label, finds areas and ids only, and writes nothing.
"""

import sys

import numpy as np
import sunpy.map
from scipy import ndimage
from sunpy.coordinates import propagate_with_solar_surface

previous, next_id = None, 1
for path in sys.argv[1:]:
    labels = sunpy.map.Map(path)
    if previous is not None:
        with propagate_with_solar_surface():
            rotated = previous.reproject_to(labels.wcs, order="nearest-neighbor", roundtrip_coords=False)
        earlier = np.nan_to_num(rotated.data).astype(int)
    ids = np.zeros(labels.data.shape)
    for label in (1, labels.meta["nseg"]):
        regions, _ = ndimage.label(labels.data == label, np.ones((3, 3)))
        sizes = np.bincount(regions.ravel())[1:]
        for region in np.flatnonzero(sizes * labels.scale[0].value ** 2 >= 1500):
            inside = regions == region + 1
            shared = np.bincount(earlier[inside], minlength=2)[1:] if previous is not None else np.zeros(1)
            track = shared.argmax() + 1 if shared.any() else next_id
            next_id = max(next_id, track + 1)
            ids[inside] = track
            print(labels.date, track, sizes[region])
    previous = sunpy.map.Map(ids, labels.meta)
