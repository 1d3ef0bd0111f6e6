"""One band's image, kept in a product so that it can be plotted and measured without its inputs."""

import cv2
import numpy as np

from solarseg_cli.products.store import Columns

LONGEST_SIDE_PX = 1024  # a synoptic frame is kept whole
STEPS_PER_ROOT_DN = 4  # rounding then adds 0.14 sqrt(DN), about half the photon noise of a synoptic pixel
PREFERRED_BANDS = (193, 171, 211)  # the brightest; 193 shows both holes and active regions


def make_preview(counts: np.ndarray, bands: np.ndarray) -> Columns:
    """The columns of the PREVIEW table, for a (band, y, x) stack."""
    listed = bands.tolist()
    band = next((band for band in PREFERRED_BANDS if band in listed), listed[0])
    image = counts[listed.index(band)]
    if (block := -(-max(image.shape) // LONGEST_SIDE_PX)) > 1:
        image = cv2.resize(image, [-(-side // block) for side in image.shape[::-1]], interpolation=cv2.INTER_AREA)
    codes = np.minimum(np.sqrt(np.maximum(image, 0)) * STEPS_PER_ROOT_DN + 1.5, 65535)
    coding = cv2.IMWRITE_PNG_STRATEGY, cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY  # noise has no runs to search for
    encoded = cv2.imencode(".png", np.fmax(codes, 0).astype(np.uint16), coding)[1]  # fmax turns NaN to 0
    return {"band": np.array([band], np.int16), "png": encoded.reshape(1, -1)}


def read_preview(preview: Columns) -> tuple[int, np.ndarray]:
    """The band, and its DN as recorded, NaN where missing. The image spans the product's grid, in block means."""
    codes = np.asarray(cv2.imdecode(preview["png"][0], cv2.IMREAD_UNCHANGED), np.float32)
    return int(preview["band"][0]), np.where(codes > 0, ((codes - 1) / STEPS_PER_ROOT_DN) ** 2, np.float32("nan"))


def preview_picture(preview: Columns) -> tuple[int, np.ndarray]:
    """The band, and its image stretched to grey levels from 0 to 255."""
    band, image = read_preview(preview)
    image = np.nan_to_num(image)
    brightest = float(np.percentile(image, 99.9)) or 1.0
    return band, (np.arcsinh(np.minimum(image / brightest, 1) * 60) * (255 / np.arcsinh(60))).astype(np.uint8)
