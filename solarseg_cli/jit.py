"""How every numba kernel is compiled: cached on disk, and free of the GIL."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    compiler = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        # numba turns to the user's cache folder by itself where the install folder is read-only.
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # no writable folder at all: slow to start, but right
        return cast(Function, compiler()(function))


def kernel(function: Function) -> Function:
    """A loop that keeps the written order of its arithmetic, and NaN."""
    return _compile(function, fastmath={"contract"})


def summing_kernel(function: Function) -> Function:
    """A loop whose sums may be reordered, so that they vectorise."""
    return _compile(function, fastmath={"contract", "reassoc", "nsz"})
