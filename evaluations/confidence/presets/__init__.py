"""The classifiers of Wongso, Ghosh and Motani: training them, and their experiments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mibench.core.registry import Builtin, Registry

if TYPE_CHECKING:
    from mibench.evaluations.confidence.presets.recipes import Recipe

_BUILTINS = {
    "mlp_mnist": ("Recipe", "An MLP on MNIST"),
    "cnn_fashion_mnist": ("CnnFashionMnist", "A six-layer CNN on Fashion-MNIST"),
    "vgg16_stl10": ("Vgg16Stl10", "VGG16 on STL-10"),
    "resnet50_cifar10": ("Resnet50Cifar10", "ResNet50 on CIFAR-10"),
    "resnet101_cifar100": ("Resnet101Cifar100", "ResNet101 on CIFAR-100"),
    "inception_v3_stanford_dogs": ("InceptionDogs", "InceptionV3 on Stanford Dogs"),
    "densenet121_tiny_imagenet": ("DensenetTiny", "DenseNet121 on Tiny-ImageNet"),
    "vgg16_celeba": ("Vgg16Celeba", "VGG16 on one attribute of CelebA, for saliency maps"),
}

PRESETS: Registry[type[Recipe]] = Registry(
    "preset",
    {name: Builtin(f"{__name__}.recipes:{kind}", text) for name, (kind, text) in _BUILTINS.items()},
)
