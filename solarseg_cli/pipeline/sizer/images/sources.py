"""Which files a run reads, and which of them make up each input."""

import math
from collections.abc import Sequence
from pathlib import Path

from solarseg_cli.aia.finding import find_images
from solarseg_cli.aia.frames import band_of
from solarseg_cli.aia.instrument import BANDS
from solarseg_cli.aia.observation import Observation
from solarseg_cli.errors import BadInputError, NotFitsError, UsageError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.pipeline.archiving import split_options
from solarseg_cli.pipeline.inputs import located
from solarseg_cli.pipeline.moments import names_times
from solarseg_cli.pipeline.plan import SAME_SENSITIVITY
from solarseg_cli.pipeline.settings import split_mask_file
from solarseg_cli.pipeline.sizer.registry import Request
from solarseg_cli.products import cube, store
from solarseg_cli.segmentation.holes import BANDS as HOLE_BANDS

DEFAULT_BAND, DEFAULT_PAIR = 193, (211, 193)
OF_COLOURS, OF_TABLES = ("features", "dimension", "multinormal", "classify"), ("scattered", "lasso")
INPUT_COUNTS = {"difference": (2,), "ibsizer": (1, 2), "classify": (1, 2)}  # the others take all theirs as one


def parts_of(request: Request) -> list[Sequence[str]]:
    """The words of each input."""
    counts = (2, 4) if request.values.get("transform") else INPUT_COUNTS.get(request.method.name)
    if counts is None:
        return [request.inputs]
    if len(request.inputs) not in counts:
        raise UsageError(
            f"{request.method.name} takes {' or '.join(map(str, counts))} inputs, not {len(request.inputs)}"
        )
    return [[name] for name in request.inputs]


def asked_bands(request: Request) -> tuple[int, ...]:
    if request.values.get("transform") and len(request.inputs) == 2:
        return tuple(request.values.get("bands", DEFAULT_PAIR))
    if request.method.name in OF_COLOURS:
        return tuple(request.values.get("bands", BANDS))
    return (request.values.get("band", DEFAULT_BAND),)


def with_those_of_masks(request: Request, bands: Sequence[int]) -> list[int]:
    holes = "coronal-hole" in request.values.get("mask", ()) and request.method.name not in OF_COLOURS
    return list(dict.fromkeys([*bands, *HOLE_BANDS * holes]))


def _fetched_bands(request: Request) -> list[int]:
    return with_those_of_masks(request, asked_bands(request))


def _takes_times(request: Request) -> bool:
    return not (request.method.name in OF_TABLES or request.values.get("points") or request.tables)


def is_aia(request: Request, paths: Sequence[Path]) -> bool:
    if request.tables or "hdu" in request.values:
        return False
    if len(paths) > 1 or paths[0].is_dir():
        return True
    try:
        hdus = scan(paths[0])
    except NotFitsError:
        return False
    if kind := store.kind_of(hdus):
        return kind == cube.KIND
    colours = request.method.name in OF_COLOURS or "band" in request.values
    return any(band_of(hdu.cards) in BANDS or (colours and len(hdu.shape) == 3) for hdu in hdus if len(hdu.shape) > 1)


def number_in(text: str) -> float | None:
    try:
        return value if math.isfinite(value := float(text)) else None
    except ValueError:
        return None


def files_of(request: Request) -> list[Path]:
    """Those that are fetched come first, in the order of the inputs."""
    fetched, named, values = list[Path](), list[Path](), request.values
    if "movie" in values:  # the command has taken it by now
        raise UsageError("movie is for the command line, which writes it beside the product")
    archive = split_options(values)[0]
    for part in parts_of(request):
        if _takes_times(request) and names_times(part):
            with located(part, _fetched_bands(request), archive, values.get("ignore_quality", ())) as found:
                fetched += found.paths
            continue
        for path in (Path(name).expanduser() for name in part):
            if path.is_dir() and _takes_times(request):
                (holdings := find_images([path])).require_any()
                named += holdings.paths
            else:
                named.append(path)
    named += [split_mask_file(mask)[0] for mask in values.get("mask", ()) if Path(mask).is_absolute()]
    if request.method.name not in OF_TABLES and "error" in values and number_in(values["error"]) is None:
        named.append(Path(values["error"]).expanduser())
    if request.method.name == "classify" and "groups" in values and is_aia(request, (fetched or named)[:1]):
        named.append(Path(values["groups"]).expanduser())
    return [*fetched, *named]


def paths_of(request: Request) -> list[list[Path]]:
    """Of each input."""
    left, count, paths = list(request.files), len(_fetched_bands(request)), []
    for part in parts_of(request):
        if _takes_times(request) and names_times(part):
            paths.append(left[:count])
            del left[:count]
        else:
            paths.append([Path(name).expanduser() for name in part])
    return paths


def require_same_sensitivity(first: Observation, second: Observation, name: object, remedy: str) -> None:
    if first.viewpoint and second.viewpoint and abs(second.viewpoint.time - first.viewpoint.time) > SAME_SENSITIVITY:
        apart = f"it is over {SAME_SENSITIVITY.days} days from the first input"
        raise BadInputError(f"{name}: {apart}, and AIA's bands lose sensitivity; {remedy}")


def observe(request: Request, paths: Sequence[Path], bands: Sequence[int] | None) -> Observation:
    """With no bands, the only one that is there, or else the default. A mask may need more."""
    holdings, ignored = find_images(paths), request.values.get("ignore_quality", ())
    present = sorted({frame.band for frame in holdings.frames})
    bands = bands or (present if len(present) == 1 else [DEFAULT_BAND])
    if len(bands) == 1 and present and bands[0] not in present:
        raise BadInputError(
            f"{holdings.name}: band {bands[0]} is not here; --band takes {', '.join(map(str, present))}"
        )
    bands = with_those_of_masks(request, bands) if len(present) != 1 else bands
    if (count := len(holdings.all_sets(bands))) > 1 and len(bands) == 1 and not holdings.cubes:
        raise UsageError(f"{holdings.name}: there are {count} images of band {bands[0]} here; name one of them")
    # Another program's cube of six planes need not name them.
    images = holdings.only_set(bands if holdings.frames else request.values.get("bands", BANDS))
    images.require_intact(bands, ignored)
    return images.select(bands).read(ignored)
