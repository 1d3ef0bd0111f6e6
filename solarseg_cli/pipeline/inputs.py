"""INPUT, be it files or a time, as one set of images."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from solarseg_cli.aia.finding import find_images
from solarseg_cli.aia.sets import ImageSet
from solarseg_cli.archive.options import ArchiveOptions
from solarseg_cli.errors import UsageError
from solarseg_cli.pipeline.moments import names_times, read_request
from solarseg_cli.progress import progress


@dataclass(frozen=True)
class Located:
    """Files to work on. ``marks`` are the header cards that name the archive and slot they came from."""

    paths: Sequence[Path]
    marks: Mapping[str, str] = field(default_factory=dict)


@contextmanager
def located(
    inputs: Sequence[str], bands: Sequence[int], options: ArchiveOptions, ignored_bits: tuple[int, ...] = ()
) -> Iterator[Located]:
    """The paths as they are, or the files of a time. --keep acts afterwards, so read them within the block."""
    if not names_times(inputs):
        yield Located([Path(name).expanduser() for name in inputs])
        return
    from solarseg_cli.archive.access import Archive
    from solarseg_cli.pipeline.wishes import announce, one_wish

    request, archive = read_request(inputs, options.every), Archive(options)
    if request.is_range:
        raise UsageError(f"{' '.join(inputs)}: this is a range of sets; name one time, or give -o a folder")
    with progress(None, "B") as archive.client.on_bytes:
        found = archive.nearest(one_wish(request, archive), bands, ignored_bits)
    announce(found, archive)
    yield Located(found.paths, found.marks)
    archive.prune()


@contextmanager
def one_set(
    inputs: Sequence[str], bands: Sequence[int], options: ArchiveOptions, ignored_bits: tuple[int, ...] = ()
) -> Iterator[tuple[ImageSet, Located]]:
    """The set, and all the images that were seen with it."""
    with located(inputs, bands, options, ignored_bits) as files:
        holdings = find_images(files.paths)
        images = holdings.only_set(bands)
        if not files.marks:
            images.require_intact(bands, ignored_bits)
        yield images, Located(holdings.paths, files.marks)
