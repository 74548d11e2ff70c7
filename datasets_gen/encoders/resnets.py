"""torchvision's ResNets, for any number of channels."""

from torch import nn
from torchvision.models.resnet import BasicBlock, Bottleneck, ResNet

from mibench.core.errors import MibenchError


def resnet10(shape: tuple[int, ...], outputs: int) -> nn.Module:
    """One block a stage. Its stages are `maxpool`, `layer1` to `layer4`, `avgpool` and `fc`."""
    return _for_images(shape, ResNet(BasicBlock, [1, 1, 1, 1], outputs))


def resnet18(shape: tuple[int, ...], outputs: int) -> nn.Module:
    """Its stages are `maxpool`, `layer1` to `layer4`, `avgpool` and `fc`."""
    return _for_images(shape, ResNet(BasicBlock, [2, 2, 2, 2], outputs))


def resnet50(shape: tuple[int, ...], outputs: int) -> nn.Module:
    """Its stages are `maxpool`, `layer1` to `layer4`, `avgpool` and `fc`."""
    return _for_images(shape, ResNet(Bottleneck, [3, 4, 6, 3], outputs, zero_init_residual=True))


def _for_images(shape: tuple[int, ...], network: nn.Module) -> nn.Module:
    if len(shape) != 3:
        raise MibenchError("a ResNet needs images, and this task has vectors")
    network.conv1 = nn.Conv2d(shape[0], 64, kernel_size=7, stride=2, padding=3, bias=False)
    return network
