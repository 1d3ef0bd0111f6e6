"""How every numba kernel is compiled: cached on disk, and free of the GIL."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    compiler = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    try:
        # numba turns to the user's cache folder by itself where the install folder is read-only.
        return cast(Function, compiler(cache=True)(function))
    except RuntimeError:  # no writable folder at all: slow to start, but right
        return cast(Function, compiler()(function))


def skip_blas_probe() -> None:
    """numba imports scipy.linalg (0.15 s) only to learn whether it has BLAS, which our kernels never call.

    This holds for the whole process, so it is for the command alone.
    """
    probed = "scipy.linalg.cython_blas"
    if probed not in sys.modules:
        sys.modules[probed] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[probed]


def kernel(function: Function) -> Function:
    """A loop that keeps the written order of its arithmetic, and NaN."""
    return compiled(function, fastmath={"contract"})


def summing_kernel(function: Function) -> Function:
    """A loop whose sums may be reordered, so that they vectorise."""
    return compiled(function, fastmath={"contract", "reassoc", "nsz"})
