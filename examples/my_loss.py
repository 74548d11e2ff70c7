"""A bound that trains on one loss and reports another value. Its name is `my_loss:log_ratio`."""

import torch
from torch.nn.functional import softplus

import mibench


def logistic_loss(scores: torch.Tensor) -> torch.Tensor:
    """The cross-entropy of telling each true pair from the pair with the next row's y."""
    return softplus(-scores.diagonal()).mean() + softplus(scores.roll(-1, 1).diagonal()).mean()


@mibench.register_bound(loss=logistic_loss)
def log_ratio(scores: torch.Tensor) -> torch.Tensor:
    """That loss makes the scores the log density ratio, whose mean on true pairs is the MI."""
    return scores.diagonal().mean()
