"""The first layers for images: two convolutions that do not overlap, as matrix products."""

import math

import torch
from torch import Tensor, nn

from mibench.estimators.auto.critic.sparsity import shrink_blocks

GRID = 8
SMALLEST_SIDE = 4 * GRID
CHANNELS = 32
SHRINKAGE = 0.07


class Patches(nn.Module):
    """Reads 16 × 16 patches, then blocks of 2 × 2 of them, and then the whole.

    Args:
        inputs: The flattened pixels, and after them any further columns.
    """

    places: Tensor

    def __init__(self, shape: tuple[int, ...], inputs: int, width: int) -> None:
        super().__init__()
        self._pixels = math.prod(shape)
        self.register_buffer("places", _patch_order(shape), persistent=False)
        values = len(self.places) // (2 * GRID) ** 2
        channels = min(max(16, values // 3), 64)
        self.patch, self.block = nn.Linear(values, channels), nn.Linear(4 * channels, CHANNELS)
        self.whole = nn.Linear(GRID**2 * CHANNELS + inputs - self._pixels, width)
        for layer in (self.patch, self.block):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, rows: Tensor) -> Tensor:
        patches = rows.index_select(1, self.places).view(-1, self.patch.in_features)
        blocks = self.patch(patches).relu_().view(-1, self.block.in_features)
        hidden = self.block(blocks).relu_().view(len(rows), -1)
        if rows.shape[1] > self._pixels:
            hidden = torch.cat([hidden, rows[:, self._pixels :]], dim=1)
        outputs: Tensor = self.whole(hidden)
        return outputs

    def shrink(self, rate: float) -> None:
        """So that a unit comes to read only the places that it needs."""
        shrink_blocks(self.whole.weight[:, : GRID**2 * CHANNELS], CHANNELS, SHRINKAGE * rate)


def _patch_order(shape: tuple[int, ...]) -> Tensor:
    """Flat pixel numbers, by block and then by patch. The last row and column fill any margin."""
    tall, wide = (math.ceil(side / (2 * GRID)) for side in shape[1:])
    rows = torch.arange(2 * GRID * tall).clamp(max=shape[1] - 1)
    columns = torch.arange(2 * GRID * wide).clamp(max=shape[2] - 1)
    numbers = torch.arange(math.prod(shape)).view(shape)[:, rows][:, :, columns]
    return numbers.view(-1, GRID, 2, tall, GRID, 2, wide).permute(1, 4, 2, 5, 0, 3, 6).flatten()
