"""Avoiding denormal floats, which are the tiny numbers that some processors handle slowly."""

import contextlib
import sys
from collections.abc import Iterator

import torch


@contextlib.contextmanager
def without_denormals() -> Iterator[None]:
    """Round them to zero in this thread. The gradients of well-fitted rows are full of them."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
