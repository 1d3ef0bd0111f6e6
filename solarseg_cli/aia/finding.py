"""From the paths that a user names to sets of images."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from solarseg_cli.aia import instrument
from solarseg_cli.aia.cubes import cube_frames
from solarseg_cli.aia.frames import Frame, band_of
from solarseg_cli.aia.sets import CubeSet, FrameSet, ImageSet, listed
from solarseg_cli.digests import file_version, reading
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.hdus import Hdu, scan
from solarseg_cli.products import cube, store, wcs

IMAGE_NAME = re.compile(r"[^.].*\.(fits|fts|fit|fz|jp2)(\.gz)?", re.IGNORECASE | re.DOTALL)
ALL_BANDS = 0  # the band of a cube


@lru_cache(maxsize=16)
def _scan_version(path: Path, version: tuple[int, ...]) -> list[Hdu]:
    return scan(path)


def _scan(path: Path) -> list[Hdu]:
    """The headers of a single set are read once, and those of a long series are not kept."""
    return _scan_version(path, file_version(path))


class Sighting(NamedTuple):
    """Where an image or a cube lies."""

    path: Path
    hdu: int
    band: int
    time: datetime | None


@dataclass(frozen=True)
class Listing:
    """A set by where its images lie; small enough to keep for every set of a series."""

    name: str
    sightings: Sequence[Sighting]
    remark: str = ""

    @property
    def time(self) -> datetime | None:
        return min((one.time for one in self.sightings if one.time), default=None)

    def open(self, bands: Sequence[int]) -> ImageSet:
        if self.sightings and (first := self.sightings[0]).band == ALL_BANDS:
            hdus = _scan(first.path)
            if store.kind_of(hdus) == cube.KIND:
                return CubeSet(self.name, hdus)
            return FrameSet(self.name, cube_frames(hdus[first.hdu], hdus, bands))
        images = ((one.band, _scan(one.path)[one.hdu]) for one in self.sightings)
        return FrameSet(self.name, [Frame(band, hdu.cards, hdu) for band, hdu in images], self.remark)


def _sighting(hdu: Hdu, band: int) -> Sighting:
    return Sighting(hdu.path, hdu.index, band, wcs.read_time(hdu.cards))


@dataclass
class Holdings:
    """What some files hold."""

    name: str
    known: Mapping[Path, Sequence[Sighting]]  # files that need not be read again
    frames: list[Sighting] = field(default_factory=list)
    cubes: list[Sighting] = field(default_factory=list)
    unreadable: list[BadInputError] = field(default_factory=list)
    refused: list[BadInputError] = field(default_factory=list)  # those of the unreadable that were named
    paths: list[Path] = field(default_factory=list)
    versions: dict[Path, tuple[int, ...]] = field(default_factory=dict)  # of those that were read, just before

    def _read(self, path: Path) -> list[Hdu]:
        self.versions[path] = file_version(path)
        return _scan_version(path, self.versions[path])

    def add_file(self, path: Path) -> str:
        """Returns why the file is of no use, or "" if it is an AIA image or cube."""
        if sightings := self.known.get(path):
            (self.cubes if sightings[0].band == ALL_BANDS else self.frames).extend(sightings)
        elif (kind := store.kind_of(hdus := self._read(path))) == cube.KIND:
            self.cubes.append(_sighting(hdus[:2][-1], ALL_BANDS))
        elif kind:
            return f"this is a solarseg {kind}, not an AIA image"
        else:
            images = [(hdu, band_of(hdu.cards)) for hdu in hdus if sum(side > 1 for side in hdu.shape) == 2]
            stacks = [hdu for hdu in hdus if len(hdu.shape) == 3 and min(hdu.shape) > 1]
            frames = [_sighting(hdu, band) for hdu, band in images if band in instrument.BANDS]
            if stacks and not frames:
                self.cubes.append(_sighting(stacks[0], ALL_BANDS))
            elif not any(band for _, band in images):
                return "it holds no AIA image (no image HDU has AIA's WAVELNTH and TELESCOP)"
            self.frames += frames
        self.paths.append(path)
        return ""

    def add_folder(self, folder: Path, but_not: Path | None) -> None:
        """Its images; if it has none, its cubes; if it has neither, those of its subfolders."""
        frames, cubes = len(self.frames), len(self.cubes)
        with reading(folder):
            entries = sorted(folder.iterdir())
        for path in entries:
            if IMAGE_NAME.fullmatch(path.name) and not path.is_dir():
                try:
                    self.add_file(path)
                except BadInputError as error:
                    self.unreadable.append(error)
        if len(self.frames) > frames:
            del self.cubes[cubes:]
        elif len(self.cubes) == cubes:
            for path in entries:
                if path.is_dir() and not path.is_symlink() and not path.name.startswith(".") and path != but_not:
                    self.add_folder(path, but_not)

    def require_any(self) -> None:
        if not self.frames and not self.cubes:
            nothing = BadInputError(f"{self.name}: no AIA image in bands {listed(instrument.BANDS)} is here")
            raise self.unreadable[0] if self.unreadable else nothing

    def only_set(self, bands: Sequence[int]) -> ImageSet:
        """The one set that these files must make."""
        if self.refused:
            raise self.refused[0]
        self.require_any()
        groups = [group for group in group_by_time(self.frames, bands) if len(group) == len(bands)]
        several = len(self.cubes) + (len(groups) or bool(self.frames))
        if several > 1:
            raise UsageError(f"{self.name}: there are {several} sets here; name one of them, or give -o a folder")
        remark = f" ({self.unreadable[0]})" if self.unreadable else ""
        return Listing(str(self.cubes[0].path) if self.cubes else self.name, self.cubes or self.frames, remark).open(
            bands
        )

    def all_sets(self, bands: Sequence[int]) -> list[Listing]:
        """The sets in order of time, complete or not."""
        self.require_any()
        cubes = [Listing(str(one.path), [one]) for one in self.cubes]
        groups = group_by_time(self.frames, bands) or group_by_time(self.frames, instrument.BANDS)
        sets = [*cubes, *(Listing(f"the set of {group[0].path}", group) for group in groups)]
        return sorted(sets, key=lambda found: found.time or datetime.min)


def group_by_time(frames: Iterable[Sighting], bands: Sequence[int]) -> list[list[Sighting]]:
    """A set ends at a gap in time, or where a band comes round again in a later image."""
    timed = sorted(((f.time or datetime.min, f) for f in frames if f.band in bands), key=lambda pair: pair[0])
    groups: list[list[Sighting]] = []
    seen: dict[int, datetime] = {}
    for time, frame in timed:
        if not seen or time - min(seen.values()) > instrument.MAX_SET_SPAN or seen.get(frame.band, time) != time:
            groups.append([])
            seen = {}
        groups[-1].append(frame)
        seen[frame.band] = time
    return groups


def find_images(
    paths: Sequence[Path], but_not: Path | None = None, known: Mapping[Path, Sequence[Sighting]] | None = None
) -> Holdings:
    """Files that are named must be AIA images, of any band. In a folder, whatever else there is is passed over."""
    others = len(paths) - 1
    holdings = Holdings(
        str(paths[0]) + (f" and {others} other file{'s' * (others > 1)}" if others else ""), known or {}
    )
    for path in paths:
        if path.is_dir():
            holdings.add_folder(path, but_not)
            continue
        try:
            if cause := holdings.add_file(path):
                raise BadInputError(f"{path}: {cause}")
        except BadInputError as error:
            holdings.unreadable.insert(0, error)
            holdings.refused.append(error)
    return holdings
