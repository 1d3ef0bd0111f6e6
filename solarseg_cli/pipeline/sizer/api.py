"""``sizer`` from Python, on files. For arrays, see ``solarseg_cli.scalespace``."""

import os
from typing import Any

from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.sizer.registry import make_request
from solarseg_cli.pipeline.sizer.runs import make_map, prepare
from solarseg_cli.products.scalespace import ScaleSpaceMap


def sizer(method: str, *inputs: str | os.PathLike[str], **options: Any) -> ScaleSpaceMap:
    """Which features of the data in these files are really there, and at which scales.

    The options are those of ``solarseg sizer METHOD``, as text or as Python values: ``y="rate_171"``, ``label=7``,
    ``bandwidths=["5min", "1h"]``. The result's ``map`` holds the arrays, and ``save`` writes the product.
    """
    if not inputs or not all(isinstance(one, str | os.PathLike) for one in inputs):
        raise UsageError("sizer takes the names of files; the functions of solarseg_cli.scalespace take arrays")
    return make_map(*prepare(make_request(method, tuple(os.fspath(one) for one in inputs), options)))
