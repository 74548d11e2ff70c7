"""Arrays that are slow to make, kept on disk for every process to use."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from mibench.core.files import DAMAGED_ARCHIVE, atomic_write
from mibench.core.interfaces import Array

Arrays = Mapping[str, Array]


def cache_folder() -> Path:
    return Path(os.environ.get("MIBENCH_CACHE") or platformdirs.user_cache_path("mibench"))


def cached(path: Path, make: Callable[[], Arrays]) -> Arrays:
    """The arrays at `path`. If they are missing or damaged, one process makes them."""
    if arrays := read_arrays(path):
        return arrays
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not (arrays := read_arrays(path)):
            write_arrays(path, arrays := make())
    return arrays


def read_arrays(path: Path) -> Arrays | None:
    try:
        with np.load(path) as archive:
            return dict(archive)
    except (OSError, *DAMAGED_ARCHIVE):
        return None


def write_arrays(path: Path, arrays: Arrays) -> None:
    with atomic_write(path) as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]
