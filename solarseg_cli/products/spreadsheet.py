"""A product's main table as CSV."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")  # OWASP's list for CSV injection


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return "" if isinstance(value, float) and math.isnan(value) else value


def as_csv(columns: Mapping[str, np.ndarray]) -> bytes:
    """The columns with one value to a row. Excel needs the byte-order mark to take other text than ASCII for UTF-8."""
    flat = {name: column.tolist() for name, column in columns.items() if column.ndim == 1}
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in (flat, *zip(*flat.values(), strict=True)))
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig", "replace")
