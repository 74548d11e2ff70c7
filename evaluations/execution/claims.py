"""Sharing out work among sweeps that run on one folder at once."""

import contextlib

from filelock import BaseFileLock, FileLock, Timeout

from mibench.core.locks import has_locks
from mibench.evaluations.storage.store import Store


class Claims:
    """On a file system without locks, work may be done twice, which is harmless."""

    def __init__(self, store: Store) -> None:
        self._folder = store.folder / "locks"
        self._has_locks = has_locks(self._folder)
        self._held: dict[str, BaseFileLock] = {}

    def take(self, key: str) -> bool:
        """False if another sweep is doing that work."""
        if not self._has_locks:
            return True
        lock = FileLock(self._folder / f"{key}.lock", blocking=False)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            return False
        except OSError:
            return True
        self._held[key] = lock
        return True

    def release(self, key: str) -> None:
        if lock := self._held.pop(key, None):
            # Removed while held: whoever locks a new file then finds the work in the store.
            with contextlib.suppress(OSError):
                (self._folder / f"{key}.lock").unlink()
            lock.release()

    def close(self) -> None:
        for key in list(self._held):
            self.release(key)
