"""Keeping a caller's global torch settings out of mibench's results."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from mibench.core.networks.matmul import matmul_precision

TORCH_LOCK = threading.RLock()
"""Held while a thread changes what all threads share: the global seed, or a model's hooks."""

_dtype_lock = threading.Lock()
_default_dtypes: list[Any] = []
"""What each open block found. The first is the caller's."""


@contextlib.contextmanager
def standard_torch_state() -> Iterator[None]:
    """Full float32, with gradients, and without autocast. The caller's settings return after."""
    if "torch" not in sys.modules:  # Then nobody has changed them.
        yield
        return
    import torch

    with contextlib.ExitStack() as stack:
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.enter_context(_float32_by_default())
        stack.enter_context(matmul_precision())
        yield


@contextlib.contextmanager
def _float32_by_default() -> Iterator[None]:
    """The default is the whole process's, so it returns when the last thread's block ends."""
    import torch

    with _dtype_lock:
        _default_dtypes.append(torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        with _dtype_lock:
            torch.set_default_dtype(_default_dtypes.pop())
