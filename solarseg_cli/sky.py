"""Where pixels lie on the sky, and where the Sun was seen from."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np

SAME_PLACE_PX = 0.02  # our choice: well inside the 0.1 pixel to which bands are aligned


@dataclass(frozen=True)
class Grid:
    """Square pixels on a helioprojective plane: arcsec = origin + matrix @ (pixel - reference), as (x, y).

    Within two solar radii this plane departs from the FITS TAN projection by less than 0.06 arcsec.
    """

    shape: tuple[int, int]  # (rows, columns)
    reference: tuple[float, float]  # zero-based pixel
    origin: tuple[float, float]  # arcsec
    matrix: tuple[tuple[float, float], tuple[float, float]]  # arcsec per pixel

    @classmethod
    def north_up(cls, shape: tuple[int, int], sun_centre: tuple[float, float], scale: float) -> Self:
        return cls(shape, sun_centre, (0.0, 0.0), ((scale, 0.0), (0.0, scale)))

    @property
    def scale(self) -> float:
        """Arcsec per pixel."""
        (a, b), (c, d) = self.matrix
        return float(abs(a * d - b * c) ** 0.5)

    @property
    def affine(self) -> np.ndarray:
        """The 3 x 3 matrix from (x, y, 1) in pixels to the same in arcsec."""
        out = np.eye(3)
        out[:2, :2] = self.matrix
        out[:2, 2] = self.origin - out[:2, :2] @ self.reference
        return out

    @property
    def sun_centre(self) -> np.ndarray:
        """In zero-based (x, y) pixels."""
        return np.linalg.inv(self.affine)[:2, 2]

    def corners(self, margin: float = 0) -> np.ndarray:
        """Columns of (x, y, 1): the centres of the corner pixels, or ``margin`` pixels further out."""
        left, bottom = -margin, -margin
        right, top = self.shape[1] - 1 + margin, self.shape[0] - 1 + margin
        return np.array([[left, right, left, right], [bottom, bottom, top, top], [1, 1, 1, 1]], float)

    def pixels_in(self, other: "Grid") -> np.ndarray:
        """The 3 x 3 matrix from this grid's pixels to those of ``other``."""
        return np.linalg.inv(other.affine) @ self.affine

    def offset_in(self, other: "Grid") -> tuple[int, int] | None:
        """The (x, y) pixel of ``other`` that is this grid's first, or None if their pixels do not coincide."""
        shifts = (self.pixels_in(other) @ self.corners() - self.corners())[:2]
        whole = np.round(shifts[:, :1])
        return (int(whole[0, 0]), int(whole[1, 0])) if np.abs(shifts - whole).max() < SAME_PLACE_PX else None

    def same_as(self, other: "Grid") -> bool:
        return self.shape == other.shape and self.offset_in(other) == (0, 0)

    def window(self, rows: slice, columns: slice) -> Self:
        shape = (rows.stop - rows.start, columns.stop - columns.start)
        return replace(self, shape=shape, reference=(self.reference[0] - columns.start, self.reference[1] - rows.start))

    def within(self, radius_arcsec: float) -> np.ndarray:
        """True where a pixel's centre is less than this far from the Sun's."""
        x, y = self.sun_centre
        room = (radius_arcsec / self.scale) ** 2 - (np.arange(self.shape[0]) - y) ** 2
        return (np.arange(self.shape[1]) - x) ** 2 < room[:, None]


@dataclass(frozen=True)
class Viewpoint:
    """When and from where the Sun was seen. At least one of the longitudes is known."""

    time: datetime  # UTC, with no time zone attached
    limb_arcsec: float
    distance_m: float
    latitude_deg: float
    stonyhurst_deg: float | None
    carrington_deg: float | None
