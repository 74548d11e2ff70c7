"""Reducing a layer's output to one vector for each input."""

from typing import Literal

import torch
from torch import Tensor

Pooling = Literal["mean", "first", "last"]


def pool_tokens(states: Tensor, pooling: Pooling, mask: Tensor | None = None) -> Tensor:
    """The mean of each row's tokens, or its first or last one. Padding is never read.

    Args:
        states: (B, T, D).
        mask: (B, T), with 0 at the padding, which may be on either side.

    >>> pool_tokens(torch.tensor([[[9.0], [1.0], [3.0]]]), "mean", torch.tensor([[0, 1, 1]]))
    tensor([[2.]])
    """
    if mask is None:
        mask = states.new_ones(states.shape[:2])
    is_token = mask.to(states.device) != 0
    if pooling == "mean":
        total = states.masked_fill(~is_token[..., None], 0).sum(1)
        return total / is_token.sum(1, keepdim=True).clamp(min=1)
    places = torch.arange(1, states.shape[1] + 1, device=states.device)
    chosen = (is_token * (places if pooling == "last" else places.flip(0))).argmax(1)
    return states[torch.arange(len(states), device=states.device), chosen]
