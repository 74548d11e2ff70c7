"""An invertible convolutional network in the style of i-RevNet (Jacobsen et al., 2018)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, pixel_shuffle, pixel_unshuffle

STAGES = 3
COUPLINGS = 2
NARROWEST = 8


class IRevNet(nn.Module):
    """Each of `stage1` to `stage3` trades resolution for channels, and adds to half of them a
    function of the other half.

    A vector is first folded into a square. Zeros pad the sides to a multiple of 8.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self._shape = shape
        side = math.ceil(math.sqrt(shape[0]))
        self._image = shape if len(shape) == 3 else (1, side, side)
        for stage in range(1, STAGES + 1):
            self.add_module(f"stage{stage}", _Stage(self._image[0] * 4**stage))

    def forward(self, inputs: Tensor) -> Tensor:
        _, height, width = self._image
        flat = pad(inputs.flatten(1), (0, math.prod(self._image) - math.prod(self._shape)))
        maps = pad(flat.view(-1, *self._image), (0, -width % 2**STAGES, 0, -height % 2**STAGES))
        for stage in self.children():
            maps = stage(maps)
        return maps

    def inverse(self, maps: Tensor) -> Tensor:
        for stage in reversed([each for each in self.children() if isinstance(each, _Stage)]):
            maps = stage.inverse(maps)
        _, height, width = self._image
        flat = maps[..., :height, :width].flatten(1)
        return flat[:, : math.prod(self._shape)].reshape(-1, *self._shape)


class _Stage(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.residuals = nn.ModuleList(_bottleneck(channels // 2) for _ in range(COUPLINGS))

    def forward(self, maps: Tensor) -> Tensor:
        a, b = pixel_unshuffle(maps, 2).chunk(2, dim=1)
        for residual in self.residuals:
            a, b = b, a + residual(b)
        return torch.cat([a, b], dim=1)

    def inverse(self, maps: Tensor) -> Tensor:
        a, b = maps.chunk(2, dim=1)
        for residual in reversed(self.residuals):
            a, b = b - residual(a), a
        return pixel_shuffle(torch.cat([a, b], dim=1), 2)


def _bottleneck(channels: int) -> nn.Module:
    """Initialised to keep the scale of its input, so that an untrained stage does mix."""
    inner = max(NARROWEST, channels // 4)
    first, last = (
        nn.Conv2d(*sizes, kernel_size=3, padding=1, bias=False)
        for sizes in ((channels, inner), (inner, channels))
    )
    nn.init.kaiming_normal_(first.weight)
    nn.init.kaiming_normal_(last.weight, nonlinearity="linear")
    return nn.Sequential(first, nn.ReLU(), last)
