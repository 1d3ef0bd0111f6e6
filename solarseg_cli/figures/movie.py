"""Figures as the frames of a movie."""

import errno
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

FRAMES_PER_S = 10


def steady_frames(figures: Iterable[Figure]) -> Iterator[np.ndarray]:
    """RGB frames, all with the size and layout of the first. Sides are even, as video codecs need."""
    first = None
    for figure in figures:
        if first:
            figure.set_layout_engine("none")
            figure.set_size_inches(*first.get_size_inches())
            for axes, model in zip(figure.axes, first.axes, strict=False):
                axes.set_position(model.get_position(original=True))
        canvas, first = FigureCanvasAgg(figure), first or figure
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())
        yield pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2, :3].copy()
        if figure is not first:
            figure.clear()  # its reference cycles would wait for the collector


def write_gif(frames: Iterator[np.ndarray], path: Path, mark: str, rate: float = FRAMES_PER_S) -> None:
    images = (Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames)
    next(images).save(path, "GIF", save_all=True, append_images=images, duration=1000 / rate, loop=0, comment=mark)


def _encode(frames: Iterator[np.ndarray], name: str, rate: float) -> None:
    first, count = next(frames), 0
    writer = cv2.VideoWriter(name, cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, first.shape[1::-1])
    try:
        for frame in chain([first], frames):
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            count += 1
    finally:
        writer.release()
    if cv2.VideoCapture(name, cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != count:  # OpenCV raises nothing
        raise OSError(errno.EIO, "the movie came out incomplete; is the folder for temporary files full?")


def write_mp4(frames: Iterator[np.ndarray], path: Path, mark: str, rate: float = FRAMES_PER_S) -> None:
    with tempfile.TemporaryDirectory() as folder:  # OpenCV crashes on a name that is not UTF-8
        _encode(frames, name := f"{folder}/movie.mp4", rate)
        shutil.copyfile(name, path)
    with path.open("ab") as file:  # a "free" box, which players skip (ISO/IEC 14496-12)
        file.write((8 + len(mark)).to_bytes(4) + b"free" + mark.encode())
