"""How kernels are compiled: serial, without the GIL, on first use, and cached on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba

from sparsr._core.kernel_cache import KernelCache

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "no_cfunc_wrapper": True,
}
_INNER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. Give it one dtype and layout per argument."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder can hold a cache
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def subkernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It cannot allocate, so it counts no references."""
    return cast(Function, numba.njit(**_INNER_OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A `subkernel` that is copied into its callers, where passing its arrays would cost more."""
    return cast(Function, numba.njit(**_INNER_OPTIONS, forceinline=True)(function))


def scalar[Function: Callable[..., Any]](function: Function) -> Function:
    """An `inlined` function whose sums keep their order, as they are too short to vectorise."""
    options: dict[str, Any] = _INNER_OPTIONS | {"fastmath": {"contract"}}
    return cast(Function, numba.njit(**options, forceinline=True)(function))
