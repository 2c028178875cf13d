"""The two Numba decorators that a batched game is written with.

Compiled code allocates nothing, so it needs no reference counts, which would cost more than the rules do.
"""

import linecache
from collections.abc import Callable
from hashlib import sha256
from typing import Any, cast

from numba import njit
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def rule[Function: Callable[..., Any]](function: Function) -> Function:
    """A function of one game's arrays, for kernels and other rules to call."""
    function.__dict__["source_digest"] = _source_digest(function)
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A loop over the games, for Python to call. It releases the GIL, and is cached on disk."""
    # Numba watches only the kernel's own file. Its cache goes by name, so the name carries the other files.
    function.__qualname__ += "_" + _source_digest(function)
    try:
        return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the source folder nor the user's cache folder can be written
        return cast(Function, njit(nogil=True, **_OPTIONS)(function))


def _source_digest(function: Callable[..., Any]) -> str:
    """Changes with the function's file, and with the rules and named tuples that this file has imported."""
    text = list(linecache.getlines(function.__code__.co_filename))
    for value in function.__globals__.values():
        if callable(value):
            text.append(str(getattr(value, "source_digest", "")) + str(getattr(value, "_fields", "")))
    return sha256("".join(text).encode()).hexdigest()[:12]
