"""The paper's networks (its Tables 7 and 8). Each takes images in [0, 1] and gives logits."""

import math
from collections import OrderedDict

import torch
from torch import Tensor, nn

from mibench.core.errors import MibenchError, one_line
from mibench.estimators.neural.critics import mlp

DROPOUT = 0.3
SMALLEST_SIDES = {"head": 1, "mlp": 1, "cnn": 8, "inception_v3": 75}
SMALLEST_BACKBONE_SIDE = 32


def build_network(
    name: str, shape: tuple[int, ...], classes: int, pretrained: bool | str = False
) -> nn.Module:
    """A `body` and a `head`. In a convolutional network, `body` gives the last feature maps.

    The network named `head` has an empty body, and reads a frozen backbone's features.
    """
    if min(shape[1:]) < (smallest := SMALLEST_SIDES.get(name, SMALLEST_BACKBONE_SIDE)):
        raise MibenchError(f"{name} needs images of at least {smallest} pixels a side; set side")
    body: nn.Module
    if name == "mlp":
        body, head = nn.Flatten(), mlp(math.prod(shape), 512, 3, classes)
    elif name == "cnn":
        body = _glorot(_convolutions(shape[0]))
        inputs = 128 * (shape[1] // 8) * (shape[2] // 8)
        head = nn.Sequential(*_pooling(), nn.Flatten(), *mlp(inputs, 128, 1, classes))
    else:
        body, channels = (
            (nn.Identity(), shape[0]) if name == "head" else _backbone(name, pretrained)
        )
        top = [nn.Linear(channels, 256), nn.ReLU(), nn.Dropout(DROPOUT), *mlp(256, 128, 1, classes)]
        head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), *top)
    network = nn.Sequential(OrderedDict(body=body, head=_glorot(head)))
    return network.to(memory_format=torch.channels_last)


def _convolutions(channels: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (32, 64, 128):
        layers += _pooling() if layers else []
        for inputs in (channels, width):
            layers += [nn.Conv2d(inputs, width, 3, padding=1), nn.ReLU(inplace=True)]
        channels = width
    return nn.Sequential(*layers)


def _pooling() -> list[nn.Module]:
    return [nn.MaxPool2d(2), nn.Dropout(DROPOUT)]


def _glorot(layers: nn.Sequential) -> nn.Sequential:
    """Keras's initial weights, which the paper's networks had."""
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)
    return layers


def _backbone(name: str, pretrained: bool | str) -> tuple[nn.Module, int]:
    """Its layers up to the last feature maps, and their channels."""
    from safetensors.torch import load_file
    from torchvision import models

    if name == "vgg16":  # Its own classifier, which is not used, has 120 million weights.
        whole = nn.ModuleDict({"features": models.vgg.make_layers(models.vgg.cfgs["D"])})
        for layer in whole["features"].modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
                nn.init.zeros_(layer.bias)
    else:
        options = {"aux_logits": False, "init_weights": False} if name == "inception_v3" else {}
        whole = models.get_model(name, **options)
    if pretrained:
        try:
            if isinstance(pretrained, str):
                weights = load_file(pretrained)
            else:
                weights = models.get_model_weights(name).DEFAULT.get_state_dict()
            missing = whole.load_state_dict(weights, strict=False).missing_keys
        except Exception as error:  # A download, a file's format or a shape.
            raise MibenchError(f"cannot load weights for {name}: {one_line(error)}") from error
        if missing := [key for key in missing if not key.startswith(("fc.", "classifier."))]:
            raise MibenchError(f"{pretrained} is not torchvision's {name}: it lacks {missing[0]}")
    if name == "vgg16":
        layers, channels = list(whole["features"].children())[:-1], 512
    elif name == "densenet121":
        layers, channels = [whole.get_submodule("features"), nn.ReLU()], 1024
    else:
        top = ("avgpool", "dropout", "fc")
        layers, channels = [layer for key, layer in whole.named_children() if key not in top], 2048
    return nn.Sequential(_AsImagenet(name == "inception_v3"), *layers), channels


class _AsImagenet(nn.Module):
    """Gives three channels, on the scale that torchvision's weights expect."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, is_inception: bool) -> None:
        super().__init__()
        mean, deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        for key, values in (("mean", mean), ("deviation", deviation)):
            scale = torch.tensor((0.5, 0.5, 0.5) if is_inception else values)
            self.register_buffer(key, scale[:, None, None], persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation
