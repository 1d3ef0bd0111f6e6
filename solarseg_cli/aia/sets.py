"""A set: the images of one moment, checked to belong together but not yet read."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from solarseg_cli.aia import instrument
from solarseg_cli.aia.frames import Frame
from solarseg_cli.aia.observation import Observation, cube_observation, read_observation
from solarseg_cli.digests import file_digest
from solarseg_cli.errors import BadInputError
from solarseg_cli.fitsfiles.hdus import Hdu, fingerprint, header_altered
from solarseg_cli.products import store, wcs
from solarseg_cli.products.cube import Cube, read_cube
from solarseg_cli.threads import in_parallel
from solarseg_cli.times import iso

log = logging.getLogger(__name__)


def listed(items: Sequence[Any]) -> str:
    return ", ".join(map(str, items))


def _require_bands(name: str, found: Sequence[int], wanted: Sequence[int], remark: str = "") -> None:
    absent = [band for band in wanted if band not in found]
    if not absent:
        return
    if len(found) == 1:
        raise BadInputError(f"{name}: only band {found[0]} is here, and at least two bands are needed{remark}")
    remedy = f"; --bands {','.join(map(str, sorted(found)))} uses the others" if len(found) > 1 else ""
    subject = f"band {absent[0]} is" if len(absent) == 1 else f"bands {listed(absent)} are"
    raise BadInputError(f"{name}: {subject} missing{remark}{remedy}")


def _array_digest(array: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


class ImageSet(ABC):
    name: str  # for messages

    @property
    @abstractmethod
    def time(self) -> datetime | None: ...

    @abstractmethod
    def select(self, bands: Sequence[int]) -> "ImageSet":
        """Exactly those bands, or an error that says why not."""

    @abstractmethod
    def fingerprints(self) -> list[str]:
        """Digests that change with the content, and are quick to get."""

    @abstractmethod
    def checksums(self) -> list[tuple[str, str]]:
        """Each input's name and SHA-256."""

    @abstractmethod
    def read(self, ignored_bits: tuple[int, ...]) -> Observation: ...

    def require_intact(self, bands: Sequence[int], ignored_bits: tuple[int, ...]) -> None:  # noqa: B027
        """Refuse damaged headers. For files that were not verified as they were downloaded."""

    def defaults(self) -> Mapping[str, Any]:
        """Settings that this input brings along, for where the user gives none."""
        return {}


@dataclass(frozen=True)
class FrameSet(ImageSet):
    name: str
    frames: Sequence[Frame]
    remark: str = ""  # on unreadable files nearby, which may be why a band is missing

    @property
    def time(self) -> datetime | None:
        return min((time for frame in self.frames if (time := frame.time)), default=None)

    def select(self, bands: Sequence[int]) -> "FrameSet":
        _require_bands(self.name, sorted({frame.band for frame in self.frames}), bands, self.remark)
        chosen: dict[int, Frame] = {}
        for frame in self.frames:
            if frame.band in bands and chosen.setdefault(frame.band, frame) is not frame:
                raise BadInputError(
                    f"{frame.name}: band {frame.band} is repeated; {chosen[frame.band].name} has it too"
                )
        timed = sorted((time, frame.name) for frame in chosen.values() if (time := frame.time))
        if timed and timed[-1][0] - timed[0][0] > instrument.MAX_SET_SPAN:
            middle = timed[len(timed) // 2][0]
            odd, other = sorted((timed[0], timed[-1]), key=lambda pair: -abs(pair[0] - middle))
            raise BadInputError(
                f"{odd[1]}: its time, {iso(odd[0])}, is too far from that of {other[1]}, {iso(other[0])}; "
                f"the bands of a set lie within {instrument.MAX_SET_SPAN.seconds} s"
            )
        return FrameSet(self.name, [chosen[band] for band in sorted(bands)])

    def require_intact(self, bands: Sequence[int], ignored_bits: tuple[int, ...]) -> None:
        """Damage hits one file. Where every file's header has changed, a program has edited them."""
        files = {
            one.name: (one, one.source) for one in self.frames if one.band in bands and isinstance(one.source, Hdu)
        }
        # Programs that rewrite plain pixels leave stale checksums, but then on the whole set.
        trusted = any(hdu.header_intact and not hdu.compressed for _, hdu in files.values())
        failing = [(one, hdu) for one, hdu in files.values() if hdu.cards.text("CHECKSUM") and not hdu.header_intact]
        altered = [one for one, hdu in failing if trusted or header_altered(hdu)]
        if len(altered) == len(files) > 1:
            log.warning("%s: the headers were edited after their CHECKSUM was written", self.name)
        elif altered:
            altered[0].require_usable(ignored_bits)
            raise BadInputError(
                f"{altered[0].name}: it does not match its CHECKSUM, so it is damaged; "
                "if you edited it, save it again with checksum=True"
            )

    def _sources(self) -> dict[str, Hdu | np.ndarray]:
        return {frame.name: frame.source for frame in self.frames}

    def fingerprints(self) -> list[str]:
        sources = [frame.source for frame in self.frames if not frame.plane] or [self.frames[0].source]
        digests = in_parallel(lambda s: fingerprint(s) if isinstance(s, Hdu) else _array_digest(s), sources)
        return [*digests, *(f"{f.band} {f.plane} {f.cards.text('EXPTIME')}" for f in self.frames)]

    def checksums(self) -> list[tuple[str, str]]:
        def checksum(item: tuple[str, Hdu | np.ndarray]) -> tuple[str, str]:
            name, source = item
            return (
                (source.path.name, file_digest(source.path))
                if isinstance(source, Hdu)
                else (name, _array_digest(source))
            )

        return in_parallel(checksum, self._sources().items())

    def read(self, ignored_bits: tuple[int, ...]) -> Observation:
        return read_observation(self.frames, ignored_bits)

    def defaults(self) -> Mapping[str, Any]:
        unplaced = self.frames and self.frames[0].plane and self.frames[0].grid is None
        return {"mask": ["all"]} if unplaced else {}


@dataclass(frozen=True)
class CubeSet(ImageSet):
    """Our own smoothed cube, in a file or in memory."""

    name: str
    source: Sequence[Hdu] | Cube
    bands: Sequence[int] = ()

    @property
    def time(self) -> datetime | None:
        if isinstance(self.source, Cube):
            return self.source.viewpoint.time if self.source.viewpoint else None
        return wcs.read_time(self.source[:2][-1].cards)

    def _settings(self) -> Mapping[str, Any]:
        if isinstance(self.source, Cube):
            return self.source.provenance.settings
        with store.open_product(Path(self.name), verify=False) as product:
            return store.read_provenance(product).settings

    def select(self, bands: Sequence[int]) -> "CubeSet":
        _require_bands(self.name, self._settings()["bands"], bands)
        return CubeSet(self.name, self.source, bands)

    def fingerprints(self) -> list[str]:
        if isinstance(self.source, Cube):
            return [_array_digest(self.source.smoothed)]
        return [self.source[0].cards.text("RECIPE")]

    def checksums(self) -> list[tuple[str, str]]:
        if isinstance(self.source, Cube):
            return list(self.source.provenance.inputs)
        return [(Path(self.name).name, file_digest(Path(self.name)))]

    def read(self, ignored_bits: tuple[int, ...]) -> Observation:
        cube = self.source if isinstance(self.source, Cube) else read_cube(Path(self.name))
        return cube_observation(cube, self.bands)

    def defaults(self) -> Mapping[str, Any]:
        settings = self._settings()
        defaults = {"sigma": settings["sigma"], "bands": settings["bands"]}
        if settings["mask"] or self.time is None:
            # The cube's mask stands in for the default one. What came from files is in its FLAGS already.
            defaults["mask"] = [mask for mask in settings["mask"] if not Path(mask).is_absolute()] or ["all"]
        return defaults
