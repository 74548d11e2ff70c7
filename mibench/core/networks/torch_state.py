"""Keeping a caller's global torch settings out of mibench's results."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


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
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        backends: Any = torch.backends
        for operation in (backends.cuda.matmul, backends.mkldnn.matmul, backends.mkldnn.conv):
            if (precision := operation.fp32_precision) not in ("ieee", "none"):
                stack.callback(setattr, operation, "fp32_precision", precision)
                operation.fp32_precision = "ieee"
        yield
