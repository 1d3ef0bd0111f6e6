"""The scale-space map (docs/sizer.md)."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import numpy as np
from astropy.io import fits

from solarseg_cli.products import store
from solarseg_cli.scalespace.result import Axis, ScaleSpace, moments

if TYPE_CHECKING:
    import pandas as pd

KIND = "scalespace"
PLANE_HDUS = {"smooth": "SMOOTH", "estimate": "ESTIMATE", "sd": "STDERR", "statistic": "STATISTIC", "ess": "ESS"}
PLACES = ("position", "start", "end")  # columns of the features
COMPRESSED_CELLS = 1_000_000  # smaller class maps stay plain images, which any reader opens


@dataclass(frozen=True, repr=False)
class ScaleSpaceMap(store.Product):
    """The result of ``sizer``, as ``map``, with how it was made."""

    kind = KIND

    map: ScaleSpace
    provenance: store.Provenance

    def __repr__(self) -> str:
        return repr(self.map)

    @property
    def features(self) -> "pd.DataFrame":
        """A row for each feature. If x holds times, places are dates and scales are durations."""
        import pandas as pd

        found, along = self.map, self.map.position[0]
        columns: dict[str, Any] = {key: one if one.ndim == 1 else list(one) for key, one in found.features.items()}
        columns.pop("time", None)
        places = PLACES if along.epoch or along.clock else ()
        units = {"scale_min": found.scale.unit, "scale_max": found.scale.unit, "period": found.info.get("x_unit")}
        units |= {axis.name: axis.unit for axis in found.extra}
        for key in (key for key in columns if key in places or units.get(key) == "s"):
            fine = not places or np.ptp(along.values) < 10 * len(along)  # otherwise whole seconds will do
            elapsed = np.rint(columns[key] * 1e3).astype("m8[ms]") if fine else np.rint(columns[key]).astype("m8[s]")
            columns[key] = np.datetime64(along.epoch) + elapsed if along.epoch and key in places else elapsed
        return pd.DataFrame(columns)

    @property
    def rows(self) -> store.Columns:
        """The features, or else the components, for a spreadsheet: dates are text, and scales name their unit."""
        found = self.map
        columns = dict(found.features or found.tables.get("components") or {"kind": np.array([])})
        if epoch := found.position[0].epoch:
            columns.pop("time", None)
            columns |= {
                key: np.datetime_as_string(moments(epoch, columns[key])) for key in columns.keys() & {*PLACES, "x"}
            }
        unit = f" ({found.scale.unit})" if found.scale.unit else ""
        return {key + unit * key.startswith("scale_"): column for key, column in columns.items()}

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the product."""
        found, units = self.map, self.map.info.get("units")
        planes = {name: getattr(found, key) for key, name in PLANE_HDUS.items() if getattr(found, key) is not None}
        hdus = [
            _class_hdu(found),
            *(fits.ImageHDU(plane, store.header_of(found.cards), name) for name, plane in planes.items()),
            _table("SCALES", _scales(found), {"scale": found.scale.unit}),
            _table("GRID", _grid(found), {"position": found.position[0].unit}),
            _table("FEATURES", found.features or {"kind": np.array([], "U1")}, units),
            *(_table(name.upper(), columns, units) for name, columns in found.tables.items()),
            *(_array_hdu(found, name.upper(), array) for name, array in found.arrays.items()),
            store.table_hdu("INFO", _notes(found)),
        ]
        store.write_product(Path(path), KIND, self.provenance, hdus, overwrite=overwrite)


def _image_hdu(name: str, array: np.ndarray, header: fits.Header) -> Any:
    array = np.atleast_1d(array.astype(np.int16) if array.dtype in (bool, np.int8) else array)
    if array.size < COMPRESSED_CELLS or array.ndim < 2 or array.dtype not in (np.uint8, np.int16, np.int32):
        return fits.ImageHDU(array, header, name)
    tile = (*[1] * (array.ndim - 2), min(array.shape[-2], 64), array.shape[-1])
    return fits.CompImageHDU(array, header, name, compression_type="RICE_1", tile_shape=tile)


def _array_hdu(found: ScaleSpace, name: str, array: np.ndarray) -> Any:
    placed = array.shape[-2:] == found.classes.shape[-2:]
    return _image_hdu(name, array, store.header_of(found.cards if placed else {}))


