"""How every numba kernel is compiled: cached on disk, and free of the GIL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(FunctionCache):
    """numba's own cache first loads all of its compiler, and scipy.linalg: 0.3 s that machine code does not need.

    Where a kernel is not in the cache, the compiler loads those by itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    # numba turns to the user's cache folder by itself where the install folder is read-only.
    with suppress(RuntimeError):  # no writable folder at all: slow to start, but right
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """A loop that keeps the written order of its arithmetic, and NaN."""
    return compiled(function, fastmath={"contract"})


def summing_kernel(function: Function) -> Function:
    """A loop whose sums may be reordered, so that they vectorise."""
    return compiled(function, fastmath={"contract", "reassoc", "nsz"})


class _Unaliased(Compiler):
    """Tells LLVM that no array written to overlaps another argument, which it would test before every loop."""

    def define_pipelines(self) -> Any:
        self.state.flags.noalias = True
        return super().define_pipelines()


INLINED = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "pipeline_class": _Unaliased}


def step(function: Function) -> Function:
    """A kernel that merges into its callers and counts no references: on a few points, a call costs more.

    Only kernels can call it, and it cannot allocate.
    """
    return compiled(function, fastmath={"contract"}, **INLINED)


def summing_step(function: Function) -> Function:
    """Likewise, with sums that may be reordered so that they vectorise."""
    return compiled(function, fastmath={"contract", "reassoc", "nsz"}, **INLINED)
