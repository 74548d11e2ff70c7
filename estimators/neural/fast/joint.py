"""The accelerated twins of the joint critic. They have first derivatives only."""

import torch
from torch import Tensor

from mibench.estimators.neural.fast import probe
from mibench.estimators.neural.fast.all_pairs import all_pairs
from mibench.estimators.neural.fast.products import product
from mibench.estimators.neural.joint import Joint

SPARSE_WIDTHS = range(128, 2**15, 64)
"""The compiled code works on 64 units at a time. A narrow critic would not repay loading it."""


def joint_scores(
    critic: Joint, x: Tensor, y: Tensor, partners: Tensor | None = None, is_rounded: bool = False
) -> Tensor:
    """`critic(x, y, partners)`, by the accelerated code where that can run.

    Args:
        is_rounded: Whether torch's products imitate a shorter format, which compiled ones do not.
    """
    if not probe.has_relu_gradient():
        scores: Tensor = critic(x, y, partners)
        return scores
    kind, later = "cuda" if x.is_cuda else "cpu", list(critic.later.parameters())
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
    if x.is_cpu and dtype == torch.float32 and len(critic.bias) in SPARSE_WIDTHS and not is_rounded:
        from mibench.estimators.neural.fast.sparse_pairs import first_layer, sparse_pairs

        from_x, from_y = first_layer(x, critic.x_weight), first_layer(y, critic.y_weight)
        return sparse_pairs(from_x + critic.bias, from_y, partners, later)
    from_x = product(critic.x_weight.to(dtype), x.T.to(dtype)) + critic.bias[:, None]
    from_x = from_x.to(dtype)[:, :, None]
    from_y = product(critic.y_weight.to(dtype), y.T.to(dtype))
    from_y = from_y[:, None] if partners is None else from_y[:, partners]
    return all_pairs(from_x, from_y, later)
