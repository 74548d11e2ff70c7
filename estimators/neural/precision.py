"""Matrix products in TF32 or bf16. A CPU without the format imitates its rounding, more slowly."""

import contextlib
from typing import Literal

import torch

from mibench.core.networks.matmul import matmul_precision
from mibench.estimators.neural.fast import probe

Precision = Literal["float32", "tf32", "bf16"]


def activations_in(
    precision: Precision, device: torch.device
) -> contextlib.AbstractContextManager[object]:
    """The context for a forward pass. Weights and their updates stay in float32."""
    if precision != "bf16":
        return contextlib.nullcontext()
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


def products_in(
    precision: Precision, device: torch.device
) -> contextlib.AbstractContextManager[object]:
    """The context for a forward pass together with its backward pass."""
    is_native = precision == "float32" or (precision == "bf16" and probe.has_native_bf16())
    if device.type == "cpu" and not is_native:
        from mibench.estimators.neural.fast.tensor_cores import imitated_tensor_cores

        return imitated_tensor_cores()
    return matmul_precision(tf32=True) if precision == "tf32" else contextlib.nullcontext()
