"""A small picture of one band, kept in a product so that it can be plotted without its inputs."""

import cv2
import numpy as np

from solarseg_cli.products.store import Columns

LONGEST_SIDE_PX = 640  # about the width of a panel in our figures
JPEG_QUALITY = 90  # about 60 kB for a full disk
PREFERRED_BANDS = (193, 171, 211)  # the brightest; 193 shows both holes and active regions


def make_preview(counts: np.ndarray, bands: np.ndarray) -> Columns:
    """The columns of the PREVIEW table, for a (band, y, x) stack."""
    listed = bands.tolist()
    band = next((band for band in PREFERRED_BANDS if band in listed), listed[0])
    image = counts[listed.index(band)]
    shrink = max(max(image.shape) / LONGEST_SIDE_PX, 1)
    size = [max(round(side / shrink), 1) for side in image.shape[::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
    small = np.nan_to_num(small, nan=0, posinf=0, neginf=0).clip(0)
    brightest = float(np.percentile(small, 99.9)) or 1.0
    grey = np.arcsinh(np.minimum(small / brightest, 1) * 60) * (255 / np.arcsinh(60))
    encoded = cv2.imencode(".jpg", grey.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return {"band": np.array([band], np.int16), "jpeg": encoded.reshape(1, -1)}


def read_preview(preview: Columns) -> tuple[int, np.ndarray]:
    """The band, and its picture with the bottom row first."""
    return int(preview["band"][0]), np.asarray(cv2.imdecode(preview["jpeg"][0], cv2.IMREAD_GRAYSCALE))
