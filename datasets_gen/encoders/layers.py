"""Reading one named layer of a frozen network."""

from typing import Any

import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError, unknown

ROWS_AT_ONCE = 256


class _Reached(Exception):
    """Carries a layer's output out of the network, so that later layers never run."""


class LayerReader:
    """Gives a layer's output as (B, D) vectors or (B, C, H, W) maps. It takes over `network`.

    Args:
        layer: A name from `named_modules()`, or nothing for the network's own output.
        pooling: Average maps over their positions, and (B, T, D) sequences over their tokens.
    """

    def __init__(self, network: nn.Module, layer: str, pooling: bool) -> None:
        module = named_layer(network, layer)
        self._network = network.eval().requires_grad_(False)
        self._layer, self._pooling = layer, pooling
        module.register_forward_hook(_stop)

    @torch.no_grad()
    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.cat([self._shaped(self._read(rows)) for rows in inputs.split(ROWS_AT_ONCE)])

    def _read(self, inputs: Tensor) -> Tensor:
        try:
            self._network(inputs)
        except _Reached as reached:
            (output,) = reached.args
        else:
            raise MibenchError(f"the network never runs its layer {self._layer!r}")
        output = first_tensor(output)
        if not isinstance(output, Tensor) or output.shape[:1] != inputs.shape[:1]:
            raise MibenchError(f"layer {self._layer!r} gives no tensor with a row for each input")
        return output.float()

    def _shaped(self, output: Tensor) -> Tensor:
        if self._pooling and output.ndim > 2:
            return output.mean(1) if output.ndim == 3 else output.flatten(2).mean(2)
        return output if output.ndim == 4 else output.reshape(len(output), -1)


def named_layer(network: nn.Module, name: str) -> nn.Module:
    layers: dict[str, nn.Module] = dict(network.named_modules())
    if name not in layers:
        raise unknown("layer", name, sorted(filter(None, layers), key=lambda n: n.count(".")))
    return layers[name]


def first_tensor(output: Any) -> Any:
    """Of a layer that gives several things."""
    while isinstance(output, tuple | list | dict) and output:
        output = next(iter(output.values() if isinstance(output, dict) else output))
    return output


def _stop(module: nn.Module, inputs: Any, output: Any) -> None:
    raise _Reached(output)
