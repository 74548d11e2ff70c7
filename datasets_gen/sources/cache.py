"""Arrays that are slow to make, kept on disk for every process to use."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock

from mibench.io.archives import Arrays, read_arrays, write_arrays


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
