"""Segment six-band SDO/AIA images into regions of like thermal make-up.

Names load on first use, so that the command starts quickly.
"""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from solarseg_cli.errors import SolarsegError
    from solarseg_cli.pipeline.api import compare, plot, segment, smooth
    from solarseg_cli.pipeline.fetching import fetch
    from solarseg_cli.products.comparison import Comparison
    from solarseg_cli.products.cube import Cube
    from solarseg_cli.products.kinds import read_product
    from solarseg_cli.products.segmentation import Segmentation
    from solarseg_cli.segmentation.estimator import AlphaKMeans

__version__ = "0.1.0"
__all__ = [
    "AlphaKMeans",
    "Comparison",
    "Cube",
    "Segmentation",
    "SolarsegError",
    "compare",
    "fetch",
    "plot",
    "read_product",
    "segment",
    "smooth",
]

_HOMES = {
    "AlphaKMeans": "segmentation.estimator",
    "Comparison": "products.comparison",
    "Cube": "products.cube",
    "Segmentation": "products.segmentation",
    "SolarsegError": "errors",
    "fetch": "pipeline.fetching",
    "read_product": "products.kinds",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'pipeline.api')}"), name)


def __dir__() -> list[str]:
    return __all__
