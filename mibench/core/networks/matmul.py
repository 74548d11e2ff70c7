"""The precision of float32 matrix products, which torch keeps for the whole process.

torch has two interfaces to it: `set_float32_matmul_precision` with `allow_tf32`, and the newer
`fp32_precision`. Reading the first raises an error while they disagree, so both are always set.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_requests: list[bool] = []
"""For each open block of any thread, whether it wants TF32."""
_callers_settings = contextlib.ExitStack()


@contextlib.contextmanager
def matmul_precision(tf32: bool = False) -> Iterator[None]:
    """Full float32, or TF32 on GPUs. The caller's settings return when the last block ends."""
    if "torch" not in sys.modules:  # Then nobody has changed them.
        yield
        return
    with _lock:
        if not _requests:
            _set_callers_aside()
        _requests.append(tf32)
        _apply_requests()
    try:
        yield
    finally:
        with _lock:
            _requests.remove(tf32)
            _apply_requests()
            if not _requests:
                _callers_settings.close()


def _apply_requests() -> None:
    """The setters of the older interface set both."""
    import torch

    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_tf32 = any(_requests)


def _set_callers_aside() -> None:
    import torch

    backends: Any = torch.backends
    for operation in (backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv):
        _callers_settings.callback(_restore, operation, operation.fp32_precision)
        operation.fp32_precision = "ieee"
    # Only now can the older setting be read, whichever interface the caller used.
    older = torch.get_float32_matmul_precision()
    _callers_settings.callback(torch.set_float32_matmul_precision, older)


def _restore(operation: Any, precision: str) -> None:
    """A precision that came from a wider setting must go on following that setting."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
