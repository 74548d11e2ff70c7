"""Long vectors on a stream: decorrelated in blocks of columns, for a first layer that is sparse."""

import torch
from torch import Tensor, nn

from mibench.estimators.auto.critic.inputs import FARTHEST, Inputs
from mibench.estimators.auto.critic.sparsity import shrink_blocks

BLOCK = 128
FEWEST_ROWS = 8 * BLOCK
SCALE = 0.35
LEAST_VARIANCE = 1e-6
SHRINKAGE = 0.03


class Blocks(Inputs):
    """An embedding's variances can span six orders, and Adam learns only from the largest.

    Whitening all columns together would cost more than the network. Within a block, a direction of
    variance w gets 1 + 3√w, so that strong ones are still learnt first.
    """

    most_width = 64

    def __init__(self, reference: Tensor) -> None:
        flat = self._padded(reference)
        deviation, self._mean = torch.std_mean(flat, dim=0)
        unit = torch.where(deviation > 0, deviation, 1)
        standard = _by_block((flat - self._mean) / unit).double()
        variances, axes = torch.linalg.eigh(standard.mT @ standard / len(flat))
        variances = variances.clamp(min=0)
        gains = ((1 + 3 * variances.sqrt()) / (variances + LEAST_VARIANCE)).sqrt()
        gains *= SCALE / (gains**2 * variances).mean(1, keepdim=True).clamp(min=1).sqrt()
        self._matrices = ((axes * gains[:, None]) @ axes.mT / unit.view(-1, BLOCK, 1)).float()

    def __call__(self, rows: Tensor) -> Tensor:
        centred = self._padded(rows) - self._mean
        outputs = torch.empty_like(centred)
        torch.bmm(_by_block(centred), self._matrices, out=_by_block(outputs))
        return outputs.clamp_(-FARTHEST, FARTHEST)

    def shrink(self, first_layer: nn.Module, rate: float) -> None:
        shrink_blocks(first_layer.get_parameter("weight"), BLOCK, SHRINKAGE * rate)

    def _padded(self, rows: Tensor) -> Tensor:
        flat = rows.flatten(1).float()
        return (
            nn.functional.pad(flat, (0, missing)) if (missing := -flat.shape[1] % BLOCK) else flat
        )


def _by_block(flat: Tensor) -> Tensor:
    return flat.view(len(flat), -1, BLOCK).transpose(0, 1)
