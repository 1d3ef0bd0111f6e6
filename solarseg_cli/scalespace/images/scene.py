"""An image made ready for any method: checked, cropped, levelled, filled, and with its noise and scales settled."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.scalespace import checks
from solarseg_cli.scalespace.images import cosines, gaps
from solarseg_cli.scalespace.images.arguments import MIN_WIDTH_PX, Options, Window, checked_widths, ladder
from solarseg_cli.scalespace.images.noise import ESTIMATORS, NAMES, Noise, are_few_counts

STEPS = 1.5, math.sqrt(2)  # the first default width in pixels, and the factor to the next
MARGIN = 5  # bandwidths of the image that are kept round a window
SINGLE_PRECISION_RANGE = 1e-9, 1e-5  # the least variance, against the squared spread and against the largest


@dataclass(frozen=True)
class Scene:
    """The image is ``unit * (residual + plane)``, and ``noise`` is that of ``residual``."""

    residual: np.ndarray
    tilt: tuple[float, float, float]  # the plane: its value at pixel (0, 0), and its rise per row and per column
    unit: float
    noise: Noise
    depth: np.ndarray | None  # each pixel's distance from the data, if any is missing
    shown: np.ndarray | None  # where classes are given, if not everywhere
    crop: Window  # of the caller's image
    window: Window  # of this one
    widths: np.ndarray

    @property
    def shape(self) -> cosines.Shape:
        return self.residual.shape[0], self.residual.shape[1]

    def tilted(self, field: np.ndarray, cells: cosines.Shape, part: slice = np.s_[:]) -> np.ndarray:
        """Those rows of a lattice with the plane put back, in place."""
        rows, columns = (cosines.centres(size, count) for size, count in zip(self.shape, cells, strict=True))
        field += (self.tilt[0] + self.tilt[1] * rows[part, None]).astype(field.dtype)
        field += (self.tilt[2] * columns).astype(field.dtype)
        return field

    def levels(self) -> np.ndarray:
        """The image, in ``unit``."""
        return self.tilted(self.residual.copy(), self.shape)

    def usable(self, cells: cosines.Shape, width: float) -> np.ndarray:
        clear = gaps.clear_of_borders(self.shape, cells, width)
        return clear if self.depth is None else clear & gaps.clear_of_gaps(self.depth, cells, width)

    def like(self, image: np.ndarray) -> np.ndarray:
        """Another image of the caller's, cropped, scaled and filled as this one is."""
        own = (image[self.crop] / self.unit).astype(self.residual.dtype, copy=False)
        return own if (good := np.isfinite(own)).all() else gaps.filled(own, good)

    def describe(self) -> dict[str, Any]:
        parameters = {key: value * self.unit if key == "sd" else value for key, value in self.noise.parameters.items()}
        return {"noise": self.noise.name, "noise_parameters": parameters}


def _tilt(image: np.ndarray, good: np.ndarray, level_only: bool) -> tuple[float, float, float]:
    step = max(math.isqrt(int(np.count_nonzero(good)) // 2000), 1)
    rows, columns = np.nonzero(good[::step, ::step])
    if level_only or len(rows) < 10:
        return float(image[good].mean(dtype=float)), 0.0, 0.0
    design = np.column_stack([np.ones(len(rows)), rows * step, columns * step])
    values = image[rows * step, columns * step].astype(float)
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98]).tolist()
    values = np.clip(values - middle, 2 * low - high - middle, 2 * high - low - middle)  # a hot pixel must not tilt it
    level, down, across = np.linalg.lstsq(design, values)[0].tolist()
    return middle + level, down, across


def _known_noise(name: str, level: np.ndarray, crop: Window, unit: float, options: Options) -> Noise:
    if name == "poisson":
        gain, read = options.get("gain", 1.0), options.get("read_noise", 0.0)
        floor, parameters = (read / unit) ** 2, {"gain": float(gain), "read_noise": float(read)}
        variance = level[crop] / unit
        variance *= gain / unit
        variance += floor
        # With no read noise, a window with no photon has the variance of a tenth of one per pixel.
        return Noise(name, variance, floor or 0.1 * (gain / unit) ** 2, True, parameters=parameters)
    if options.get("error") is None:
        raise UsageError("given noise needs --error")
    error = np.asarray(options["error"], float)
    if error.shape not in ((), level.shape):
        raise BadInputError(f"the errors are of shape {error.shape}, but the image is {level.shape}")
    if not (error > 0).any() or (error < 0).any():
        raise BadInputError("the errors must be positive")
    if not error.ndim:
        return Noise(name, float(error / unit) ** 2, parameters={"sd": float(error / unit)})
    return Noise(name, np.where(error[crop] > 0, error[crop] / unit, np.nan) ** 2)


