"""Reading one named layer of a frozen network."""

import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError
from mibench.core.networks.capture import capture, named_layers

ROWS_AT_ONCE = 256


class LayerReader:
    """Freezes a network, runs it up to one layer, and returns that layer's output.

    The output is either (B, D) vectors or (B, C, H, W) feature maps.

    Args:
        layer: A name from `named_modules()`, or the empty name for the network's own output.
        pooling: Average maps over their positions, and (B, T, D) sequences over their tokens.
    """

    def __init__(self, network: nn.Module, layer: str, pooling: bool) -> None:
        named_layers(network, [layer])  # Refuses an unknown name before any data is read.
        self._network = network.requires_grad_(False)
        self._layer, self._pooling = layer, pooling

    @torch.no_grad()
    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.cat([self._shaped(self._read(rows)) for rows in inputs.split(ROWS_AT_ONCE)])

    def _read(self, inputs: Tensor) -> Tensor:
        with capture(self._network, [self._layer], stop_early=True) as recorded:
            self._network(inputs)
        if not recorded:
            raise MibenchError(f"the network never runs its layer {self._layer!r}")
        output = recorded[self._layer]
        if output.shape[:1] != inputs.shape[:1]:
            raise MibenchError(f"layer {self._layer!r} gives no tensor with a row for each input")
        return output.float()

    def _shaped(self, output: Tensor) -> Tensor:
        if self._pooling and output.ndim > 2:
            return output.mean(1) if output.ndim == 3 else output.flatten(2).mean(2)
        return output if output.ndim == 4 else output.reshape(len(output), -1)
