"""Standardising the inputs of a loss, whose units are not known in advance."""

from typing import Any

import torch
from torch import Tensor, nn

MEMORY = 20
"""The running statistics follow about this many batches."""


class RunningScale(nn.Module):
    """Centres each column and scales it to unit variance, by running statistics.

    Until it has seen a column vary, it uses the batch's own. The pixels of an image share one
    scale, as a pixel that is nearly always black would otherwise become a huge outlier.
    """

    origin: Tensor
    """The first row that it saw. Subtracting it first keeps the digits under a large offset."""
    mean: Tensor
    scale: Tensor
    batches: Tensor
    """How many it has seen; or −1 for a critic that was saved after training on raw inputs."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        for name in ("origin", "mean", "scale"):
            self.register_buffer(name, torch.zeros(columns))
        self.register_buffer("batches", torch.tensor(0))

    def forward(self, values: Tensor, update: bool) -> Tensor:
        """Flat rows in the module's dtype. With `update`, the statistics first move to them."""
        rows, is_new = values.reshape(len(values), -1), self.batches == 0
        origin = torch.where(is_new, rows[0].detach().to(self.origin), self.origin)
        rows = rows.to(torch.promote_types(rows.dtype, torch.float32)) - origin
        peak = rows.detach().abs().amax(dim=(0, 1) if values.ndim == 4 else 0)
        peak = torch.where(peak > 0, peak, 1)  # In this unit, no square overflows or vanishes.
        variance, mean = torch.var_mean((rows.detach() if update else rows) / peak, dim=0)
        variance = variance.mean().expand_as(mean) if values.ndim == 4 else variance
        varies = variance > 0
        mean, scale = mean * peak, torch.where(varies, variance, 1).sqrt() * varies * peak
        step = (self.batches >= 0) / (self.batches + 1).clamp(1, MEMORY) if update else 0
        mean = torch.where(is_new, mean, self.mean + step * (mean - self.mean))
        scale = torch.where(
            self.scale == 0, scale, self.scale + step * varies * (scale - self.scale)
        )
        if update:
            is_finite = variance.isfinite().all()  # One batch that overflowed must not stay.
            for old, new in ((self.origin, origin), (self.mean, mean), (self.scale, scale)):
                old.copy_(torch.where(is_finite, new, old))
            self.batches.add_(is_finite & (self.batches >= 0))
        return ((rows - mean) / torch.where(scale > 0, scale, 1)).to(self.mean.dtype)

    def _load_from_state_dict(self, state: Any, prefix: str, *others: Any) -> None:
        if prefix + "batches" not in state:
            raw = {"origin": 0, "mean": 0, "scale": 1, "batches": -1}
            state |= {prefix + k: torch.full_like(self.get_buffer(k), v) for k, v in raw.items()}
        super()._load_from_state_dict(state, prefix, *others)
