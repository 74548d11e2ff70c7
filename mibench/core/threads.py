"""Sharing work among the threads of this process."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_WORKER = "mibench"


def thread_count() -> int:
    """One for each core. A sweep's worker keeps to its share, and a thread to itself."""
    if threading.current_thread().name.startswith(_WORKER):
        return 1
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return int(share) or 1
    import loky

    return int(loky.cpu_count())


def in_threads(function: Callable[[A], B], items: Iterable[A], is_parallel: bool) -> Iterator[B]:
    """`map`, on all cores if `is_parallel`. An error or an interrupt cancels what has not begun."""
    if not is_parallel or (count := thread_count()) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count, _WORKER) as pool:
        yield from pool.map(function, items)
