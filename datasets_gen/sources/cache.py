"""Arrays that are slow to make, kept on disk for every process to use."""

import os
import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock
from tqdm import tqdm

from mibench.core.locks import has_locks
from mibench.io.archives import Arrays, read_arrays, write_arrays


def cache_folder() -> Path:
    return Path(os.environ.get("MIBENCH_CACHE") or platformdirs.user_cache_path("mibench"))


def cached(path: Path, make: Callable[[], Arrays]) -> Arrays:
    """The arrays at `path`. If they are missing or damaged, one process makes them."""
    if arrays := read_arrays(path):
        return arrays
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")) if has_locks(path.parent) else nullcontext():
        if not (arrays := read_arrays(path)):
            write_arrays(path, arrays := make())
    return arrays


def chunk_bar(missing: int, unit: str) -> "tqdm[Any]":
    """A progress bar for the rows that the cache lacks. In a log it writes a line every 30 s."""
    seconds = 0.1 if sys.stderr.isatty() else 30
    return tqdm(total=missing, unit=f" {unit}", disable=not missing, mininterval=seconds)
