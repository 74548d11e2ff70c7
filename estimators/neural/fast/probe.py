"""Trying torch's private operators once, since any release of torch may change or drop them."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor


def onednn_product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, by oneDNN."""
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right.T, None, "none", [], "")
    return result


def relu_gradient(grads: Tensor, activations: Tensor) -> Tensor:
    """The gradient before a ReLU. It is written over `activations`."""
    torch.ops.aten.threshold_backward.grad_input(grads, activations, 0, grad_input=activations)
    return activations


@functools.cache
def has_onednn_product() -> bool:
    return _gives(onednn_product, [[2.0, -1.0], [4.0, -3.0]])


@functools.cache
def has_relu_gradient() -> bool:
    return _gives(relu_gradient, [[0.0, 0.0], [3.0, 0.0]])


@functools.cache
def has_native_bf16() -> bool:
    """Whether the processor multiplies bf16 numbers itself, and oneDNN is there to ask it to."""
    try:
        has_instructions = torch.cpu._is_avx512_bf16_supported()  # Those with AMX have these too.
    except AttributeError:
        return False
    return has_instructions and torch.backends.mkldnn.is_available()


def _gives(
    operator: Callable[[Tensor, Tensor], Tensor],
    expected: list[list[float]],
) -> bool:
    """Whether the operator exists, and gives the known answer for two small matrices."""
    operands = torch.tensor([[[1, 2], [3, 4]], [[0, -1], [1, 0]]], dtype=torch.float32)
    try:
        return operator(*operands).tolist() == expected
    except (AttributeError, RuntimeError, TypeError):
        return False
