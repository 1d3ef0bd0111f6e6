"""Where two images differ (after Pedersen et al. 2008), and the sources in that (after Worsley et al. 1996)."""

import math
from typing import Unpack

import cv2
import numpy as np
from numpy.typing import ArrayLike

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace.images import cosines, limits
from solarseg_cli.scalespace.images import gaussian as g
from solarseg_cli.scalespace.images.arguments import Options, as_image
from solarseg_cli.scalespace.images.layers import Canvas, Layers, signs_beyond
from solarseg_cli.scalespace.images.scene import STEPS, Scene, make_scene, with_counts
from solarseg_cli.scalespace.images.significance import Statistics, blocks_of, null_maxima
from solarseg_cli.scalespace.images.tracking import Kind
from solarseg_cli.scalespace.result import DOWN, SPARSE, UNDECIDED, UP, Columns, ScaleSpace

LEGEND = {UP: "brighter", DOWN: "dimmer", UNDECIDED: "undecided", SPARSE: "not tested"}
KINDS = {UP: Kind("brightening"), DOWN: Kind("dimming")}


def change_scene(
    first: ArrayLike,
    second: ArrayLike,
    exposures: tuple[float, float],
    options: Options,
    steps: tuple[float, float] = STEPS,
) -> tuple[Scene, np.ndarray]:
    """The scene of second - first, and their mean. Both are rates; a model has an infinite exposure.

    Poisson noise is that of the pooled rate, as it is if nothing changed. An error is that of each image.
    """
    before, after = as_image(first), as_image(second)
    if before.shape != after.shape:
        raise BadInputError(f"the images are of different shapes, {before.shape[::-1]} and {after.shape[::-1]}")
    if not (min(exposures) > 0 and math.isfinite(min(exposures))):
        raise UsageError("the exposures must be positive")
    share = exposures[1] / sum(exposures) if math.isfinite(sum(exposures)) else 0.5
    with np.errstate(invalid="ignore"):
        change = after - before
        mean = before + share * change
    options = with_counts(options, before, after) if exposures == (1, 1) else options
    own = options.copy()
    own["gain"] = options.get("gain", 1.0) * sum(1 / time for time in exposures)
    own["read_noise"] = options.get("read_noise", 0.0) * math.hypot(*(1 / time for time in exposures))
    if options.get("error") is not None:
        own["error"] = np.asarray(options["error"], float) * math.sqrt(np.isfinite(exposures).sum())
    scene = make_scene(change, own, level=mean, steps=steps)
    if scene.noise.counted:
        scene.noise.parameters.update(gain=options.get("gain", 1.0), read_noise=options.get("read_noise", 0.0))
    return scene, scene.like(mean)


class Sources:
    """The local maxima of |z| over position and scale. Only the last scale is held."""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.found, self.nearby = canvas, list[Columns](), np.zeros((1, 1), np.float32)

    def _at(self, plane: np.ndarray, sources: Columns) -> np.ndarray:
        places = zip((sources["y"], sources["x"]), plane.shape, self.canvas.shape, strict=True)
        return plane[tuple(((place + 0.5) * cells / size).astype(np.intp) for place, cells, size in places)]

    def add(self, width: float, classes: np.ndarray, change: np.ndarray, z: np.ndarray, level: np.ndarray) -> None:
        z = np.where(classes == SPARSE, 0, np.abs(z))
        nearby = cv2.dilate(z, np.ones((3, 3), np.uint8))
        cells = np.nonzero((z == nearby) & (np.abs(classes) == 1))
        y, x = (cosines.centres(*sizes)[at] for *sizes, at in zip(self.canvas.shape, z.shape, cells, strict=True))
        sized = np.full(len(x), width)
        height = 2 * change[cells].astype(float)  # the matched kernel halves a Gaussian's
        sources = {
            "kind": np.where(height > 0, KINDS[UP].name, KINDS[DOWN].name),
            "x": x,
            "y": y,
            "size": sized,
            "area": 2 * math.pi * sized**2,
            "amplitude": height * self.canvas.unit,
            "contrast": np.abs(height) / np.maximum(np.abs(level[cells]), self.canvas.least_level),
            "strength": z[cells].astype(float),
            "scale": sized,
            "scale_min": sized,
            "scale_max": sized,
        }
        self.found[-1:] = [self._above(one, nearby) for one in self.found[-1:]]
        self.found.append(self._above(sources, self.nearby))
        self.nearby = nearby

    def _above(self, sources: Columns, plane: np.ndarray) -> Columns:
        kept = sources["strength"] > self._at(plane, sources)
        return {name: column[kept] for name, column in sources.items()}

    def table(self) -> Columns:
        return {name: np.concatenate([one[name] for one in self.found]) for name in self.found[0]}


def _sd(scale: g.Scale) -> np.ndarray:
    return np.sqrt(scale.variance({(g.LEVEL, g.LEVEL): 1})(g.WHOLE))


def _statistics(scale: g.Scale) -> Statistics:
    sd = _sd(scale)
    return lambda coefficients: [np.abs(scale.derivatives([g.LEVEL], coefficients)[0](g.WHOLE)) / sd]


def difference(
    first: ArrayLike,
    second: ArrayLike,
    *,
    exposures: tuple[float, float] = (1.0, 1.0),
    peaks: bool = False,
    significance: float = 0.05,
    threshold: str = "field",
    resamples: int = limits.RESAMPLES,
    **options: Unpack[Options],
) -> ScaleSpace:
    """Where the second of two aligned images is brighter or dimmer than the first.

    They are per unit of exposure, and a model without noise has ``math.inf`` for its own. With ``peaks``, the
    features are the local maxima of the statistic over position and scale.
    """
    scene, mean = change_scene(first, second, exposures, options)
    layers = Layers(Canvas.of(scene), scene.widths, KINDS, options)
    smoother, brightness, sources = g.Smoother(scene), cosines.forward(mean), Sources(layers.canvas)
    scales = [g.Scale(smoother, width) for width in scene.widths.tolist()]
    (found,) = limits.for_rows(
        [limits.LEVEL],
        blocks_of(scales),
        threshold,
        significance,
        lambda: null_maxima(scales, _statistics, resamples, options.get("seed", 0)),
    )
    for row, scale in enumerate(scales):
        change, sd = scale.of_scene([g.LEVEL])[0](g.WHOLE), _sd(scale)
        level = scale.derivatives([g.LEVEL], brightness)[0](g.WHOLE)
        classes = signs_beyond(change, sd * float(found[row]))
        layers.add_levels(row, classes, scene.usable(scale.cells, scale.width), change, sd, level, tracked=not peaks)
        layers.keep(row, scene.unit, smooth=level)
        if peaks:
            sources.add(scale.width, classes, change, change / sd, level)
    return layers.result(
        "difference",
        sources.table() if peaks else None,
        threshold=found,
        legend=LEGEND,
        arrays={"image": layers.preview(mean), "change": layers.preview(scene.levels())},
        info=scene.describe() | {"threshold": threshold, "significance": significance},
    )
