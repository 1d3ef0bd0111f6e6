"""``sizer`` from Python."""

from dataclasses import replace
from typing import Any

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.sizer.arguments import as_request
from solarseg_cli.pipeline.sizer.registry import method_named
from solarseg_cli.pipeline.sizer.runs import make_map, prepare
from solarseg_cli.pipeline.sizer.staging import Stage
from solarseg_cli.products.scalespace import ScaleSpaceMap


def sizer(method: str, *inputs: Any, **options: Any) -> ScaleSpaceMap:
    """Which features of the data are really there, and at which scales.

    Parameters
    ----------
    method
        Such as "regression" for y against x, or "density" for a sample. ``solarseg sizer --help`` lists them all.
    *inputs
        Files, as for the command, or what they would hold: a pandas DataFrame or Series (whose index is x if it has
        a name or dates), an astropy Table, a dict of columns, the arrays x and y, an image, a sunpy map or a product.
    **options
        Those of ``solarseg sizer METHOD --help``, with _ for -, as text or as Python values: ``y="sales"``,
        ``bandwidths=["7d", timedelta(days=30)]``, ``error=0.3``. An array may stand for a column or an image.

    Returns
    -------
    ScaleSpaceMap
        It prints as the command does. ``features`` is a DataFrame, ``map`` holds the arrays, ``save`` writes the
        product, and `plot` draws it.
    """
    if not isinstance(method, str):
        raise UsageError('the name of the method comes first, as in sizer("regression", data)')
    with Stage() as stage:
        request = as_request(method_named(method), inputs, options, stage)
        settings = {key: stage.unplaced(value) for key, value in request.settings.items()}
        return make_map(*prepare(replace(request, settings=settings), stage.digests))
