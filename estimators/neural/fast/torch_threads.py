"""Running Python functions on torch's own threads.

Those keep spinning for milliseconds after each of torch's operators, so other threads would have to
share the cores with them.
"""

import ctypes
import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import threadpoolctl
import torch

from mibench.core.networks.denormals import without_denormals

T = TypeVar("T")

_TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def in_torchs_threads(work: Callable[[range], T], items: int) -> list[T]:
    """`work` on equal shares of the items. The shares are fixed, so that sums are repeatable."""
    if (count := min(torch.get_num_threads(), items)) == 1:
        return [work(range(items))]
    shares = [range(items * i // count, items * (i + 1) // count) for i in range(count)]
    work = without_denormals()(work)
    if (run_on_all := _openmp_parallel()) is None:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(work, shares))
    waiting, results, errors = iter(list(enumerate(shares))), {}, []

    def take_shares(_: int) -> None:
        try:
            for index, share in waiting:
                results[index] = work(share)
        except BaseException as error:  # ctypes would only print it.
            errors.append(error)

    run_on_all(_TASK(take_shares), None, torch.get_num_threads(), 0)
    if errors or len(results) < count:  # Ctrl-C can also come before a thread's `try`.
        raise errors[0] if errors else KeyboardInterrupt
    return [results[index] for index in range(count)]


@functools.cache
def _openmp_parallel() -> Any:
    """The entry point of the OpenMP library that ships with torch, if it has GNU's."""
    for library in threadpoolctl.threadpool_info():
        if library["user_api"] == "openmp" and "torch" in library["filepath"]:
            return getattr(ctypes.CDLL(library["filepath"]), "GOMP_parallel", None)
    return None
