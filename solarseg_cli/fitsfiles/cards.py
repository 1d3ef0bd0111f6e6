"""Header values as numbers and text, whatever state the rest of the header is in."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from astropy.io.fits import VerifyError

from solarseg_cli.errors import BadInputError

ABSENT = ("", "nan", "missing")  # how JSOC and SSWIDL spell "no value"


@dataclass(frozen=True)
class Cards:
    """A view of a FITS header or of sunpy's metadata. Each getter takes the first of its keys that has a value."""

    header: Mapping[str, Any]
    owner: str  # the file's name, for messages

    def text(self, *keys: str) -> str:
        for key in keys:
            try:
                value = self.header.get(key)
            except VerifyError:  # astropy parses a card only when asked, and the archive's hold bare nan
                if "nan" in self.header.cards[key]._image[10:].lower().split():  # type: ignore[attr-defined]
                    continue
                raise BadInputError(f"{self.owner}: the header card {key} is garbled") from None
            if value is not None and str(value).strip().lower() not in ABSENT:
                return str(value).strip()
        return ""

    def number(self, *keys: str) -> float | None:
        for key in keys:
            if text := self.text(key):
                try:
                    value = float(int(text, 16) if text.lower().startswith("0x") else text)
                except ValueError:
                    value = math.nan
                if not math.isfinite(value):
                    raise BadInputError(f"{self.owner}: {key} is {text!r}, not a number")
                return value
        return None

    def number_or(self, key: str, default: float) -> float:
        value = self.number(key)
        return default if value is None else value

    def required(self, *keys: str) -> float:
        value = self.number(*keys)
        if value is None:
            raise BadInputError(f"{self.owner}: the header has no {keys[0]}")
        return value
