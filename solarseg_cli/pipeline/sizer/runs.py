"""One run of ``sizer``, from its request to its product and summary. With no product, astropy is not loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from solarseg_cli import __version__
from solarseg_cli.digests import digest, file_digest
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.outputs import Outputs
from solarseg_cli.pipeline.sizer.registry import Request, load
from solarseg_cli.scalespace.words import describe

if TYPE_CHECKING:
    from solarseg_cli.products.scalespace import ScaleSpaceMap
    from solarseg_cli.products.store import Provenance


def named_files(request: Request) -> list[Path]:
    return [Path(name).expanduser() for name in request.inputs]


def _with_files(request: Request) -> Request:
    return replace(request, files=tuple(load(request.method.sources)(request)))


def prepare(request: Request, known: Mapping[Path, str] | None = None) -> tuple[Request, "Provenance"]:
    """``known`` has digests to record in place of those of the files."""
    from solarseg_cli.products.store import Provenance

    request = _with_files(request)
    known = {**(known or {}), **{table.path: table.digest() for table in request.tables.values()}}
    inputs = [(path.name, known.get(path) or file_digest(path)) for path in request.files]
    recipe = digest(__version__, request.method.name, request.settings, [checksum for _, checksum in inputs])
    return request, Provenance(f"sizer {request.method.name}", request.settings, inputs, recipe)


def make_map(request: Request, provenance: "Provenance") -> "ScaleSpaceMap":
    from solarseg_cli.products.scalespace import ScaleSpaceMap

    return ScaleSpaceMap(load(request.method.run)(request), provenance)


def run_sizer(
    request: Request, output: str | None, *, plot: bool, overwrite: bool, protected: Sequence[Path]
) -> dict[str, Any]:
    if output is None:
        if plot:
            raise UsageError("--plot writes the figure beside the product, so it needs -o")
        return describe(load(request.method.run)(_with_files(request)))
    from solarseg_cli.pipeline.delivery import deliver

    request, provenance = prepare(request)
    outputs = Outputs([*request.files, *protected], overwrite)
    make, rows = partial(make_map, request, provenance), attrgetter("rows")
    delivery = deliver(make, provenance.recipe, Path(output), outputs, plot=plot, rows=rows)
    return delivery.summary() | describe(delivery.product.map)
