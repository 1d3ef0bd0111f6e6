"""The Python API."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from solarseg_cli.aia import instrument
from solarseg_cli.aia.cubes import plane_frames
from solarseg_cli.aia.frames import Frame, band_of
from solarseg_cli.aia.sets import CubeSet, FrameSet
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.cards import Cards
from solarseg_cli.pipeline.comparing import compare_segmentations
from solarseg_cli.pipeline.inputs import one_set
from solarseg_cli.pipeline.plan import Job, make_plan
from solarseg_cli.pipeline.segmenting import segment_set
from solarseg_cli.pipeline.smoothing import smooth_set
from solarseg_cli.products.comparison import Comparison
from solarseg_cli.products.cube import Cube
from solarseg_cli.products.kinds import read_product
from solarseg_cli.products.segmentation import Segmentation
from solarseg_cli.products.store import Product

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from solarseg_cli.scalespace.result import ScaleSpace

AnyPath = str | os.PathLike[str]


def segment(
    images: Any, *, exposures: Sequence[float] | None = None, pixel_arcsec: float | None = None, **settings: Any
) -> Segmentation:
    """Segment one set of AIA images.

    Parameters
    ----------
    images
        A time, a folder, a cube's path, a list of paths, sunpy maps, a `Cube`, or a (band, y, x) array of aligned DN in
        the order of ``bands``. NaN and masked values are missing pixels.
    exposures, pixel_arcsec
        For an array only: the seconds for each band (default: nominal) and the size of a pixel (default: 0.6).
    **settings
        The options of ``solarseg segment``: ``k``, ``beta``, ``gamma``, ``metric``, ``sigma``, ``mask``,
        ``cutout``, ``bands``, ``seed``, ``starts``, ``ignore_quality``, ``degradation_table``, and ``model``,
        which is a path or a `Segmentation`; and those of ``solarseg fetch``.
    """
    with job_of("segment", images, exposures, pixel_arcsec, settings) as job:
        return segment_set(job)


def smooth(
    images: Any, *, exposures: Sequence[float] | None = None, pixel_arcsec: float | None = None, **settings: Any
) -> Cube:
    """Align and smooth one set. Takes what `segment` does, with ``sigma``, ``mask``, ``cutout`` and ``bands``."""
    with job_of("smooth", images, exposures, pixel_arcsec, settings) as job:
        return smooth_set(job)


def compare(a: AnyPath | Segmentation, b: AnyPath | Segmentation) -> Comparison:
    """The adjusted Rand index of two segmentations on one grid, the best relabelling of B, and where they differ."""
    return compare_segmentations(*(one if isinstance(one, Segmentation) else Path(one) for one in (a, b)))


def plot(product: "AnyPath | Product | ScaleSpace") -> "Figure":
    """The matplotlib figure of any product, or of what a function of `scalespace` returned."""
    from solarseg_cli.pipeline.plotting import shown_figure

    return shown_figure(read_product(product) if isinstance(product, str | os.PathLike) else product)


@contextmanager
def job_of(
    command: str, images: Any, exposures: Sequence[float] | None, pixel_arcsec: float | None, settings: dict[str, Any]
) -> Iterator[Job]:
    plan = make_plan(command, settings)
    single = isinstance(images, str | os.PathLike | date | Cube) or hasattr(images, "wcs")
    if not (parts := [images] if single else list(images)):
        raise BadInputError("no images were given")
    named = all(isinstance(part, str | os.PathLike | date) for part in parts)
    if not (named or isinstance(images, Cube) or all(hasattr(part, "meta") for part in parts)):
        yield plan.job(_arrays_as_set(parts, plan.bands, exposures, pixel_arcsec))
    elif exposures is not None or pixel_arcsec is not None:
        raise UsageError("exposures and pixel_arcsec are for plain arrays; files and maps have their own")
    elif named:
        names = [str(part) if isinstance(part, date) else os.fspath(part) for part in parts]
        with one_set(names, plan.bands, plan.archive, plan.ignored_bits) as (found, files):
            yield plan.job(found, files.marks)
    else:
        yield plan.job(CubeSet("the cube", images) if isinstance(images, Cube) else _maps_as_set(parts))


def _filled(array: Any, mask: Any = None) -> np.ndarray:
    return np.ma.array(array, np.float32, mask=np.ma.nomask if mask is None else mask).filled(np.nan)


def _maps_as_set(maps: Sequence[Any]) -> FrameSet:
    frames = []
    for index, one in enumerate(maps):
        cards = Cards(one.meta, f"map {index}")
        if (band := band_of(cards)) in instrument.BANDS:
            frames.append(Frame(band, cards, _filled(one.data, one.mask)))
    return FrameSet("the maps", frames)


def _arrays_as_set(
    planes: Sequence[Any], bands: Sequence[int], exposures: Sequence[float] | None, pixel_arcsec: float | None
) -> FrameSet:
    shapes = {np.shape(plane) for plane in planes}
    if len(planes) != len(bands) or len(shapes) > 1 or len(shapes.pop()) != 2:
        raise BadInputError(f"the array must be (band, y, x), with one plane for each of the bands {list(bands)}")
    if exposures is not None and len(exposures) != len(bands):
        raise UsageError(f"exposures must have one value for each of the bands {list(bands)}")
    if pixel_arcsec is not None and not pixel_arcsec > 0:
        raise UsageError("pixel_arcsec must be above 0")
    stack = np.stack([_filled(plane) for plane in planes])
    return FrameSet(
        "the array", plane_frames(stack, Cards({"PIXSCALE": pixel_arcsec}, "the array"), 0, bands, exposures)
    )
