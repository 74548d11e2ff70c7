"""The first layers for images: two convolutions that do not overlap, as matrix products."""

import math

import torch
from torch import Tensor, nn

GRID = 8
SMALLEST_SIDE = 4 * GRID
CHANNELS = 32


class Patches(nn.Module):
    """Reads 16 × 16 patches, then blocks of 2 × 2 of them, and then the whole.

    Args:
        inputs: The flattened pixels, and after them any further columns.
    """

    def __init__(self, shape: tuple[int, ...], inputs: int, width: int) -> None:
        super().__init__()
        self._shape = shape
        self._patch = [math.ceil(side / (2 * GRID)) for side in shape[1:]]
        values = shape[0] * math.prod(self._patch)
        channels = min(max(16, values // 3), 64)
        self.patch, self.block = nn.Linear(values, channels), nn.Linear(4 * channels, CHANNELS)
        self.whole = nn.Linear(GRID**2 * CHANNELS + inputs - math.prod(shape), width)
        for layer in (self.patch, self.block):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, rows: Tensor) -> Tensor:
        (channels, height, width), (tall, wide) = self._shape, self._patch
        pixels = channels * height * width
        images = rows[:, :pixels].unflatten(1, self._shape)
        if any(margins := (0, 2 * GRID * wide - width, 0, 2 * GRID * tall - height)):
            images = nn.functional.pad(images, margins)
        cut = images.reshape(-1, channels, GRID, 2, tall, GRID, 2, wide)
        patches = cut.permute(0, 2, 5, 3, 6, 1, 4, 7).reshape(-1, self.patch.in_features)
        blocks = self.patch(patches).relu_().view(-1, self.block.in_features)
        hidden = self.block(blocks).relu_().view(len(rows), -1)
        if rows.shape[1] > pixels:
            hidden = torch.cat([hidden, rows[:, pixels:]], dim=1)
        outputs: Tensor = self.whole(hidden)
        return outputs
