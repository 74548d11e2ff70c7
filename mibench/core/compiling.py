"""Compiling a function by numba. Importing this takes about half a second."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., object], **options: Any) -> Any:
    """It releases the interpreter's lock, and its machine code is cached where that is possible."""
    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(function, nogil=True, **options)
