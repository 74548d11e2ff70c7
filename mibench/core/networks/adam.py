"""The optimiser step that all networks share."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

STEPS_PER_FLUSH = 100
NEGLIGIBLE_MOMENT = 1e-33
"""It moves no weight, and takes more than `STEPS_PER_FLUSH` steps to decay into a denormal."""

_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
_DEFAULTS |= {"amsgrad": False, "maximize": False, "fused": True}


class Adam:
    """Fused Adam (Kingma and Ba, 2015, https://arxiv.org/abs/1412.6980).

    It calls torch's functional form, since `torch.optim.Adam` takes seconds to import the compiler.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [each for each in parameters if each.requires_grad]
        self.means = [torch.zeros_like(each) for each in self.parameters]
        self.squares = [torch.zeros_like(each) for each in self.parameters]
        self._counts = [each.new_zeros((), dtype=torch.float32) for each in self.parameters]
        self._steps = 0
        keep_freed_memory()

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Take one step down the gradient of `loss`, without waiting for the device."""
        if not self.parameters:
            return
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        states = zip(self.parameters, self.means, self.squares, self._counts, strict=True)
        used = [(weight, weight.grad, *rest) for weight, *rest in states if weight.grad is not None]
        with torch.no_grad():
            # The fused kernel would copy a matrix that is stored by columns.
            used = [
                (*(t.T for t in row[:4]), row[4]) if _is_by_columns(row[0]) else row for row in used
            ]
            weights, grads, means, squares, counts = ([row[i] for row in used] for i in range(5))
            adam(weights, grads, means, squares, [], counts, lr=learning_rate, **_DEFAULTS)
        self._steps += 1
        if loss.is_cpu and self._steps % STEPS_PER_FLUSH == 0:
            self._flush_moments()

    def _flush_moments(self) -> None:
        """The moments of an inactive unit decay into denormal numbers, on which a CPU is slow."""
        for moment in (*self.means, *self.squares):
            torch.hardshrink(moment, NEGLIGIBLE_MOMENT, out=moment)


def _is_by_columns(weight: Tensor) -> bool:
    return weight.ndim == 2 and not weight.is_contiguous()


def keep_freed_memory() -> None:
    """Stop glibc from giving each step's gradients back to the kernel, to fault them in again.

    Its thresholds rise to the largest block yet freed, up to 32 MiB: see mallopt(3).
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)
