"""Arrays that are slow to make, kept on disk for all of one user's processes.

Many are made from that user's own data, so nobody else may read the cache.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import nullcontext, suppress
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
    folder = private_folder(path.parent)
    if arrays := read_arrays(path):
        make_private(path)
        return arrays
    with FileLock(path.with_suffix(".lock"), mode=0o600) if has_locks(folder) else nullcontext():
        if not (arrays := read_arrays(path)):
            arrays = make()
            with tempfile.TemporaryDirectory(dir=folder) as drafts:  # Nobody else can enter it.
                write_arrays(draft := Path(drafts, path.name), arrays)
                make_private(draft)
                draft.replace(path)
    return arrays


def private_folder(folder: Path) -> Path:
    """Make a folder of the cache. A `MIBENCH_CACHE` that exists already keeps its own mode."""
    root = cache_folder()
    root.mkdir(0o700, parents=True, exist_ok=True)
    if folder != root:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        make_private(folder)
    return folder


def make_private(*paths: Path) -> None:
    for path in paths:
        with suppress(OSError):  # It is another user's, or the file system has no modes.
            path.chmod(0o700 if path.is_dir() else 0o600)


def chunk_bar(missing: int, unit: str) -> "tqdm[Any]":
    """A progress bar for the rows that the cache lacks. In a log it writes a line every 30 s."""
    seconds = 0.1 if sys.stderr.isatty() else 30
    return tqdm(total=missing, unit=f" {unit}", disable=not missing, mininterval=seconds)
