"""The accelerated twin of the joint critic. It has first derivatives only."""

import torch
from torch import Tensor

from mibench.estimators.neural.fast import probe
from mibench.estimators.neural.fast.all_pairs import all_pairs
from mibench.estimators.neural.fast.products import product
from mibench.estimators.neural.joint import Joint


def joint_scores(critic: Joint, x: Tensor, y: Tensor, partners: Tensor | None = None) -> Tensor:
    """`critic(x, y, partners)`, by the accelerated code where that can run."""
    if not probe.has_relu_gradient():
        scores: Tensor = critic(x, y, partners)
        return scores
    kind = "cuda" if x.is_cuda else "cpu"
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
    from_x = product(critic.x_weight.to(dtype), x.T.to(dtype)) + critic.bias[:, None]
    from_x = from_x.to(dtype)[:, :, None]
    from_y = product(critic.y_weight.to(dtype), y.T.to(dtype))
    from_y = from_y[:, None] if partners is None else from_y[:, partners]
    return all_pairs(from_x, from_y, list(critic.later.parameters()))
