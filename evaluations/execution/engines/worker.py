"""A process that runs one call at a time, and whose crash or hang costs only that call."""

import contextlib
import faulthandler
import os
import re
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import loky

from mibench.core.errors import MEMORY_ADVICE, MibenchError

LONGEST_TIMEOUT = 10**6
"""In seconds. A longer one counts as none, since timers cannot hold every number."""

_parent: Any = None


class Worker:
    """It ends when its parent does, on any system, because the pipe between them then closes."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._connection, theirs = loky.backend.get_context().Pipe()
        self._pool = loky.ProcessPoolExecutor(
            max_workers=1, initializer=_start, initargs=(theirs,), env=environment
        )

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self._pool.submit(function, *arguments)
        return future

    def messages(self) -> Iterator[Any]:
        """What the worker has sent by `tell_parent` since the last call."""
        with contextlib.suppress(EOFError, OSError):
            while self._connection.poll():
                yield self._connection.recv()

    def close(self, is_busy: bool = True) -> None:
        self._pool.shutdown(kill_workers=is_busy)
        self._connection.close()


def tell_parent(message: Any) -> None:
    _parent.send(message)


@contextlib.contextmanager
def exiting_after(seconds: float) -> Iterator[None]:
    """End this process if the block takes longer, even if it is stuck in C code."""
    if seconds > LONGEST_TIMEOUT:
        yield
        return
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def crash_error(error: BaseException) -> MibenchError:
    """A short form of loky's error for a worker that has died."""
    code = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
    if code and "SIGKILL" in code[1]:
        return MibenchError(f"its process was killed, probably for lack of memory; {MEMORY_ADVICE}")
    return MibenchError(f"its process crashed{f' with {code[1]}' if code else ''}")


def _start(connection: Any) -> None:
    global _parent
    _parent = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Only the parent stores results, so a worker has no use once that is killed."""
    with contextlib.suppress(EOFError, OSError):
        _parent.recv()
    os._exit(1)
