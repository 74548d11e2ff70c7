"""Locks that the system frees when their process dies, so that none is ever stale."""

import sys
import tempfile
from pathlib import Path


def has_locks(folder: Path) -> bool:
    """Whether the folder's file system has them. Some mounts of Lustre and NFS do not.

    There, `filelock` would fall back on marker files, which outlive a job that is killed.
    """
    if sys.platform == "win32":
        return True
    import fcntl

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            fcntl.flock(file.fileno(), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
