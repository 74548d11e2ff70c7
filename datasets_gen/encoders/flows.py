"""Normalising flows from zuko, as fixed bijections. They have no batch normalisation."""

import math
from collections import OrderedDict

import zuko
from torch import Tensor, nn

from mibench.core.errors import MibenchError

BLOCKS = 5
HIDDEN = 512


def realnvp(shape: tuple[int, ...]) -> "Bijection":
    """Affine couplings (Dinh et al., 2017). Its layers are `block1` to `block5`."""
    flow = zuko.flows.RealNVP(_features(shape), transforms=BLOCKS, hidden_features=[HIDDEN])
    return Bijection(flow)


def maf(shape: tuple[int, ...]) -> "Bijection":
    """Masked autoregression (Papamakarios et al., 2017). Its layers are `block1` to `block5`."""
    # One group of features for each hidden unit, or only the first 512 features would be read.
    flow = zuko.flows.MAF(
        _features(shape), transforms=BLOCKS, passes=HIDDEN, hidden_features=[HIDDEN]
    )
    for block in flow.transform.transforms:
        block.hyper = nn.Sequential(*map(_with_mask_applied, block.hyper))
    return Bijection(flow)


class Bijection(nn.Sequential):
    """Flattens its input, and passes it through the transformations of a flow."""

    def __init__(self, flow: zuko.flows.Flow) -> None:
        blocks = enumerate(flow.transform.transforms, start=1)
        super().__init__(OrderedDict((f"block{i}", _Block(each)) for i, each in blocks))

    def inverse(self, features: Tensor) -> Tensor:
        for block in reversed(list(self)):
            features = block.get_submodule("transform")().inv(features)
        return features


class _Block(nn.Module):
    def __init__(self, transform: nn.Module) -> None:
        super().__init__()
        self.transform = transform

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.transform()(inputs.flatten(1))
        return outputs


def _features(shape: tuple[int, ...]) -> int:
    if math.prod(shape) < 2:
        raise MibenchError("a flow needs inputs of at least two numbers")
    return math.prod(shape)


def _with_mask_applied(layer: nn.Module) -> nn.Module:
    """Apply the masks to the frozen weights once, instead of for every batch."""
    if not isinstance(layer, zuko.nn.MaskedLinear):
        return layer
    plain = nn.Linear(layer.in_features, layer.out_features, device="meta")
    plain.weight, plain.bias = nn.Parameter(layer.weight * layer.mask), layer.bias
    return plain
