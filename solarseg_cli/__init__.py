"""Segment six-band SDO/AIA images into regions of like thermal make-up.

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from solarseg_cli import scalespace as scalespace
    from solarseg_cli.errors import SolarsegError as SolarsegError
    from solarseg_cli.pipeline.api import compare as compare
    from solarseg_cli.pipeline.api import plot as plot
    from solarseg_cli.pipeline.api import segment as segment
    from solarseg_cli.pipeline.api import smooth as smooth
    from solarseg_cli.pipeline.dem.api import dem as dem
    from solarseg_cli.pipeline.dem.api import dn2dem_arguments as dn2dem_arguments
    from solarseg_cli.pipeline.fetching import fetch as fetch
    from solarseg_cli.pipeline.sizer.api import sizer as sizer
    from solarseg_cli.pipeline.track.api import track as track
    from solarseg_cli.pipeline.tune.api import tune as tune
    from solarseg_cli.products.comparison import Comparison as Comparison
    from solarseg_cli.products.cube import Cube as Cube
    from solarseg_cli.products.dem import Dem as Dem
    from solarseg_cli.products.kinds import read_product as read_product
    from solarseg_cli.products.scalespace import ScaleSpaceMap as ScaleSpaceMap
    from solarseg_cli.products.segmentation import Segmentation as Segmentation
    from solarseg_cli.products.series import Series as Series
    from solarseg_cli.products.tuning import Tuning as Tuning
    from solarseg_cli.segmentation.estimator import AlphaKMeans as AlphaKMeans

__version__ = "0.1.0"

_NAMES = {
    "errors": ["SolarsegError"],
    "pipeline.api": ["compare", "plot", "segment", "smooth"],
    "pipeline.dem.api": ["dem", "dn2dem_arguments"],
    "pipeline.fetching": ["fetch"],
    "pipeline.sizer.api": ["sizer"],
    "pipeline.track.api": ["track"],
    "pipeline.tune.api": ["tune"],
    "products.comparison": ["Comparison"],
    "products.cube": ["Cube"],
    "products.dem": ["Dem"],
    "products.kinds": ["read_product"],
    "products.scalespace": ["ScaleSpaceMap"],
    "products.segmentation": ["Segmentation"],
    "products.series": ["Series"],
    "products.tuning": ["Tuning"],
    "segmentation.estimator": ["AlphaKMeans"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted([*_HOMES, "scalespace"])


def __getattr__(name: str) -> object:
    if name == "scalespace":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
