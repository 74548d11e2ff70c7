"""A group lasso, which clears the noise from blocks of inputs that a unit has no use for."""

import torch
from torch import Tensor


@torch.no_grad()
def shrink_blocks(weights: Tensor, size: int, amount: float) -> None:
    """Take `amount` from the root mean square of each run of `size` weights in a row.

    >>> shrink_blocks(weights := torch.tensor([[2.0, 2, 0.5, -0.5]]), 2, 1)
    >>> weights.abs().round(decimals=3).tolist()
    [[1.0, 1.0, 0.0, 0.0]]
    """
    blocks = weights.unflatten(1, (-1, size))
    sizes = blocks.norm(dim=2, keepdim=True).clamp(min=1e-12) / size**0.5
    blocks *= (1 - amount / sizes).clamp(min=0)
