"""Large matrix products on the CPU, by the faster of the two libraries that torch ships.

`@` calls MKL, which falls well short of oneDNN on AMD's processors with AVX-512.
"""

from typing import Any

import torch
from torch import Tensor

from mibench.estimators.neural.fast import probe

PREFERS_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
)

FEWEST_MULTIPLICATIONS = 2**22
"""For smaller products, the overhead of calling oneDNN outweighs its speed."""


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, for two matrices."""
    if (
        PREFERS_ONEDNN
        and left.is_cpu
        and left.dtype == torch.float32
        and left.numel() * right.shape[1] >= FEWEST_MULTIPLICATIONS
        and torch.backends.mkldnn.enabled
        and probe.has_onednn_product()
    ):
        result: Tensor = _ByOneDnn.apply(left, right)
        return result
    return left @ right


class _ByOneDnn(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        if not (right.is_contiguous() or right.T.is_contiguous()):  # Else it is very slow.
            right = right.contiguous()
        return probe.onednn_product(left, right)

    @staticmethod
    def backward(ctx: Any, *outputs: Tensor) -> tuple[Tensor | None, Tensor | None]:
        left, right = ctx.saved_tensors
        return (
            product(outputs[0], right.T) if ctx.needs_input_grad[0] else None,
            product(left.T, outputs[0]) if ctx.needs_input_grad[1] else None,
        )
