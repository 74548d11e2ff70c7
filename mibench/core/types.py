"""Type aliases that all parts share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Seed: TypeAlias = int | np.random.Generator

Progress: TypeAlias = Callable[[float], object]
"""Receives the fraction of a piece of work that was done since the last call."""


def no_progress(fraction: float) -> None:
    """A `Progress` for callers that show none."""
