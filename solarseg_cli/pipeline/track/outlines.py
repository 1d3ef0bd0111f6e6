"""Outlines of regions as files: DS9 regions, or an ECSV table for sunpy."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from solarseg_cli.atomic import make_folder, replacing, require_writable, write_bytes
from solarseg_cli.digests import digest
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.evolution.outlines import Ring, rings_of
from solarseg_cli.evolution.surface import transformed
from solarseg_cli.pipeline.outputs import names_folder
from solarseg_cli.pipeline.track.basis import Basis
from solarseg_cli.pipeline.track.measuring import regions_of
from solarseg_cli.pipeline.track.sources import Source
from solarseg_cli.products.series import Series
from solarseg_cli.times import STAMP

MARK = "solarseg outlines"
MARK_REACH_BYTES = 2000
ECSV_UNITS = {"hpc_x": "arcsec", "hpc_y": "arcsec"}


def _heading(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(MARK_REACH_BYTES).decode("latin-1")
    return ""


def _claim(path: Path, *, overwrite: bool) -> None:
    require_writable(path, overwrite=overwrite or MARK in _heading(path))


def claim_outlines(target: str, tables: Sequence[Path], *, overwrite: bool) -> None:
    """Refuse before the work is done."""
    if names_folder(target):
        return
    if Path(target).suffix.lower() not in (".reg", ".ecsv"):
        raise UsageError(f"--outlines {target}: must be a .reg file for DS9, an .ecsv table, or a folder")
    if os.path.realpath(target) in map(os.path.realpath, tables):
        raise UsageError(f"--outlines {target}: this is one of the series' own files")
    _claim(Path(target), overwrite=overwrite)


def _rings(series: Series, index: int, source: Source) -> Iterator[tuple[Ring, int, int]]:
    """With each one's track and label. They are traced on the product, since the series keeps coarse maps only."""
    rows = series.at(index)
    for ring in rings_of(regions_of(source.read(), Basis.of_series(series, "").choice)):
        yield ring, int(rows["track_id"][ring.region]), int(rows["label"][ring.region])


def _ds9_heading(series: Series, index: int) -> str:
    """It names all that decides the file, so that one that is up to date need not be made again."""
    content = digest(
        series.products["recipe"][index], series.provenance.settings, series.at(index)["track_id"].tolist()
    )
    return f"# Region file format: DS9 version 4.1\n# {MARK} at {series.times[index]} ({content})\n"


def _write_ds9(path: Path, series: Series, index: int, source: Source, *, overwrite: bool) -> None:
    if _heading(path).startswith(heading := _ds9_heading(series, index)):
        return
    _claim(path, overwrite=overwrite)
    lines = ["image"]
    for ring, track, label in _rings(series, index, source):
        corners = ",".join(map("{:g}".format, (np.column_stack([ring.x, ring.y]).ravel() + 1).tolist()))
        sign, text = ("-", "") if ring.hole else ("", f" text={{{track}}}")
        lines.append(f"{sign}polygon({corners}) #{text} tag={{track {track}}} tag={{label {label}}}")
    write_bytes(path, (heading + "\n".join(lines) + "\n").encode())


def _write_ecsv(path: Path, series: Series, sources: dict[int, Source]) -> None:
    from astropy.table import Table

    heads: list[tuple[str, int, int, int, bool]] = []
    corners = [np.empty((2, 0))]
    for index, source in sources.items():
        affine = series.footprint(index).grid.affine
        for ring, track, label in _rings(series, index, source):
            heads.append((str(series.times[index]), track, label, len(heads) + 1, ring.hole))
            corners.append(np.round(transformed(affine, *(np.append(at, at[0]) for at in (ring.x, ring.y))), 3))
    layout = [("time", "U23"), ("track_id", "i4"), ("label", "i2"), ("ring", "i4"), ("hole", "?")]
    table = Table(np.array(heads, layout).repeat([ring.shape[1] for ring in corners[1:]]), meta={"content": MARK})
    for (name, unit), values in zip(ECSV_UNITS.items(), np.concatenate(corners, axis=1), strict=True):
        table[name] = values
        table[name].unit = unit
    with replacing(path) as partial:
        table.write(partial, format="ascii.ecsv")


def write_outlines(target: str, series: Series, sources: Sequence[Source], *, overwrite: bool) -> None:
    """Of the products that are still at hand."""
    by_recipe, path = {source.recipe: source for source in sources if not source.pruned}, Path(target)
    recipes = enumerate(series.products["recipe"].tolist())
    at_hand = {index: by_recipe[recipe] for index, recipe in recipes if recipe in by_recipe}
    if not at_hand:
        raise BadInputError(f"--outlines {target}: outlines are traced on the products, and none of them is left")
    if names_folder(target):
        make_folder(path)
        for index, source in at_hand.items():
            name = f"outlines_{series.times[index].item():{STAMP}}.reg"
            _write_ds9(path / name, series, index, source, overwrite=overwrite)
    elif path.suffix.lower() == ".reg":
        _write_ds9(path, series, max(at_hand), at_hand[max(at_hand)], overwrite=overwrite)
    else:
        _write_ecsv(path, series, at_hand)
