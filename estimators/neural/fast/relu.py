"""ReLU and its gradient, computed in place.

On a CPU, torch widens bf16 numbers to float32 in order to compare them. Comparing their bits as
16-bit integers gives the same answers, several times as fast.
"""

import torch
from torch import Tensor

from mibench.estimators.neural.fast import probe

MINUS_INFINITY_BITS = -128
"""As integers, negative bf16 numbers are at most this. All others, and all NaNs, are above it."""


def relu(values: Tensor) -> Tensor:
    """`values.relu_()`."""
    if not _is_cpu_bf16(values):
        return values.relu_()
    torch.threshold_(values.view(torch.int16), MINUS_INFINITY_BITS, 0)
    return values


def is_silent(preactivations: Tensor) -> Tensor:
    """For each row, whether it is negative throughout, so that ReLU makes it zero."""
    if not _is_cpu_bf16(preactivations):
        return preactivations.amax(1) <= 0
    return preactivations.view(torch.int16).amax(1) <= MINUS_INFINITY_BITS


def through_relu(grads: Tensor, activations: Tensor) -> Tensor:
    """The gradient before a ReLU. It is written over `activations`."""
    if not _is_cpu_bf16(activations):
        return probe.relu_gradient(grads, activations)
    probe.relu_gradient(grads.view(torch.int16), activations.view(torch.int16))
    return activations


def _is_cpu_bf16(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.bfloat16