def _noise(residual: np.ndarray, image: np.ndarray, level: np.ndarray, crop: Window, unit: float, o: Options) -> Noise:
    name, region = o.get("noise") or ("auto" if o.get("error") is None else "given"), o.get("noise_region")
    checks.one_of("noise", name, NAMES)
    if name != "given" and o.get("error") is not None:
        raise UsageError(f"--error is for given noise, not {name}")
    if region and name not in ("auto", "constant", "isotropic"):
        raise UsageError(f"--noise-region is for constant or isotropic noise, not {name}")
    if region:
        return ESTIMATORS["isotropic" if name == "auto" else name](image[region] / np.float64(unit))
    return ESTIMATORS[name](residual) if name in ESTIMATORS else _known_noise(name, level, crop, unit, o)


def with_counts(options: Options, *images: np.ndarray) -> Options:
    """Noise that is left open is Poisson's, if the images are of a few photons a pixel."""
    left_open = options.get("noise") in (None, "auto") and options.get("error") is None
    if left_open and not options.get("noise_region") and all(map(are_few_counts, images)):
        return options | Options(noise="poisson", gain=1.0, read_noise=0.0)
    return options


def _framing(shape: tuple[int, ...], window: Window, margin: int) -> tuple[Window, Window]:
    """The crop that holds the window with its margin, and the window within that."""
    outer = [slice(max(s.start - margin, 0), min(s.stop + margin, n)) for s, n in zip(window, shape, strict=True)]
    inner = [slice(s.start - o.start, s.stop - o.start) for s, o in zip(window, outer, strict=True)]
    return (outer[0], outer[1]), (inner[0], inner[1])


def _shown(good: np.ndarray, shape: tuple[int, ...], crop: Window, inner: Window, mask: Any) -> np.ndarray | None:
    if mask is not None and np.shape(mask) != shape:
        raise BadInputError(f"the mask is of shape {np.shape(mask)}, but the image is {shape}")
    shown = np.zeros(good.shape, bool)
    shown[inner] = good[inner] if mask is None else good[inner] & np.asarray(mask, bool)[crop][inner]
    if not shown.any():
        raise BadInputError("there is no pixel to test: the mask is empty, or all that it holds are missing")
    return None if shown.all() else shown


def make_scene(
    image: np.ndarray,
    options: Options,
    *,
    level: np.ndarray | None = None,
    steps: tuple[float, float] = STEPS,
    level_only: bool = False,
) -> Scene:
    """``level`` sets poisson noise where the image does not; ``steps`` is the first default width and the factor."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    options = with_counts(options, image) if level is None else options
    parts = zip(options.get("window") or np.s_[:, :], image.shape, strict=True)
    rows, columns = (slice(*part.indices(size)[:2]) for part, size in parts)
    given, side = options.get("bandwidths"), max(min(rows.stop - rows.start, columns.stop - columns.start), 1)
    widths = (
        ladder(steps[0], side / 10, steps[1])
        if given is None
        else checked_widths(given, MIN_WIDTH_PX, max(image.shape))
    )
    crop, inner = _framing(image.shape, (rows, columns), max(math.ceil(MARGIN * widths[-1]), 16))
    good = np.isfinite(image[crop])
    shown = _shown(good, image.shape, crop, inner, options.get("mask"))

    tilt = _tilt(image[crop], good, level_only)
    residual = image[crop] - (tilt[0] + tilt[1] * np.arange(len(good))).astype(image.dtype)[:, None]
    residual -= (tilt[2] * np.arange(good.shape[1])).astype(image.dtype)
    if not good.all():
        residual[~good] = np.nan
    spread = max(float(np.fmax.reduce(residual, axis=None)), -float(np.fmin.reduce(residual, axis=None)))
    if max(spread, abs(tilt[0])) > 1e36:
        raise BadInputError("there are values beyond 1e36; if they mark missing pixels, make them NaN")
    rounding = 4 * float(np.finfo(image.dtype).eps) * float(np.abs(tilt) @ [1, *good.shape]) + 1e-36
    unit = max(spread, 1e-6 * abs(tilt[0]), rounding) if spread or tilt[0] else 1.0
    residual /= unit
    noise = _noise(residual, image, image if level is None else level, crop, unit, options)

    variance = np.asarray(noise.variance)
    good = good & np.isfinite(variance) if variance.ndim else good
    floor = max(noise.floor, (rounding / unit) ** 2, 1e-26)
    least, most = max(float(np.nanmin(variance)), floor), float(np.nanmax(variance))
    single = least > max(SINGLE_PRECISION_RANGE[0], SINGLE_PRECISION_RANGE[1] * most) and most < 1e20
    residual, variance = (one.astype(np.float32 if single else np.float64, copy=False) for one in (residual, variance))
    variance, depth = variance if noise.counted else np.maximum(variance, floor), None
    if not good.all():
        depth, residual = gaps.distance_to(good), gaps.filled(residual, good)
        variance = (gaps.filled(variance, good) if variance.ndim else variance) * gaps.variance_factor(depth)
        shown = good if shown is None else shown & good
    noise = replace(noise, variance=variance if variance.ndim else float(variance), floor=floor)
    scaled = (tilt[0] / unit, tilt[1] / unit, tilt[2] / unit)
    return Scene(residual, scaled, unit, noise, depth, shown, crop, inner, widths)
