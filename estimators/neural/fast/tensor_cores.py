"""Imitating on a CPU the rounding of a GPU's tensor cores, by intercepting torch's products."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.bmm.default, torch.ops.aten.addmm.default)
_DROPPED_BITS = 13  # TF32 keeps 10 of float32's 23.


def as_tf32(values: Tensor) -> Tensor:
    """The nearest TF32 numbers, held as float32.

    >>> as_tf32(torch.tensor([1 + 2**-12, 1 + 3 * 2**-12])).tolist()
    [1.0, 1.0009765625]
    """
    bits: Tensor = (values.view(torch.int32) + 2 ** (_DROPPED_BITS - 1)) & -(2**_DROPPED_BITS)
    return bits.view(torch.float32)


@contextlib.contextmanager
def imitated_tensor_cores() -> Iterator[None]:
    """oneDNN is switched off meanwhile, since its products would bypass the imitation."""
    onednn: Any = torch.backends.mkldnn
    before, onednn.enabled = onednn.enabled, False
    try:
        with _TensorCores():
            yield
    finally:
        onednn.enabled = before


class _TensorCores(TorchDispatchMode):
    """Multiplies factors of at most TF32's precision, and sums in float32."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in _PRODUCTS:
            return func(*args, **(kwargs or {}))
        *bias, left, right = (each.float() for each in args)
        if args[-1].dtype == torch.float32:
            left, right = as_tf32(left), as_tf32(right)
        return func(*bias, left, right, **(kwargs or {})).to(args[-1].dtype)
