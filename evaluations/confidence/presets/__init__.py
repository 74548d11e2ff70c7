"""The classifiers of Wongso, Ghosh and Motani: training them, and their experiments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mibench.core.registry import Registry

if TYPE_CHECKING:
    from mibench.evaluations.confidence.presets.recipes import Recipe

_BUILTINS = {
    "mlp_mnist": ("recipes:Recipe", "An MLP on MNIST"),
    "cnn_fashion_mnist": ("recipes:CnnFashionMnist", "A six-layer CNN on Fashion-MNIST"),
    "vgg16_stl10": ("recipes:Vgg16Stl10", "VGG16 on STL-10"),
    "resnet50_cifar10": ("recipes:Resnet50Cifar10", "ResNet50 on CIFAR-10"),
    "resnet101_cifar100": ("recipes:Resnet101Cifar100", "ResNet101 on CIFAR-100"),
    "inception_v3_stanford_dogs": ("recipes:InceptionDogs", "InceptionV3 on Stanford Dogs"),
    "densenet121_tiny_imagenet": ("recipes:DensenetTiny", "DenseNet121 on Tiny-ImageNet"),
    "vgg16_celeba": ("recipes:Vgg16Celeba", "VGG16 on one attribute of CelebA, for saliency maps"),
    "frozen_resnet50_cifar10": ("recipes:FrozenResnet50Cifar10", "A frozen ResNet-50 on CIFAR-10"),
    "frozen_distilbert_imdb": ("recipes:FrozenDistilbertImdb", "A frozen DistilBERT on IMDB"),
}

PRESETS: Registry[type[Recipe]] = Registry("preset", __name__, _BUILTINS)
