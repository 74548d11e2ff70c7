"""A trained network that scores every class, as plain arrays that can be stored.

`centre` and `scale` standardise a row. Layer i has `weight_i` and `bias_i`, and ReLUs lie between
the layers. Either the last layer has an output for each class, or `bias_0` has a row for each.
"""

import numpy as np
import torch
from torch import Tensor, nn

from mibench.core.types import Array
from mibench.estimators.neural.critics import Separable
from mibench.estimators.neural.inputs import Standardizer
from mibench.estimators.neural.joint import Joint
from mibench.estimators.neural.trainer import CriticTrainer
from mibench.io.archives import Arrays

ENTRIES_AT_ONCE = 2**21


@torch.no_grad()
def freeze(trainer: CriticTrainer, classes: Array) -> dict[str, Array]:
    """Of a joint critic, a separable one, or a classifier that is an MLP."""
    scaling = trainer.prepare_x
    assert isinstance(scaling, Standardizer)
    y = trainer.prepare_y(torch.from_numpy(classes).to(scaling.mean.device))
    critic = getattr(trainer.critic, "inner", trainer.critic)
    if isinstance(critic, Joint):
        layers = [(critic.x_weight, critic.bias + y @ critic.y_weight.T), *_layers(critic.later)]
    elif isinstance(critic, Separable):
        layers = _mixed(_layers(critic.g), critic.h(y))
    else:
        layers = _mixed(_layers(critic), y)
    arrays = {"centre": scaling.mean, "scale": scaling.scale}
    for index, (weight, bias) in enumerate(layers):
        arrays |= {f"weight_{index}": weight, f"bias_{index}": bias}
    return {key: values.detach().cpu().numpy() for key, values in arrays.items()}


def class_scores(arrays: Arrays, rows: Array) -> Array:
    """(N, classes)."""
    depth = sum(key.startswith("weight_") for key in arrays)
    inputs = ((rows - arrays["centre"]) * arrays["scale"]).astype(np.float32)
    found = []
    for hidden in np.array_split(inputs, 1 + len(rows) * arrays["bias_0"].size // ENTRIES_AT_ONCE):
        count = len(hidden)
        for index in range(depth):
            weight, bias = arrays[f"weight_{index}"], arrays[f"bias_{index}"]
            hidden = (hidden.clip(0) if index else hidden) @ weight.T
            hidden = (hidden[:, None] + bias).reshape(-1, len(weight))
        found += [hidden.reshape(count, -1)] if count else []
    return np.concatenate(found, dtype=float)


def _layers(network: nn.Module) -> list[tuple[Tensor, Tensor]]:
    return [(each.weight, each.bias) for each in network.modules() if isinstance(each, nn.Linear)]


def _mixed(layers: list[tuple[Tensor, Tensor]], by_class: Tensor) -> list[tuple[Tensor, Tensor]]:
    """With outputs that are the products of the old ones with each row of `by_class`."""
    *hidden, (weight, bias) = layers
    return [*hidden, (by_class @ weight, by_class @ bias)]
