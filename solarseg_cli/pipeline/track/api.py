"""`track` in the Python API."""

import os
from copy import deepcopy
from pathlib import Path
from typing import Any, NoReturn

from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.pipeline.track import extending
from solarseg_cli.pipeline.track.basis import changed_option
from solarseg_cli.pipeline.track.sources import find_sources
from solarseg_cli.products.series import Series, product_path, read_series
from solarseg_cli.products.store import Product


def track(products: Any, *, extend: str | os.PathLike[str] | Series | None = None, **settings: Any) -> Series:
    """Follow segments and their connected regions through time.

    Parameters
    ----------
    products
        A folder, a path, a `Segmentation`, or any iterable of those, in any order. A `Dem` among them, or its
        file, gives mean log T to the rows of its segmentation.
    extend
        An earlier series, or its path. It is left as it is; the result holds its rows and keeps its ids.
    **settings
        The options of ``solarseg track``: ``label``, ``min_area`` (text with a unit, or an astropy quantity),
        ``span``, ``degradation_table``, ``data_dir`` and ``ssw_url``.
    """
    request = extending.Request.of(settings)
    parts = [products] if isinstance(products, str | os.PathLike | Product) else products
    inputs = [part if isinstance(part, Product) else Path(part).expanduser() for part in parts]
    if extend is None or isinstance(extend, Series):
        earlier = deepcopy(extend)
    else:
        earlier = read_series(product_path(Path(extend).expanduser()))
    if earlier and (option := changed_option(earlier, request.given)):
        raise UsageError(f"the series to extend was made with {option}")
    series = extending.extend(earlier, "the series to extend", find_sources(inputs, earlier, _raise), request, _raise)
    if series is None:
        raise BadInputError("no segmentation was given")
    return series


def _raise(error: BadInputError) -> NoReturn:
    raise error
