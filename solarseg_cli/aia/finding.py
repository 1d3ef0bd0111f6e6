"""From the paths that a user names to sets of images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from solarseg_cli.aia import instrument
from solarseg_cli.aia.cubes import cube_frames
from solarseg_cli.aia.frames import Frame, band_of
from solarseg_cli.aia.sets import CubeSet, FrameSet, ImageSet, listed
from solarseg_cli.errors import BadInputError, UsageError
from solarseg_cli.fitsfiles.hdus import scan
from solarseg_cli.products import cube, store, wcs
from solarseg_cli.times import iso

IMAGE_NAME = re.compile(r"[^.].*\.(fits|fts|fit|fz|jp2)(\.gz)?", re.IGNORECASE | re.DOTALL)


@dataclass
class Holdings:
    """What some files hold."""

    name: str
    frames: list[Frame] = field(default_factory=list)
    cubes: list[ImageSet] = field(default_factory=list)
    unreadable: list[BadInputError] = field(default_factory=list)
    refused: list[BadInputError] = field(default_factory=list)  # those of the unreadable that were named
    paths: list[Path] = field(default_factory=list)

    def add_file(self, path: Path, bands: Sequence[int]) -> str:
        """Returns why the file is of no use, or "" if it is an AIA image or cube."""
        hdus = scan(path)
        if (kind := store.kind_of(hdus)) == cube.KIND:
            self.cubes.append(CubeSet(str(path), hdus))
        elif kind:
            return f"this is a solarseg {kind}, not an AIA image"
        else:
            images = [(hdu, band_of(hdu.cards)) for hdu in hdus if sum(side > 1 for side in hdu.shape) == 2]
            stacks = [hdu for hdu in hdus if len(hdu.shape) == 3 and min(hdu.shape) > 1]
            frames = [Frame(band, hdu.cards, hdu) for hdu, band in images if band in instrument.BANDS]
            if stacks and not frames:
                self.cubes.append(FrameSet(str(path), cube_frames(stacks[0], hdus, bands)))
            elif not any(band for _, band in images):
                return "it holds no AIA image (no image HDU has AIA's WAVELNTH and TELESCOP)"
            for frame in frames:
                wcs.read_time(frame.cards)  # an unreadable time makes this file bad, not the whole folder
            self.frames += frames
        self.paths.append(path)
        return ""

    def add_folder(self, folder: Path, bands: Sequence[int]) -> None:
        """Its images; if it has none, its cubes; if it has neither, those of its subfolders."""
        frames, cubes = len(self.frames), len(self.cubes)
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise BadInputError(f"{folder}: cannot read it ({error.strerror})") from None
        for path in entries:
            if IMAGE_NAME.fullmatch(path.name) and not path.is_dir():
                try:
                    self.add_file(path, bands)
                except BadInputError as error:
                    self.unreadable.append(error)
        if len(self.frames) > frames:
            del self.cubes[cubes:]
        elif len(self.cubes) == cubes:
            for path in entries:
                if path.is_dir() and not path.is_symlink() and not path.name.startswith("."):
                    self.add_folder(path, bands)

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
        return self.cubes[0] if self.cubes else FrameSet(self.name, self.frames, remark)

    def all_sets(self, bands: Sequence[int]) -> list[ImageSet]:
        """The sets in order of time, complete or not."""
        self.require_any()
        sets = [*self.cubes, *(FrameSet(_group_name(group), group) for group in group_by_time(self.frames, bands))]
        return sorted(sets, key=lambda found: found.time or datetime.min)


def _group_name(group: Sequence[Frame]) -> str:
    return f"{group[0].name} and its set" + (f" of {iso(time)}" if (time := group[0].time) else "")


def group_by_time(frames: Sequence[Frame], bands: Sequence[int]) -> list[list[Frame]]:
    """A set ends at a gap in time, or where a band comes round again in a later image."""
    timed = sorted(((f.time or datetime.min, f) for f in frames if f.band in bands), key=lambda pair: pair[0])
    groups: list[list[Frame]] = []
    seen: dict[int, datetime] = {}
    for time, frame in timed:
        if not seen or time - min(seen.values()) > instrument.MAX_SET_SPAN or seen.get(frame.band, time) != time:
            groups.append([])
            seen = {}
        groups[-1].append(frame)
        seen[frame.band] = time
    return groups


def find_images(paths: Sequence[Path], bands: Sequence[int]) -> Holdings:
    """Files that are named must be AIA images, of any band. In a folder, whatever else there is is passed over."""
    others = len(paths) - 1
    holdings = Holdings(str(paths[0]) + (f" and {others} other file{'s' * (others > 1)}" if others else ""))
    for path in paths:
        if path.is_dir():
            holdings.add_folder(path, bands)
            continue
        try:
            if cause := holdings.add_file(path, bands):
                raise BadInputError(f"{path}: {cause}")
        except BadInputError as error:
            holdings.unreadable.insert(0, error)
            holdings.refused.append(error)
    return holdings
