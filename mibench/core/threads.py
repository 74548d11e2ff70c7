"""Sharing work among the threads of this process."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

QUICK_SECONDS = 0.002
PATIENCE_SECONDS = 0.05

_WORKER = "mibench"


def thread_count() -> int:
    """One for each core. A sweep's worker keeps to its share, and a thread to itself."""
    if threading.current_thread().name.startswith(_WORKER):
        return 1
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return int(share) or 1
    import loky

    return int(loky.cpu_count())


def in_threads_if_slow(function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """`map`, which moves to all cores once its calls prove slow.

    Quick calls are mostly Python, and in threads they only wait for each other.
    """
    rest, excess = iter(items), 0.0
    for item in rest:
        began = time.perf_counter()
        yield function(item)
        excess = max(0.0, excess + time.perf_counter() - began - QUICK_SECONDS)
        if excess > PATIENCE_SECONDS:
            yield from in_threads(function, rest, is_parallel=True)


def in_threads(function: Callable[[A], B], items: Iterable[A], is_parallel: bool) -> Iterator[B]:
    """`map`, on all cores if `is_parallel`. An error or an interrupt cancels what has not begun."""
    if not is_parallel or (count := thread_count()) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(count, _WORKER) as pool:
        yield from pool.map(function, items)