@lru_cache(maxsize=1024)  # a column has few distinct words
def _ascii(text: str) -> str:
    return quote(text, store.PLAIN_PUNCTUATION, errors="surrogateescape")


def _table(name: str, columns: Mapping[str, np.ndarray], units: Mapping[str, str] | None = None) -> fits.BinTableHDU:
    stored = {
        key: np.array([_ascii(cell) for cell in values.tolist()], str) if values.dtype.kind == "U" else values
        for key, values in columns.items()
    }
    stored = {key: values.astype(np.int16) if values.dtype == np.int8 else values for key, values in stored.items()}
    return store.table_hdu(name, stored, {key: _ascii(unit) for key, unit in (units or {}).items() if unit})


def _columns(hdu: fits.BinTableHDU) -> store.Columns:
    return {
        key: np.array([unquote(cell.rstrip()) for cell in values.astype(str).tolist()], str)
        if values.dtype.kind in "SU"
        else values
        for key, values in store.columns_of(hdu).items()
    }


def _class_hdu(found: ScaleSpace) -> Any:
    header = store.header_of({**found.cards, "METHOD": found.method})
    for key, card in (("noise", "NOISE"), ("threshold", "THRESH"), ("significance", "SIGNIF")):
        if isinstance(found.info.get(key), str | float):
            header[card] = found.info[key]
    for code, word in sorted(found.legend.items()):
        header.add_comment(f"class {code}: {word}")
    return _image_hdu("CLASS", found.classes, header)


def _scales(found: ScaleSpace) -> store.Columns:
    limits = {} if found.threshold is None else {"threshold": np.moveaxis(found.threshold, -1, 0)}
    return {"scale": found.scale.values, **limits}


def _grid(found: ScaleSpace) -> store.Columns:
    """The position axes one after another, numbered from 0 in the order of the array's axes."""
    columns = {
        "position": np.concatenate([np.asarray(axis.values, float) for axis in found.position]),
        "axis": np.repeat(np.arange(len(found.position)), [len(axis) for axis in found.position]).astype(np.int16),
    }
    dated = len(found.position) == 1 and found.position[0].epoch
    return columns | ({"time": np.datetime_as_string(moments(dated, found.location))} if dated else {})


def _notes(found: ScaleSpace) -> dict[str, list[str]]:
    def described(axis: Axis) -> dict[str, Any]:
        return {key: value for key, value in vars(axis).items() if key != "values" and (key != "clock" or value)}

    layout = {
        "scale": described(found.scale),
        "position": [described(axis) for axis in found.position],
        "extra": [described(axis) | {"values": axis.values} for axis in found.extra],
        "legend": list(found.legend.items()),
        "tables": list(found.tables),
        "arrays": {name: str(array.dtype) for name, array in found.arrays.items()},
        "cards": list(found.cards),
    }
    notes = {**found.info, "layout": layout}
    return {"key": list(notes), "value": [json.dumps(one, default=lambda a: a.tolist()) for one in notes.values()]}


def read_scalespace(path: Path) -> ScaleSpaceMap:
    with store.open_product(path, KIND) as product:
        info = {str(key): json.loads(value) for key, value in product["INFO"].data}
        layout, header = info.pop("layout"), product["CLASS"].header
        scales, grid = _columns(product["SCALES"]), _columns(product["GRID"])

        def image(name: str, dtype: Any = None) -> np.ndarray:
            return np.array(data := product[name].data, dtype or data.dtype.newbyteorder("="))

        planes: dict[str, Any] = {key: image(name) for key, name in PLANE_HDUS.items() if name in product}
        found = ScaleSpace(
            header["METHOD"],
            image("CLASS", np.int8),
            Axis(values=scales["scale"], **layout["scale"]),
            tuple(Axis(values=grid["position"][grid["axis"] == k], **one) for k, one in enumerate(layout["position"])),
            tuple(Axis(**one | {"values": np.array(one["values"])}) for one in layout["extra"]),
            threshold=np.moveaxis(scales["threshold"], 0, -1) if "threshold" in scales else None,
            legend=dict(layout["legend"]),
            features=_columns(product["FEATURES"]),
            info=info,
            arrays={name: image(name.upper(), dtype) for name, dtype in layout["arrays"].items()},
            tables={name: _columns(product[name.upper()]) for name in layout["tables"]},
            cards={key: header[key] for key in layout["cards"] if key in header},
            **planes,
        )
        return ScaleSpaceMap(found, store.read_provenance(product))
