"""One run of ``sizer``, from its request to its product and summary."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from solarseg_cli import __version__
from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.delivery import deliver
from solarseg_cli.pipeline.outputs import Outputs
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.pipeline.sizer.words import describe
from solarseg_cli.products.scalespace import ScaleSpaceMap
from solarseg_cli.products.store import Provenance


def named_files(request: Request) -> list[Path]:
    """The inputs, and the files that options name."""
    named = [request.values.get(option.keyword) for option in request.method.options if option.role == "file"]
    return [Path(name) for name in (*request.inputs, *filter(None, named))]


def prepare(request: Request) -> tuple[Request, Provenance]:
    request = replace(request, files=tuple(load(request.method.sources)(request)))
    inputs = [(path.name, file_digest(path)) for path in request.files]
    recipe = digest(__version__, request.method.name, request.settings, [checksum for _, checksum in inputs])
    return request, Provenance(f"sizer {request.method.name}", request.settings, inputs, recipe)


def make_map(request: Request, provenance: Provenance) -> ScaleSpaceMap:
    return ScaleSpaceMap(load(request.method.run)(request), provenance)


def run_sizer(
    request: Request, output: str | None, *, plot: bool, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any]:
    if plot and output is None:
        raise UsageError("--plot writes the figure beside the product, so it needs -o")
    request, provenance = prepare(request)
    if output is None:
        return describe(make_map(request, provenance).map)
    outputs = Outputs([*request.files, *protected], overwrite)
    delivery = deliver(lambda: make_map(request, provenance), provenance.recipe, Path(output), outputs, plot=plot)
    return delivery.summary() | describe(delivery.product.map)
