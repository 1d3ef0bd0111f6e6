"""Reading a set of frames into one aligned stack of counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solarseg_cli.aia import alignment, instrument, noise
from solarseg_cli.aia.borders import blank_filled_borders
from solarseg_cli.aia.frames import Frame, saturation_dn
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.pixels import read_pixels
from solarseg_cli.products import wcs
from solarseg_cli.products.cube import UNSELECTED, Cube
from solarseg_cli.products.store import Columns
from solarseg_cli.sky import Grid, Viewpoint
from solarseg_cli.threads import in_parallel


@dataclass(frozen=True)
class Observation:
    """Bands on one grid, in rising order of wavelength."""

    counts: np.ndarray  # (band, y, x) float32 DN as recorded; NaN where missing
    present: np.ndarray  # (y, x): no band is missing
    flags: np.ndarray  # (y, x) uint8, as in a cube's FLAGS
    grid: Grid
    viewpoint: Viewpoint | None
    bands: Columns  # the BANDS table
    smoothed: tuple[str, np.ndarray] | None = None  # a cube's --sigma, and its smoothed stack

    @property
    def nominal_scales(self) -> np.ndarray:
        """For each band, the factor from its counts to those of a nominal exposure."""
        nominal = [instrument.CHANNELS[band].nominal_exposure_s for band in self.bands["band"]]
        return np.array(nominal) / self.bands["exposure"]


def _to_counts(image: np.ndarray, frame: Frame, grid: Grid) -> np.ndarray | None:
    """Make ``image`` DN with NaN for missing pixels, in place. Returns where it is saturated, if anywhere."""
    if frame.holds_rates:
        image *= np.float32(frame.exposure_s)
    lowest, highest = np.fmin.reduce(image, axis=None), np.fmax.reduce(image, axis=None)
    if lowest < instrument.MISSING_BELOW_DN or highest == np.inf:
        image[(image < instrument.MISSING_BELOW_DN) | (image == np.inf)] = np.nan
        highest = np.fmax.reduce(image, axis=None)
    frame.require_light(highest)
    if grid.matrix[0][1] == 0 and frame.cards.text("CDELT1"):
        blank_filled_borders(image, grid.scale)
    limit = saturation_dn(frame.cards, grid.scale, highest)
    return image > limit if highest > limit else None


def _load(
    frame: Frame, cube: np.ndarray | None, source: Grid, target: Grid, out: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """Put one band into ``out``. Returns where it is missing, and where saturated."""
    image = out if source.same_as(target) else np.empty(source.shape, np.float32)
    if cube is not None and frame.plane:
        image[:] = np.moveaxis(cube, frame.plane[0], 0)[frame.plane[1]]
    elif isinstance(frame.source, np.ndarray):
        image[:] = frame.source
    else:
        read_pixels(frame.source, image)
    saturated = _to_counts(image, frame, source)
    if image is not out:
        alignment.resample(image, source, target, np.nan, out)
        if saturated is not None:  # any pixel that draws on a saturated one is a lower limit too
            saturated = alignment.resample(saturated * np.uint8(255), source, target, 0) > 0
    return np.isnan(out), saturated


def _viewpoint(frames: Sequence[Frame]) -> Viewpoint:
    times = []
    for frame in frames:
        if (time := frame.time) is None:
            raise BadInputError(f"{frame.name}: the header has no time (T_OBS or DATE-OBS)")
        times.append(time)
    return wcs.read_viewpoint(frames[times.index(min(times))].cards, min(times))


def read_observation(frames: Sequence[Frame], ignored_bits: tuple[int, ...] = ()) -> Observation:
    for frame in frames:
        frame.require_usable(ignored_bits)
    first = frames[0]
    grids = [grid for frame in frames if (grid := frame.grid)]
    viewpoint = _viewpoint(frames) if grids else None
    if not grids:
        scale = first.cards.number_or("PIXSCALE", instrument.PIXEL_ARCSEC)
        grids = [Grid.north_up(first.shape, (0.0, 0.0), scale)] * len(frames)
    grid = alignment.common_grid(grids, [frame.name for frame in frames])

    cube = None
    if first.plane:
        cube = first.source if isinstance(first.source, np.ndarray) else read_pixels(first.source)
    counts = np.empty((len(frames), *grid.shape), np.float32)
    loaded = in_parallel(lambda i: _load(frames[i], cube, grids[i], grid, counts[i]), range(len(frames)))

    missing, flags = np.zeros(grid.shape, bool), np.zeros(grid.shape, np.uint8)
    for bit, (lost, saturated) in enumerate(loaded):
        missing |= lost
        if saturated is not None:
            flags[saturated] |= 1 << bit
    bands = {
        "band": np.array([frame.band for frame in frames], np.int16),
        "time": np.array([t.isoformat(timespec="milliseconds") if (t := frame.time) else " " for frame in frames]),
        "exposure": np.array([frame.exposure_s for frame in frames]),
        "quality": np.array([frame.quality for frame in frames], np.int64),
        "binned": np.array([noise.binned_pixels(source.scale) for source in grids], np.int32),
        "resampled": np.array([grid.offset_in(source) is None for source in grids]),
        "n_missing": np.array([np.count_nonzero(lost) for lost, _ in loaded], np.int64),
        "n_saturated": np.array([0 if s is None else np.count_nonzero(s) for _, s in loaded], np.int64),
    }
    return Observation(counts, np.logical_not(missing, out=missing), flags, grid, viewpoint, bands)


def cube_observation(cube: Cube, bands: Sequence[int]) -> Observation:
    """Some or all bands of our own cube. Its smoothing holds for all of them only, as they share bad pixels."""
    held = cube.bands["band"].tolist()
    rows = [held.index(band) for band in sorted(bands)]
    if len(rows) == len(held):
        counts, flags, smoothed = cube.counts, cube.flags, (cube.provenance.settings["sigma"], cube.smoothed)
    else:
        counts, flags, smoothed = cube.counts[rows], cube.flags & UNSELECTED, None
        for bit, row in enumerate(rows):
            flags |= (cube.flags >> row & 1) << bit
    present = np.ones(cube.grid.shape, bool)
    for plane in counts:
        present &= ~np.isnan(plane)
    table = {name: column[rows] for name, column in cube.bands.items()}
    return Observation(counts, present, flags, cube.grid, cube.viewpoint, table, smoothed)
