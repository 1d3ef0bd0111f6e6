"""Images and products in memory, as the files that the methods read them from."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from solarseg_cli.errors import SolarsegError
from solarseg_cli.products.store import Product


class Stage(ExitStack):
    """A private folder, made when it is first needed and removed on leaving."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = ""
        self.digests: dict[Path, str] = {}  # of products, whose files differ by the time of writing

    def unplaced(self, text: Any) -> Any:
        """For messages and settings, which must not name the folder."""
        if isinstance(text, list):
            return [self.unplaced(one) for one in text]
        return text.replace(self.folder + os.sep, "") if self.folder and isinstance(text, str) else text

    @contextmanager
    def _plain_messages(self) -> Iterator[None]:
        try:
            yield
        except SolarsegError as error:
            error.args = (self.unplaced(str(error)),)
            raise

    def file_of(self, data: Any, name: str) -> str:
        """A product, a sunpy map or an array. A mask is read only from FITS."""
        if not self.folder:
            self.folder = os.path.realpath(self.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
            self.enter_context(self._plain_messages())
        path = Path(self.folder, f"{name} in memory")
        if isinstance(data, Product):
            data.save(path)
            self.digests[path] = data.provenance.recipe
        elif hasattr(data, "fits_header") or name.startswith("mask"):
            from astropy.io import fits

            fits.writeto(path, _filled(data), getattr(data, "fits_header", None), output_verify="silentfix+ignore")
        else:
            with path.open("wb") as file:
                np.save(file, _filled(data), allow_pickle=False)
        return str(path)


def _filled(image: Any) -> np.ndarray:
    """With NaN where it is masked."""
    values, mask = np.asarray(image.data if hasattr(image, "wcs") else image), getattr(image, "mask", False)
    values = values if values.dtype.kind in "iuf" else values.astype(np.float32)
    return np.where(mask, np.nan, values) if np.any(mask) else values
